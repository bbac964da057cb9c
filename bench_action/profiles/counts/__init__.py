"""Counts the instructions of kernels and of commands. Workers import `in_worker` alone."""

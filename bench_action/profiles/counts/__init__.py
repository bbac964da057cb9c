"""Counts instructions and memory accesses on Oclgrind. Workers import `in_worker` alone."""

"""Finds the Python functions that a slowdown lies in. Workers import `in_worker` alone."""

"""Finds the compiled functions and lines that a slowdown lies in."""

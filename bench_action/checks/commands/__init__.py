"""Checks the kernels of a `[[command]]`, with the base as the control."""

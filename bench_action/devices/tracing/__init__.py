"""Sees the kernels of an unchanged program, through a small C library that is loaded into it."""

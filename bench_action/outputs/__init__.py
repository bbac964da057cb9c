"""Compares a benchmark's outputs with what they should be. It runs in workers."""

"""Benchmarks in compiled languages. Build files are read, and never run."""

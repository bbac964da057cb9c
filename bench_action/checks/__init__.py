"""Tries a benchmark on other inputs than the timed ones. `run.py` is the way in."""

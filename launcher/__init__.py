"""Runs each stage of `bench-action ci` for action.yml, in a container or directly on the runner.

It starts before anything is installed, on whatever Python the runner has: it keeps to the
standard library of Python 3.9, and imports nothing from `bench_action`.
"""

"""Measures `@benchmark` functions, in worker processes."""

from bench_action.measure.sources.functions.source import Functions

__all__ = ["Functions"]

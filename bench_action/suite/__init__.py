"""What a benchmark's author touches."""

from bench_action.suite.arrays import Array
from bench_action.suite.bench import Bench
from bench_action.suite.case import Case
from bench_action.suite.decorator import benchmark

__all__ = ["Array", "Bench", "Case", "benchmark"]

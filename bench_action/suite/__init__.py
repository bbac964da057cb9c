"""What a benchmark's author touches."""

from importlib import import_module
from typing import TYPE_CHECKING

from bench_action.suite.case import Case
from bench_action.suite.decorator import benchmark

if TYPE_CHECKING:
    from bench_action.suite.arrays import Array
    from bench_action.suite.bench import Bench

__all__ = ["Array", "Bench", "Case", "benchmark"]
_NEED_NUMPY = {"Array": "arrays", "Bench": "bench"}


def __getattr__(name: str) -> object:
    # Loaded on first use: another tool's suite may run in a Python that has no NumPy.
    if name in _NEED_NUMPY:
        return getattr(import_module(f"{__name__}.{_NEED_NUMPY[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

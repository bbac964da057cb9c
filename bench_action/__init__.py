"""A benchmark gate for pull requests. These names are all that a benchmark file needs."""

from importlib import import_module

TYPE_CHECKING = False  # not `typing`'s: this runs before the command line can handle Ctrl-C
if TYPE_CHECKING:
    from bench_action.suite import Array, Bench, Case, benchmark

__version__ = "1.2.0"
__all__ = ["Array", "Bench", "Case", "benchmark"]


def __getattr__(name: str) -> object:
    # Loaded on first use, so that `bench-action --help` does not wait for NumPy.
    if name in __all__:
        return getattr(import_module("bench_action.suite"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

"""The command line. It loads nothing until it is ready for whatever may interrupt the loading."""

import gc
import os
import resource
import signal
import sys

from bench_action.errors import UserError

_CANCELLED = 130
_ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_LEAST_MEMORY, _AMPLE_MEMORY = 256 << 20, 1 << 30


def main() -> None:
    gc.set_threshold(100_000)  # imports and samples make many objects, and hardly any cycles
    os.environ["PYDANTIC_DISABLE_PLUGINS"] = "1"  # it would search every installed package
    received = []

    def unwind(number: int, frame: object) -> None:
        received.append(number)
        # A runner follows its SIGINT with a SIGTERM, which must not cut the report short.
        if len(received) == 1 or number == signal.SIGINT:
            raise KeyboardInterrupt  # so that a run reports, and leaves nothing behind

    try:
        for ending in _ENDINGS:
            signal.signal(ending, unwind)
        _fit_in_memory()
        from bench_action.cli.commands import app

        app(prog_name="bench-action")
    except (Exception, KeyboardInterrupt) as error:
        # A module that is interrupted while it loads may raise anything.
        if received or isinstance(error, KeyboardInterrupt):
            sys.exit(_CANCELLED)
        if isinstance(error, BrokenPipeError):
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        elif isinstance(error, UserError | OSError):
            print(f"error: {error}", file=sys.stderr)
        elif isinstance(error, MemoryError) or "failed to map segment" in str(error):
            print(f"error: {_out_of_memory()}", file=sys.stderr)
        else:
            raise
        sys.exit(2)
    finally:
        for ending in _ENDINGS:
            signal.signal(ending, signal.SIG_DFL)
        gc.freeze()  # or the collections at exit would walk every module and sample


def _fit_in_memory() -> None:
    """NumPy's BLAS reserves memory for each core, and ends the process with status 1 if refused."""
    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    if 0 <= limit < _LEAST_MEMORY:
        raise MemoryError
    if 0 <= limit < _AMPLE_MEMORY:
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def _out_of_memory() -> str:
    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    if limit == resource.RLIM_INFINITY:
        return "this machine is out of memory. Free some, or use a larger one."
    return f"out of memory: `ulimit -v` allows only {limit >> 20} MiB. Raise it."

"""Gives each round a new process without importing NumPy and pyopencl again.

A worker that has opened no device and read no suite becomes a template, and its children serve one
round, or one benchmark, each. They share the place of Python's own code, so a template outlasts its
round only for work timed by a device. All that such work touches (the driver, its threads, kernels
and buffers) is mapped after the fork, at addresses that `_shift_memory` makes new.

A child that has loaded a file may `branch`: become a template in turn, for that file's cases.
"""

import contextlib
import ctypes
import functools
import gc
import importlib
import mmap
import os
import random
import signal
import sys
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NoReturn, TypeVar

Result = TypeVar("Result")

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_ROUND_IS_OVER, _CASE_IS_OVER = 93, 94  # exit statuses
_UNFIT = 95
FRAMEWORKS = ("torch", "triton", "cupy")
_PRELOADED = (
    "bench_action.worker.trial",
    *("bench_action.devices.opencl.gauges", "bench_action.devices.opencl.drivers"),
    *("pyopencl.invoker", "pyopencl.characterize", "encodings.utf_8_sig"),
)
_MOST_PAGES = 1 << 18
_MOST_CALLS = 64  # each of which takes some hundred bytes of stack
_HEAP_BLOCKS = 16
_LARGEST_BLOCK = 100_000  # malloc maps a larger one by itself, which shifts nothing on the heap


def die_with_parent() -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def become_template(
    preloaded: Sequence[str] | None = None, warmings: Sequence[Callable[[], bool]] = ()
) -> None:
    """Returns in one child after another, each time that the last one calls `end_round`.

    Each of `warmings` loads more, and says whether a fork may follow. It is tried in a process of
    its own, and the first that may becomes the template.
    """
    for warm in warmings:
        if not (child := _fork()):
            die_with_parent()
            if warm() and _is_alone():
                break
            os._exit(_UNFIT)
        if (status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])) != _UNFIT:
            _end_as(status)
    preload(_PRELOADED if preloaded is None else preloaded)
    _serve_children(_ROUND_IS_OVER, _CASE_IS_OVER)


def preload(modules: Sequence[str]) -> None:
    for module in modules:
        with contextlib.suppress(Exception):  # whatever needs it meets the fault, and reports it
            importlib.import_module(module)
    if cache := sys.modules.get("triton.runtime.cache"):
        getattr(cache, "triton_key", bool)()  # hashes its whole installation


def branch() -> bool:
    """Returns in one child after another, each time that the last one calls `end_case`.

    Or once, with `False`: a child would lack the threads that have been started, as a GPU's driver
    does, or share the processes.
    """
    if is_alone := _is_alone():
        _serve_children(_CASE_IS_OVER)
    return is_alone


def _is_alone() -> bool:
    if _thread_count() > 1 and not _has_children():
        if not (child := _fork()):
            os._exit(0)
        os.waitpid(child, 0)  # BLAS ends its own threads before a fork
    return _thread_count() == 1 and not _has_children()


def frameworks() -> tuple[str, ...]:
    """Those in use that take seconds to import, and open no GPU by that."""
    return tuple(name for name in FRAMEWORKS if name in sys.modules)


def _serve_children(*go_on: int) -> None:
    gc.freeze()
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1)
    while child := _fork():
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if status not in go_on:
            _end_as(status)  # the parent learns of a crash from this process
        if _has_children():
            os.killpg(0, signal.SIGKILL)  # nothing may outlive its round
    die_with_parent()
    _shift_memory()


def _thread_count() -> int:
    return len(list(Path("/proc/self/task").iterdir()))


def on_shifted_stack(work: Callable[[], Result], depth: int | None = None) -> Result:
    """Some CPU runtimes run kernels on the caller's stack, and a fork leaves that where it was."""
    if depth is None:
        depth = random.Random(os.getpid()).randrange(_MOST_CALLS)
    deeper = functools.partial(on_shifted_stack, work, depth - 1)  # a call through C
    return deeper() if depth else work()


def end_round() -> NoReturn:
    os._exit(_ROUND_IS_OVER)


def end_case() -> NoReturn:
    os._exit(_CASE_IS_OVER)


def _fork() -> int:
    # Python warns of the threads of NumPy's BLAS, which has its own handler for a fork.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        return os.fork()


def _has_children() -> bool:
    try:
        os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:
        return False
    return True


def _end_as(status: int) -> NoReturn:
    if status < 0:
        with contextlib.suppress(OSError):  # SIGKILL has no handler to take away
            signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    os._exit(status)


def _shift_memory() -> None:
    """Take random amounts of address space and of the heap, and never give them back."""
    libc, size = ctypes.CDLL(None), ctypes.c_size_t
    length = size(mmap.PAGESIZE * random.randrange(1, _MOST_PAGES))
    libc.mmap(None, length, 0, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS, -1, ctypes.c_long(0))
    for _ in range(_HEAP_BLOCKS):
        libc.malloc(size(random.randrange(_LARGEST_BLOCK)))

"""Leaves Triton's kernels out of a script that is only listed, once they are slow to compile.

One kernel can take ten minutes. The script goes on with whatever their outputs held, as it would
with other inputs, and a stored reach is widened to what other inputs may run.
"""

import contextlib
import time
from collections.abc import Iterator
from concurrent import futures
from typing import Any

from bench_action.hooks.after_import import after_import
from bench_action.suite.runtime import BenchmarkError

NEEDS_KERNELS = "it needs the results of the kernels that were left out"

_PATIENCE_S = 20.0  # for all of a script's kernels


@contextlib.contextmanager
def left_out(is_alone: bool) -> Iterator[None]:
    """What the script raises from then on becomes `NEEDS_KERNELS`, unless others may be why."""
    spent_s = 0.0

    def patch(jit: Any) -> None:
        def compile_in_time(*args: Any, **kwargs: Any) -> Any:
            """Triton launches nothing if this returns `None`."""
            nonlocal spent_s
            if spent_s >= _PATIENCE_S:
                return None
            started = time.monotonic()
            kernel = futures.ThreadPoolExecutor().submit(original, *args, **kwargs)
            is_done = futures.wait([kernel], _PATIENCE_S - spent_s).done
            spent_s = spent_s + time.monotonic() - started if is_done else _PATIENCE_S
            return kernel.result() if is_done else None

        if hasattr(jit.JITFunction, "_do_compile"):
            original, jit.JITFunction._do_compile = jit.JITFunction._do_compile, compile_in_time

    after_import({"triton.runtime.jit": patch})
    try:
        yield
    except Exception as error:
        may_be_crowded = not is_alone and "OutOfMemory" in type(error).__name__
        if spent_s >= _PATIENCE_S and not may_be_crowded:
            raise BenchmarkError(NEEDS_KERNELS) from None
        raise

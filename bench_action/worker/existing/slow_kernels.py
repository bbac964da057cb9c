"""Leaves Triton's kernels out of a script that is only listed, once they are slow to compile.

One kernel can take ten minutes. The script goes on with whatever their outputs held, as it would
with other inputs, and a stored reach is widened to what other inputs may run.
"""

import contextlib
from collections.abc import Iterator
from typing import Any

from bench_action.hooks.after_import import after_import
from bench_action.suite.runtime import BenchmarkError

NEEDS_KERNELS = "it needs the results of the kernels that were left out"

_PATIENCE_S = 20.0


@contextlib.contextmanager
def left_out() -> Iterator[None]:
    """What the script raises from then on becomes `NEEDS_KERNELS`, unless it lacked memory."""
    compiled_s, is_leaving_out = 0.0, False

    def follow(knobs: Any) -> None:
        def on_compiled(times: Any, **_: object) -> None:
            nonlocal compiled_s, is_leaving_out
            compiled_s += times.total / 1e6
            if compiled_s > _PATIENCE_S:
                is_leaving_out = True
                knobs.runtime.jit_cache_hook = lambda **_: True  # neither compiled nor launched

        if getattr(knobs.compilation, "listener", False) is None:
            knobs.compilation.listener = on_compiled

    after_import({"triton.knobs": follow})
    try:
        yield
    except Exception as error:
        if is_leaving_out and "OutOfMemory" not in type(error).__name__:
            raise BenchmarkError(NEEDS_KERNELS) from None
        raise

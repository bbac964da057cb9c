"""Leaves Triton's kernels out of a script that is only listed, once they are slow to compile.

One kernel can take minutes. The script goes on with whatever their outputs held, as it would
with other inputs, and a stored reach is widened to what other inputs may run.
"""

import time
from concurrent import futures
from pathlib import Path
from typing import Any

from bench_action.hooks.after_import import after_import

_PATIENCE_S = 20.0  # for all of a script's kernels


def leave_out(marker: Path) -> None:
    """Creates `marker` with the first that it leaves out: the process may then crash."""
    spent_s = 0.0

    def patch(jit: Any) -> None:
        def compile_in_time(*args: Any, **kwargs: Any) -> Any:
            """Triton launches nothing if this returns `None`."""
            nonlocal spent_s
            if spent_s < _PATIENCE_S:
                started = time.monotonic()
                kernel = futures.ThreadPoolExecutor().submit(original, *args, **kwargs)
                is_done = futures.wait([kernel], _PATIENCE_S - spent_s).done
                spent_s += time.monotonic() - started
                if is_done:
                    return kernel.result()
            marker.touch()
            return None

        if hasattr(jit.JITFunction, "_do_compile"):
            original, jit.JITFunction._do_compile = jit.JITFunction._do_compile, compile_in_time

    after_import({"triton.runtime.jit": patch})

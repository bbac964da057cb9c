"""Leaves Triton's kernels out of a script that is only listed, once they are slow to compile.

Some take minutes. What a kernel writes cannot steer the script unless something is copied from the
GPU afterwards, and CUPTI tells of every such copy.
"""

import contextlib
import re
from collections.abc import Iterator
from typing import Any

from bench_action.devices.cuda.cupti import Cupti, NoCupti
from bench_action.hooks.after_import import after_import
from bench_action.suite.runtime import BenchmarkError

NEEDS_KERNELS = "it needs the results of the kernels that were left out"

_PATIENCE_S = 10.0
_MAY_READ = re.compile("cuMemcpy(?![HD]toD)")


class _Compiles:
    def __init__(self) -> None:
        self.cupti: Cupti | None = None
        """Set once kernels are being left out."""
        self.has_read = False
        self._seconds = 0.0

    def follow(self, knobs: Any) -> None:
        def on_compiled(times: Any, **_: object) -> None:
            self._seconds += times.total / 1e6
            if self._seconds > _PATIENCE_S and knobs.runtime.jit_cache_hook is None:
                knobs.runtime.jit_cache_hook = self._leaves_out

        if getattr(knobs.compilation, "listener", False) is None:
            knobs.compilation.listener = on_compiled

    def _leaves_out(self, **_: object) -> bool:
        """Triton asks before it compiles."""
        if self.has_read:
            raise BenchmarkError(NEEDS_KERNELS)
        if self.cupti is None:
            with contextlib.suppress(NoCupti):
                self.cupti = Cupti(self._on_copy, lambda binary: None)
                names = self.cupti.functions.items()
                self.cupti.watch([number for number, name in names if _MAY_READ.match(name)], True)
        return self.cupti is not None

    def _on_copy(self, *_: object) -> None:
        self.has_read = True


@contextlib.contextmanager
def slow_kernels() -> Iterator[None]:
    """Raises `NEEDS_KERNELS` unless the script has done what it would have done with them."""
    compiles = _Compiles()
    after_import({"triton.knobs": compiles.follow})
    try:
        yield
    except Exception as error:
        if compiles.cupti is None or "OutOfMemory" in type(error).__name__:
            raise
        raise BenchmarkError(NEEDS_KERNELS) from None
    if compiles.has_read:
        raise BenchmarkError(NEEDS_KERNELS)

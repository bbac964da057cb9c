"""How far one call raises its process's resident memory, by Linux's own high-water mark.

That sees every allocator, and costs the call nothing.
"""

import contextlib
import ctypes
import re
from pathlib import Path

from bench_action.worker.protocol import Memory

_RESET = Path("/proc/self/clear_refs")
_STATUS = Path("/proc/self/status")
_LIBC = ctypes.CDLL(None)


class PeakMemory:
    _before: int | None = None

    def start(self) -> None:
        # Or a call that reuses what an earlier one freed would seem to need nothing.
        getattr(_LIBC, "malloc_trim", int)(0)
        with contextlib.suppress(OSError):
            _RESET.write_bytes(b"5")
            self._before = _mark()

    def read(self) -> Memory | None:
        """Since `start`; `None` where the system keeps no such mark."""
        if self._before is None or (peak := _mark()) is None:
            return None
        return Memory(max(0, peak - self._before), peak)


def _mark() -> int | None:
    found = re.search(rb"VmHWM:\s*(\d+) kB", _STATUS.read_bytes())
    return int(found[1]) << 10 if found else None

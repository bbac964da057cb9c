"""How far one call raises its process's resident memory, by Linux's own high-water mark.

That sees every allocator, and costs the call nothing.
"""

import contextlib
import ctypes
import gc
import re
from pathlib import Path

from bench_action.worker.protocol import Memory

_RESET = Path("/proc/self/clear_refs")
_STATUS = Path("/proc/self/status")
_LIBC = ctypes.CDLL(None)
_MANY_OBJECTS = 10_000  # a running collector would have started several times


class PeakMemory:
    _before = 0

    def start(self) -> None:
        gc.collect(0)
        _release_free_memory()  # or a call that reuses it would seem to need nothing
        with contextlib.suppress(OSError):
            _RESET.write_bytes(b"5")
            self._before = _status(b"VmHWM")

    def read(self) -> Memory | None:
        """Since `start`; `None` where the system keeps no such mark."""
        if not self._before:
            return None
        peak = _status(b"VmHWM")
        return Memory(max(0, peak - self._before - _uncollected()), peak)


def _uncollected() -> int:
    """Bytes of small cycles, which pile up only because the collector is off while we time."""
    if gc.get_count()[0] < _MANY_OBJECTS:
        return 0
    _release_free_memory()
    held = _status(b"VmRSS")
    if gc.collect(0) < _MANY_OBJECTS:
        return 0
    _release_free_memory()
    return max(0, held - _status(b"VmRSS"))


def _release_free_memory() -> None:
    if trim := getattr(_LIBC, "malloc_trim", None):
        trim(0)


def _status(field: bytes) -> int:
    found = re.search(field + rb":\s*(\d+) kB", _STATUS.read_bytes())
    return int(found[1]) << 10 if found else 0

"""When a silent worker counts as hung. One that is still compiling or tuning does not."""

import contextlib
import re
import time
from pathlib import Path

from bench_action.devices import heartbeat

_COMPILERS = re.compile(rb"nvcc|cicc|ptxas|cc1|cc1plus|f951|clang\S*|rustc|ld(\.\w+)?")
_LOOKS = 8  # in one timeout
_MOST_TIMEOUTS = 20  # a loop that compiles for ever must end too


class Deadline:
    def __init__(self, timeout: float, scratch: Path, session: int) -> None:
        """`session` is that of the worker and all that it has started."""
        self._timeout, self._scratch, self._session = timeout, scratch, session
        self._started = self._progressed = time.monotonic()

    def next_look(self) -> float:
        """The seconds to wait before asking `has_passed`."""
        left = self._progressed + self._timeout - time.monotonic()
        return max(0.0, min(left, self._timeout / _LOOKS))

    def has_passed(self) -> bool:
        now = time.monotonic()
        idle = 0.0 if self._is_compiling() else time.time() - heartbeat.latest(self._scratch)
        self._progressed = max(self._progressed, now - idle)
        is_endless = now - self._started >= _MOST_TIMEOUTS * self._timeout
        return is_endless or now - self._progressed >= self._timeout

    def _is_compiling(self) -> bool:
        for file in Path("/proc").glob("[0-9]*/stat"):
            with contextlib.suppress(OSError, ValueError):
                name, _, rest = file.read_bytes().partition(b"(")[2].rpartition(b")")
                state, _, _, session = rest.split()[:4]
                is_ours = state != b"Z" and session == b"%d" % self._session
                if is_ours and _COMPILERS.fullmatch(name):
                    return True
        return False

"""Has Linux say when files are opened: by Python, by C or by any other process."""

import builtins
import contextlib
import ctypes
import os
import struct
import sys
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

_IN_ALL_EVENTS = 0xFFF  # a file that is replaced, linked or moved has been reached too
_IN_OPEN, _IN_ISDIR, _IN_OVERFLOW = 0x20, 0x40000000, 0x4000
_EVENT = struct.Struct("iIII")  # the watch, what happened, a cookie, and the length of a name


class FileWatch:
    """Raises OSError wherever it could miss something."""

    def __init__(self, sample: Path) -> None:
        """It is tried on the file `sample`, since not every file system tells."""
        if sys.platform != "linux":
            raise OSError("there is no inotify")
        self._libc = ctypes.CDLL(None, use_errno=True)
        self._handle = _checked(self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC))
        self._paths: dict[int, Path] = {}
        self._tripped: set[int] = set()
        self._opens: Counter[tuple[int, bytes]] = Counter()
        try:
            self.set([sample])
            sample.open("rb").close()
            if not self.is_tripped():
                raise OSError("the file system does not say when a file is opened")
            self._libc.inotify_rm_watch(self._handle, self._paths.popitem()[0])
            self.take()
        except OSError:
            self.close()
            raise

    def set(self, paths: Iterable[Path]) -> None:
        """Adds these, and forgets what has happened so far. A folder stands for its own files."""
        for path in paths:
            added = self._libc.inotify_add_watch(self._handle, os.fsencode(path), _IN_ALL_EVENTS)
            self._paths[_checked(added)] = path
        self.take()

    def is_tripped(self) -> bool:
        """Since it was last set. A queue that overflows holds an event too."""
        with contextlib.suppress(BlockingIOError):
            while events := os.read(self._handle, 1 << 16):
                start = 0
                while start < len(events):
                    watch, kind, _, length = _EVENT.unpack_from(events, start)
                    self._tripped.add(watch)
                    start += _EVENT.size + length
                    if kind & (_IN_OPEN | _IN_OVERFLOW) and not (length and kind & _IN_ISDIR):
                        self._opens[watch, events[start - length : start].rstrip(b"\0")] += 1
        return bool(self._tripped)

    def take(self) -> builtins.set[Path]:
        """The paths that have tripped it, which it then forgets."""
        self.is_tripped()
        tripped, self._tripped, self._opens = self._tripped, set(), Counter()
        return {self._paths[watch] for watch in tripped if watch in self._paths}

    def opens(self) -> dict[Path, int]:
        """Like `take`, with how often each file was opened, and each of its folders listed."""
        self.is_tripped()
        opens, self._opens = self._opens, Counter()
        if any(watch not in self._paths for watch, _ in opens):
            raise OSError("more files were opened than inotify keeps count of")
        return {self._paths[watch] / os.fsdecode(name): n for (watch, name), n in opens.items()}

    def close(self) -> None:
        os.close(self._handle)


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(number := ctypes.get_errno(), os.strerror(number))
    return result

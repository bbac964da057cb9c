"""Keeps a replayed call from using the network, or changing files that are not temporary."""

import contextlib
import functools
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from bench_action.paths import cache_home

_NETWORK = ("socket.connect", "socket.sendto", "socket.sendmsg", "socket.getaddrinfo")
_PROGRAMS = ("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn")
_WRITES = {"open": 1, "os.remove": 1, "os.rmdir": 1, "os.truncate": 1, "os.rename": 2}
_WRITES |= {"shutil.rmtree": 1, "sqlite3.connect": 1}
"""With the number of paths that their arguments begin with."""
_CACHES = {"__pycache__", ".cache", ".triton", ".cupy", ".nv"}


class Refused(BaseException):
    """No `except Exception` of the project's catches it."""


class Guard:
    def __init__(self, folders: tuple[str, ...], is_projects: Callable[[str], object]) -> None:
        """It may write in `folders` too."""
        named = (value for name, value in os.environ.items() if name.endswith("CACHE_DIR"))
        allowed = (*folders, *named, tempfile.gettempdir(), "/tmp", "/dev", str(cache_home()))
        self._folders = [Path(folder).resolve() for folder in allowed if folder]
        self._is_projects = is_projects
        self._is_on = False
        self._refusal = ""
        self._install = functools.cache(lambda: sys.addaudithook(self._hear))

    @contextlib.contextmanager
    def on(self) -> Iterator[None]:
        self._install()
        self._is_on, self._refusal = True, ""
        try:
            yield
        finally:
            self._is_on = False
            if self._refusal:  # whatever the project made of it
                raise Refused(self._refusal)

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not self._is_on:
            return
        if event in _NETWORK:
            self._refusal = "it uses the network"
        elif event in _PROGRAMS and self._is_projects(_caller()):  # a JIT's compiler may run
            self._refusal = "it starts a program"
        elif event in _WRITES and (event != "open" or arguments[2] & (os.O_WRONLY | os.O_RDWR)):
            if all(map(self._may_write, arguments[: _WRITES[event]])):
                return
            self._refusal = "it writes outside temporary folders"
        else:
            return
        raise Refused(self._refusal)

    def _may_write(self, name: Any) -> bool:
        if isinstance(name, int):
            return True
        path = Path(os.fsdecode(name)).resolve()
        return bool(_CACHES & set(path.parts)) or any(map(path.is_relative_to, self._folders))


def _caller() -> str:
    """The file of the innermost frame outside Python's own library."""
    frame = sys._getframe(2)
    while frame.f_back and frame.f_globals.get("__name__") in ("subprocess", "os"):
        frame = frame.f_back
    return frame.f_code.co_filename

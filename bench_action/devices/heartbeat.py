"""Lets the parent tell a long first compilation or tuning from a hang.

All workers of a run touch one file, since one may be waiting for another's tuner.
"""

import contextlib
from pathlib import Path

_folders: list[Path] = []


def start(scratch: Path) -> None:
    _folders[:] = [scratch]


def beat() -> None:
    """A kernel has been compiled, a tuner has timed a config, or a script has got further."""
    for folder in _folders:
        with contextlib.suppress(OSError):
            (folder / "heartbeat").touch()


def latest(scratch: Path) -> float:
    """When the last one was, by `time.time`."""
    with contextlib.suppress(OSError):
        return (scratch / "heartbeat").stat().st_mtime
    return 0.0

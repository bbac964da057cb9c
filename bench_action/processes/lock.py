"""One run at a time on a device, across all jobs and users of a machine."""

import contextlib
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from bench_action.errors import UserError
from bench_action.results.model import Device

LOCK_DIR_VARIABLE = "BENCH_ACTION_LOCK_DIR"

_PATIENCE_S = 3600


def lock_dir() -> Path:
    """Not under TMPDIR, which runners set for each job. A container must share this folder."""
    folder = Path(os.environ.get(LOCK_DIR_VARIABLE) or "/tmp/bench-action-locks")
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True)
        folder.chmod(0o1777)
    return folder


@contextlib.contextmanager
def device_lock(device: Device, on_wait: Callable[[str], None]) -> Iterator[float]:
    """Yields the seconds spent waiting. The system frees the lock however this process ends."""
    from filelock import FileLock, Timeout

    name = "cpu" if device.kind in ("cpu", "simulator") else f"{device.kind}-{device.slot or 0}"
    lock = FileLock(lock_dir() / f"{name}.lock", mode=0o666)
    started = time.monotonic()
    try:
        try:
            lock.acquire(blocking=False)
        except Timeout:
            on_wait(f"Waiting for another run to finish with {device.name}")
            lock.acquire(timeout=_PATIENCE_S)
    except Timeout:
        raise UserError(
            f"{lock.lock_file}: another run has held {device.name} for an hour. Stop it, or retry."
        ) from None
    except OSError as error:
        raise UserError(
            f"{lock.lock_file}: cannot be locked ({error.strerror}). Set {LOCK_DIR_VARIABLE} to a "
            "folder that every job on this machine can write to."
        ) from None
    try:
        yield time.monotonic() - started
    finally:
        lock.release()

"""What a way of running work must provide, and the simplest one: plain Python."""

import time
from collections.abc import Callable, Sequence
from typing import Any, Protocol, runtime_checkable

import numpy as np

from bench_action.worker.machine import last_level_cache

Work = Callable[[], object]

_RESETS_S = 0.005  # a batch is sized by its runs alone, and their resets may take far longer


class Backend(Protocol):
    def synchronize(self) -> None:
        """Wait until the device is idle."""

    def device_time(self, run: Work, before: Work | None, batch: int) -> float | None:
        """Nanoseconds per run by the device's clock, or `None` where it has no clock.

        `before` precedes each of the `batch` runs and is not timed.
        """

    def flush_cache(self) -> None:
        """Evict the benchmark's data from the device's cache."""

    def identity(self) -> dict[str, Any]:
        """The fields of `results.model.Device`."""


@runtime_checkable
class Launcher(Protocol):
    """A backend whose clock sees only what is launched on its device."""

    def launches_anything(self, work: Work) -> bool: ...


def split_selector(selector: str) -> tuple[str, int]:
    """`GPU:1` as the word to match, `gpu`, and the index among the matches."""
    wanted, _, index = selector.lower().rpartition(":")
    return (wanted, int(index)) if wanted and index.isdigit() else (selector.lower(), 0)


def wall_time(run: Work, before: Work | None, batch: int, backends: Sequence[Backend]) -> float:
    """Nanoseconds per run by the host's clock, waiting for the device at both ends."""
    if before is not None and batch > 1:
        deadline = time.perf_counter() + _RESETS_S
        times = [wall_time(run, before, 1, backends)]
        while len(times) < batch and time.perf_counter() < deadline:
            times.append(wall_time(run, before, 1, backends))
        return sum(times) / len(times)
    if before is not None:
        before()
    for backend in backends:
        backend.synchronize()
    start = time.perf_counter_ns()
    for _ in range(batch):
        run()
    for backend in backends:
        backend.synchronize()
    return (time.perf_counter_ns() - start) / batch


class Python:
    """Callables that do their work on the host."""

    def __init__(self, identity: dict[str, Any]) -> None:
        self._identity = identity
        self._ballast: Any = None

    def synchronize(self) -> None:
        pass

    def device_time(self, run: Work, before: Work | None, batch: int) -> None:
        return None

    def flush_cache(self) -> None:
        if self._ballast is None:
            self._ballast = np.zeros(2 * last_level_cache(), np.uint8)
        self._ballast += 1

    def identity(self) -> dict[str, Any]:
        return self._identity

"""What a way of running work must provide, and the simplest one: plain Python."""

import contextlib
import gc
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from bench_action.devices.machine import last_level_cache

Work = Callable[[], object]

_RESETS_S = 0.005  # a batch is sized by its runs alone, and their resets may take far longer


class Repeatable:
    """Work that costs less for each run if it is asked for several at once."""

    def __call__(self) -> object:
        return self.repeat(1)

    def repeat(self, count: int) -> object:
        """Returns the last result."""
        raise NotImplementedError


class Backend:
    """A way of running one benchmark's work. The defaults suit one that has no device."""

    has_clock = False
    """All that a device's clock times is mapped after a fork, so its rounds may be forked."""
    holds_arrays = False
    """It sees every write to the benchmark's arrays, so none needs a `reset`."""

    def identity(self) -> dict[str, Any]:
        """The fields of `results.model.Device`."""
        raise NotImplementedError

    def flush_cache(self) -> None:
        """Evict the benchmark's data from the device's cache."""
        raise NotImplementedError

    def synchronize(self) -> None:
        """Wait until the device is idle."""

    def device_time(self, run: Work, before: Work | None, batch: int) -> float:
        """Nanoseconds per run by its clock. `before` precedes each run, and is not timed."""
        raise NotImplementedError

    def sees(self, work: Work) -> bool:
        """Whether it can time this work: a device's clock sees only what is launched there."""
        return True

    def first_run(self, run: Work) -> object:
        """Run once, learning what a run does."""
        return run()

    @property
    def has_launched(self) -> bool:
        """Whether the set-up is known to have launched a kernel."""
        return False

    @property
    def restores(self) -> bool:
        """Whether a run overwrites inputs that it holds."""
        return False

    def restore(self) -> None:
        """Put those inputs back."""

    def poison(self) -> None:
        """Fill the outputs that it holds with what no right result has."""

    def arguments(self) -> list[object] | None:
        """The arrays that the first run launched its kernels on, where it knows."""
        return None

    def kernels(self) -> list[tuple[str, int]]:
        """The file and line of each kernel that has been launched, where it knows."""
        return []

    def complaints(self) -> dict[str, str]:
        """What a simulator has reported since the last call: the first of each kind."""
        return {}

    def delay_other_streams(self) -> bool:
        """Hold up all but the caller's stream for a moment. `False` where there is only one."""
        return False

    def watch(self, run: Work, before: Work) -> None:
        """Make the untimed runs that `trace` needs beyond the first."""

    def profile(self, run: Work) -> None:
        """Run once, with the device's profiler switched on."""

    def waits(self, run: Work) -> bool:
        """Whether its time includes the host's, though the device's clock takes it."""
        return False

    def memory(self) -> int | None:
        """The bytes of the device's memory that a run needs at once."""
        return None

    def digest(self, values: Sequence[Any]) -> str | None:
        """Of results that all lie on the device, without fetching them."""
        return None

    def trace(self, cold: bool) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
        """The fields of `results.model.Trace`, and the outlines of the programs that it names."""
        return {}, {}

    def repeats(self, run: Work, before: Work | None, runs: int) -> bool:
        """Whether `runs` or more further runs would each do what the fingerprint stands for."""
        return False

    def forget_times(self) -> None:
        """The runs so far were a warm-up."""

    def host_times(self, run: Work, before: Work | None) -> list[float]:
        """How long the host takes to launch a run, several times. It may spoil the results."""
        return []

    def time_launches(self, run: Work, before: Work | None) -> None:
        """Make the runs that `launch_times` needs, where the samples cannot tell."""

    def launch_times(self) -> list[float]:
        """The median time per run of each of the trace's launches."""
        return []


def split_selector(selector: str) -> tuple[str, int]:
    """`GPU:1` as the word to match, `gpu`, and the index among the matches."""
    wanted, _, index = selector.lower().rpartition(":")
    return (wanted, int(index)) if wanted and index.isdigit() else (selector.lower(), 0)


@contextlib.contextmanager
def without_collection() -> Iterator[None]:
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()


def wall_time(
    run: Work,
    before: Work | None,
    batch: int,
    backends: Sequence[Backend],
    timer: Callable[[], float] = time.perf_counter_ns,
) -> float:
    """Nanoseconds per run by the host's clock, waiting for the device at both ends."""
    if before is not None and batch > 1:
        deadline = time.perf_counter() + _RESETS_S
        times = [wall_time(run, before, 1, backends, timer)]
        while len(times) < batch and time.perf_counter() < deadline:
            times.append(wall_time(run, before, 1, backends, timer))
        return sum(times) / len(times)
    if before is not None:
        before()
    for backend in backends:
        backend.synchronize()
    repeat = run.repeat if isinstance(run, Repeatable) else None
    start = timer()
    if repeat:
        repeat(batch)
    else:
        for _ in range(batch):
            run()
    for backend in backends:
        backend.synchronize()
    return (timer() - start) / batch


class Python(Backend):
    """Callables that do their work on the host."""

    def __init__(self, identity: dict[str, Any]) -> None:
        self._identity = identity
        self._flush_buffer: Any = None

    def flush_cache(self) -> None:
        if self._flush_buffer is None:
            import numpy as np

            self._flush_buffer = np.zeros(2 * last_level_cache(), np.uint8)
        self._flush_buffer += 1

    def identity(self) -> dict[str, Any]:
        return self._identity

"""Times one benchmark's CUDA work."""

import itertools
import time
from dataclasses import dataclass
from typing import Any

from bench_action.suite.runtime import BenchmarkError
from bench_action.worker import tensors
from bench_action.worker.backend import Backend, Work
from bench_action.worker.cuda import driver
from bench_action.worker.cuda.timer import Timer

_PATIENCE_NS = 20_000_000
_TRIES = 3  # a busy host can miss the hold once or twice; work that waits for the GPU always does
_SURELY_WORK_NS = 50_000
_PROBE_RUNS = 8
_DELAY_NS = 10_000_000
_SHORTEST_LAUNCH_NS = 400


@dataclass
class _Habits:
    host_ns: int
    """How long the host takes over one run."""
    is_held: bool = True
    launches: bool = True


class Cuda(Backend):
    """A run's time spans its first launch to its last."""

    def __init__(self, timer: Timer) -> None:
        timer.enter()
        self._timer = timer
        self._stream = tensors.current_stream()
        self._habits: dict[Work, _Habits] = {}

    def synchronize(self) -> None:
        driver.call("cuCtxSynchronize")

    def device_time(self, run: Work, before: Work | None, batch: int) -> float:
        habits = self._habits_of(run, before)
        if not habits.launches:
            raise BenchmarkError(
                'a run cannot be timed: it launched nothing on the GPU. Try timer="wall"'
            )
        if before is None:
            return self._span(run, None, batch, habits) / batch
        return sum(self._span(run, before, 1, habits) for _ in range(batch)) / batch

    def sees(self, work: Work) -> bool:
        return self._habits_of(work, None).launches

    def delay_other_streams(self) -> bool:
        self._timer.delay(tensors.known_streams() - {0, self._stream}, _DELAY_NS)
        return True

    def flush_cache(self) -> None:
        self._timer.flush_cache()

    def identity(self) -> dict[str, Any]:
        return driver.identity(self._timer.gpu)

    def _habits_of(self, run: Work, before: Work | None) -> _Habits:
        if run in self._habits:
            return self._habits[run]
        if before:
            before()
        started = time.perf_counter_ns()
        run()
        habits = self._habits[run] = _Habits(time.perf_counter_ns() - started)
        spans = (self._span(run, before, 1, habits) for _ in range(_TRIES))
        if any(span < _SURELY_WORK_NS for span in spans) and habits.is_held:
            count = 1 if before or habits.host_ns > _PATIENCE_NS else _PROBE_RUNS
            busy, idle = (
                min(self._span(work, before, count, habits) for _ in range(_TRIES))
                for work in (run, lambda: None)
            )
            habits.launches = busy - idle >= count * _SHORTEST_LAUNCH_NS
        return habits

    def _span(self, run: Work, before: Work | None, count: int, habits: _Habits) -> float:
        def runs() -> None:
            for _ in range(count):
                run()

        for attempt in itertools.count():
            habits.is_held &= attempt < _TRIES
            if before:
                before()
            self.synchronize()
            patience = _PATIENCE_NS + 2 * count * habits.host_ns if habits.is_held else 0
            if (elapsed := self._timer.elapsed(runs, self._stream, patience)) is not None:
                break
        return elapsed or 0.0

"""Times and traces one benchmark's CUDA work."""

import contextlib
import functools
import itertools
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench_action.devices import tensors, variables
from bench_action.devices.backend import Backend, Work, without_collection
from bench_action.devices.cuda import driver, memory, sources
from bench_action.devices.cuda.cupti import Duration, NoCupti
from bench_action.devices.cuda.recording import Recording
from bench_action.devices.cuda.timer import Timer
from bench_action.devices.cuda.tracer import Tracer
from bench_action.suite.runtime import BenchmarkError

_GATE_TIMEOUT_NS = 20_000_000
_TRIES = 3  # a busy host can miss the gate once or twice; work that waits for the GPU always does
_SURELY_WORK_NS = 50_000
_PROBE_RUNS = 8
_DELAY_NS = 10_000_000
_SHORTEST_LAUNCH_NS = 400
_LONGEST_S = 20.0  # for `repeats`, whose runs are real
_HOST_RUNS, _FEWEST_HOST_RUNS, _BRIEFLY_S = 30, 5, 0.01


@dataclass
class _Behaviour:
    host_ns: int
    """How long the host takes over one run."""
    is_gated: bool = True
    launches: bool = True


class Cuda(Backend):
    """A run's time spans its first launch to its last."""

    has_clock = True
    only_stream: int | None = None
    """Set for JAX, all of whose work is on that one."""

    def __init__(
        self, timer: Timer, tracer: Tracer | None, root: Path, home: tuple[str, int]
    ) -> None:
        """`home` is the benchmark's own file and line."""
        self._timer = timer
        self._tracer = tracer
        self._root, self._home = root, home
        self._stream = tensors.current_stream()
        self._behaviours: dict[Work, _Behaviour] = {}
        self.recording = Recording()
        self._memory: int | None = None
        self._host_times: list[float] = []
        self._launch_times: list[float] = []

    def synchronize(self) -> None:
        driver.call("cuCtxSynchronize")

    def device_time(self, run: Work, before: Work | None, batch: int) -> float:
        behaviour = self._behaviour_of(run, before)
        if not behaviour.launches:
            raise BenchmarkError(
                'a run cannot be timed: it launched nothing on the GPU. Try timer="wall"'
            )
        # JAX would wait for the gate, once it has queued some 30 programs.
        if before is None and self.only_stream is None:
            return self._span(run, None, batch, behaviour) / batch
        return sum(self._span(run, before, 1, behaviour) for _ in range(batch)) / batch

    def sees(self, work: Work) -> bool:
        return self._behaviour_of(work, None).launches

    def delay_other_streams(self) -> bool:
        self._timer.delay(tensors.known_streams() - {0, self._stream}, _DELAY_NS)
        return True

    def flush_cache(self) -> None:
        self._timer.flush_cache()

    def identity(self) -> dict[str, Any]:
        return driver.identity(self._timer.gpu)

    def waits(self, run: Work) -> bool:
        return run in self._behaviours and not self._behaviours[run].is_gated

    def digest(self, values: Sequence[Any]) -> str | None:
        if not values or any(tensors.gpu_of(value) != self._timer.gpu for value in values):
            return None
        flat = [tensors.as_bytes(value) for value in values]
        digests = (self._timer.digest(tensors.span(part)[0], len(part)) for part in flat)
        return ",".join(
            f"{v.dtype}{tuple(v.shape)}:{d}" for v, d in zip(values, digests, strict=True)
        )

    def watch(self, run: Work, before: Work) -> None:
        def reset() -> None:
            before()
            memory.await_gradients()

        with without_collection():  # what is freed meanwhile would pass for an input
            self._watch(run, reset)

    def _watch(self, run: Work, before: Work) -> None:
        used, made = 0, 0
        if self._tracer:
            with self._tracer.listening():
                recorded = self._tracer.stable_run(run, before, self._timer.digest)
            self.recording = recorded.recording
            used, made = sum(held.size for held in recorded.found.values()), recorded.peak.bytes
        before()
        with memory.peak_of_frameworks() as peak:
            ran = sum(bool(duration.name) for duration in self._durations(run, None))
        self._memory, recording = used + max(made, peak.bytes), self.recording
        if not recording.doubt and ran != sum(step.kind == "cuda" for step in recording.steps):
            recording.doubt = "the GPU runs other kernels than the driver was seen to launch"

    def profile(self, run: Work) -> None:
        driver.call("cuProfilerStart")
        run()
        self.synchronize()
        self._timer.delay([0], 0)  # marks the end of its launches
        self.synchronize()
        driver.call("cuProfilerStop")

    def memory(self) -> int | None:
        return None if memory.is_opaque() else self._memory

    def trace(self, cold: bool) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
        recording = self.recording
        launches, programs = sources.launches(recording.steps, self._root, self._home)
        fingerprint = recording.fingerprint(cold, variables.of_drivers())
        return {
            "fingerprint": fingerprint,
            "launches": launches,
            "doubt": recording.doubt,
        }, programs

    def repeats(self, run: Work, before: Work | None, runs: int) -> bool:
        assert self._tracer
        first, deadline = self.recording.outline(), time.perf_counter() + _BRIEFLY_S
        with self._tracer.listening():
            while runs > 0 or time.perf_counter() < deadline:
                runs -= 1
                if before:
                    before()
                recorded = self._tracer.record(run, looks_up=False)
                self.synchronize()
                if (
                    recorded.recording.outline() != first
                    or time.perf_counter() > deadline + _LONGEST_S
                ):
                    return False
        self._host_times = []  # which the tracer has slowed
        return True

    def forget_times(self) -> None:
        self._host_times = []

    def host_times(self, run: Work, before: Work | None) -> list[float]:
        """Those of the samples, if there were any."""
        deadline = time.perf_counter() + _BRIEFLY_S
        for turn in range(0 if self._host_times else _HOST_RUNS):
            if turn >= _FEWEST_HOST_RUNS and time.perf_counter() > deadline:
                break
            if before:
                before()
            self.synchronize()
            self._launch(run, 1)
        self.synchronize()
        return self._host_times

    def time_launches(self, run: Work, before: Work | None) -> None:
        if steps := self.recording.steps:
            each = [sources.times(steps, self._durations(run, before)) for _ in range(_TRIES)]
            self._launch_times = [sorted(times)[_TRIES // 2] for times in zip(*each, strict=True)]

    def launch_times(self) -> list[float]:
        return self._launch_times

    def _durations(self, run: Work, before: Work | None) -> list[Duration]:
        def once() -> None:
            run()
            self.synchronize()

        if before:
            before()
        self.synchronize()
        if self._tracer:
            with contextlib.suppress(NoCupti):
                return self._tracer.durations(once)
        once()
        return []

    def _launch(self, run: Work, count: int) -> None:
        started = time.perf_counter_ns()
        for _ in range(count):
            run()
        self._host_times.append((time.perf_counter_ns() - started) / count)

    def _behaviour_of(self, run: Work, before: Work | None) -> _Behaviour:
        if run in self._behaviours:
            return self._behaviours[run]
        if before:
            before()
        started = time.perf_counter_ns()
        run()
        behaviour = self._behaviours[run] = _Behaviour(time.perf_counter_ns() - started)
        spans = (self._span(run, before, 1, behaviour) for _ in range(_TRIES))
        if any(span < _SURELY_WORK_NS for span in spans) and behaviour.is_gated:
            is_single = before or self.only_stream or behaviour.host_ns > _GATE_TIMEOUT_NS
            count = 1 if is_single else _PROBE_RUNS
            busy, idle = (
                min(self._span(work, before, count, behaviour) for _ in range(_TRIES))
                for work in (run, lambda: None)
            )
            behaviour.launches = busy - idle >= count * _SHORTEST_LAUNCH_NS
        return behaviour

    def _span(self, run: Work, before: Work | None, count: int, behaviour: _Behaviour) -> float:
        runs = functools.partial(self._launch, run, count)
        for attempt in itertools.count():
            behaviour.is_gated &= attempt < _TRIES
            if before:
                before()
            self.synchronize()
            timeout = _GATE_TIMEOUT_NS + 2 * count * behaviour.host_ns if behaviour.is_gated else 0
            stream, joins = self.only_stream or self._stream, not self.only_stream
            if (elapsed := self._timer.elapsed(runs, stream, timeout, joins)) is not None:
                break
        return elapsed or 0.0

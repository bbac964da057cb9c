"""Takes the samples of a benchmark that both sides have set up and checked."""

import random
import time
from collections.abc import Sequence
from dataclasses import replace

from bench_action.measure.sources import Brief
from bench_action.measure.sources.functions.attempt import Attempt
from bench_action.results.model import Measurement
from bench_action.results.quantities import quantity
from bench_action.sources.turns import Pace, turns
from bench_action.variants.environment import cpu_allowance
from bench_action.worker import messages


class Timekeeper:
    """It keeps each benchmark's pace from round to round. Thresholds are in percent."""

    def __init__(self, brief: Brief, rng: random.Random) -> None:
        self._brief = brief
        self._rng = rng
        self._paces: dict[str, Pace] = {}
        self._factors: dict[tuple[str, str], float] = {}
        """By side and id: what turns a value that a case reports into the series' unit."""

    def note_unit(self, side: str, id: str, unit: str) -> None:
        """Its samples are values that it reports itself."""
        meaning = quantity(unit)
        self._factors[side, id] = meaning.factor if meaning.dimension == "ns" else 1.0

    def set_pace(
        self, id: str, attempts: Sequence[Attempt], threshold: float, stored: Measurement | None
    ) -> None:
        """The first round's warm-up, which shows how long a run takes."""
        run_ns = max(attempt.call(messages.WarmUp()) or 0.0 for attempt in attempts)
        # The base's count, since too few samples would blunt the test.
        attempt = min(attempts, key=lambda attempt: attempt.side != "base")
        setup, samples = attempt.seen.setup, self._brief.samples or attempt.entry.samples
        device = attempt.seen.ran_on
        on_gpu = device is not None and device.kind == "gpu" and not setup.waits
        pace = Pace.of(run_ns, samples, setup.clock or "wall", setup.cache == "cold", on_gpu)
        if any((attempt.side, id) in self._factors for attempt in attempts):
            pace = Pace(batch=1, samples=1, lead_in=False)
        elif self._brief.extra_work:
            pace = pace.with_extra_work(run_ns, least=1.5 * threshold / 100)
        elif stored is not None and stored.runs and stored.clock == setup.clock == "device":
            # A batch's first launch is the slowest, so only like batches can be compared.
            pace = replace(pace, batch=min(stored.batch, 16))
        self._paces[id] = pace

    def warm_up(self, id: str, attempts: Sequence[Attempt], on_device: bool) -> None:
        """A later round's. No duration is needed, so work on a device warms up on both at once."""
        if not on_device:
            for attempt in attempts:
                attempt.call(messages.WarmUp())
        # A long OpenCL run was warmed up by the one that was checked.
        elif self._paces[id].lead_in or not all(a.seen.record.is_opencl for a in attempts):
            for wait in [attempt.send(messages.WarmUp()) for attempt in attempts]:
                wait()

    def sample(
        self, id: str, attempts: Sequence[Attempt], threshold: float, among: int
    ) -> dict[Attempt, tuple[list[float], int]]:
        """Each side's samples, and the runs in one. The round has `among` benchmarks."""
        pace, started = self._paces[id], time.monotonic()
        cpu = self._rng.choice(cpu_allowance())
        taken: dict[Attempt, list[float]] = {attempt: [] for attempt in attempts}
        for attempt, count in turns(attempts, pace, self._rng):
            runs = pace.runs(attempt.side)
            means = attempt.call(messages.Sample(count, runs, pace.lead_in, cpu)) or ()
            if factor := self._factors.get((attempt.side, id)):
                taken[attempt] += [value * factor for value in means]
            else:
                taken[attempt] += [float(f"{mean * runs / pace.batch:.7g}") for mean in means]
        seconds, latest = time.monotonic() - started, [*filter(None, taken.values())]
        self._paces[id] = pace.refined(latest, threshold / 100, seconds, among)
        return {attempt: (taken[attempt], pace.runs(attempt.side)) for attempt in attempts}

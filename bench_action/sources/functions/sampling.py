"""Takes the samples of a benchmark that its sides have set up and checked."""

import functools
import random
from collections.abc import Mapping, Sequence
from dataclasses import replace

from bench_action.results.model import Measurement
from bench_action.sources.functions import rare_calls
from bench_action.sources.functions.attempt import Attempt
from bench_action.sources.model import Task
from bench_action.sources.turns import Pace, turns
from bench_action.worker import messages


def first_pace(
    task: Task, attempts: Sequence[Attempt], threshold: float, stored: Measurement | None
) -> Pace:
    """By the first round's warm-up, which shows how long a run takes. `threshold` is a fraction."""
    run_ns = max(attempt.call(messages.WarmUp()) or 0.0 for attempt in attempts)
    # The base's count, since too few samples would blunt the test.
    attempt = min(attempts, key=lambda attempt: attempt.side != "base")
    record, device = attempt.record, attempt.known.device
    on_gpu = device is not None and device.kind == "gpu" and not record.waits
    samples = task.samples or attempt.entry.samples
    pace = Pace.of(run_ns, samples, record.clock or "wall", record.cache == "cold", on_gpu)
    if any(attempt.known.factor for attempt in attempts):
        return Pace(batch=1, samples=1, lead_in=False)
    if task.extra_work:
        return pace.with_extra_work(run_ns, least=1.5 * threshold)
    if stored is not None and stored.runs and stored.clock == record.clock == "device":
        # A batch's first launch is the slowest, so only like batches can be compared.
        return replace(pace, batch=min(stored.batch, 16))
    return pace


def warm_up(attempts: Sequence[Attempt], pace: Pace) -> None:
    """A later round's. No duration is needed, so work on a device warms up on both at once."""
    if not all(a.record.clock == "device" and not a.record.waits for a in attempts):
        for attempt in attempts:
            attempt.call(messages.WarmUp())
    # A long OpenCL run was warmed up by the one that was checked.
    elif pace.lead_in or not all(attempt.record.is_opencl for attempt in attempts):
        for wait in [attempt.send(messages.WarmUp()) for attempt in attempts]:
            wait()


def sample(
    attempts: Sequence[Attempt], pace: Pace, cpu: int, rng: random.Random
) -> dict[str, list[float]]:
    """By side."""
    taken: dict[str, list[float]] = {attempt.side: [] for attempt in attempts}
    for attempt, count in turns(attempts, pace, rng):
        runs = pace.runs(attempt.side)
        means = attempt.call(messages.Sample(count, runs, pace.lead_in, cpu)) or ()
        if factor := attempt.known.factor:
            taken[attempt.side] += [value * factor for value in means]
        else:
            taken[attempt.side] += [float(f"{mean * runs / pace.batch:.7g}") for mean in means]
    return taken


def search_rare_calls(
    attempts: Sequence[Attempt],
    taken: Mapping[str, Sequence[float]],
    pace: Pace,
    cpu: int,
    threshold: float,
) -> rare_calls.LongRounds:
    def more(attempt: Attempt, count: int) -> Sequence[float]:
        return attempt.call(messages.Sample(count, pace.batch, False, cpu)) or ()

    samplers = {attempt.side: functools.partial(more, attempt) for attempt in attempts}
    return rare_calls.search(taken, samplers, pace.batch, threshold)

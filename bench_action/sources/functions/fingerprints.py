"""Makes sure of device work that has the same fingerprint on both sides, before it goes untimed."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from bench_action.policy import Policy
from bench_action.results import overheads
from bench_action.results.model import Measurement
from bench_action.sources.functions.attempt import Attempt
from bench_action.variants.environment import cpu_allowance
from bench_action.worker import messages

_RUNS_A_SAMPLE = 22  # at most: a batch on a device, and its share of the lead-ins
_FEWEST_RUNS = 32

HostTimes = Mapping[str, list[float]]


def repeat(attempts: Sequence[Attempt], samples: int, cpu: int | None = None) -> HostTimes | None:
    """A fingerprint is taken from the first runs, and holds only if later ones repeat them.

    Returns each side's host times if they do. On a given `cpu`, the sides take turns.
    """
    request = replace(messages.CheckRepeats(max(_FEWEST_RUNS, samples * _RUNS_A_SAMPLE)), cpu=cpu)
    waits = (attempt.send(request) for attempt in attempts)
    answers = [wait() for wait in (list(waits) if cpu is None else waits)]
    times = {}
    for attempt, answer in zip(attempts, answers, strict=True):
        if answer is None:
            attempt.amend(fingerprint=None)
        else:
            times[attempt.side] = answer
    return times if len(times) == len(attempts) else None


def host_has_moved(
    attempts: Sequence[Attempt],
    records: tuple[Measurement, Measurement],
    times: HostTimes,
    policy: Policy,
) -> bool:
    """Then it is timed after all. One slow moment, or a slow core, must not bring that on."""
    before, after = (overheads.record(record, "host") for record in records)
    threshold = policy.overhead_rule(before, after).threshold
    stored = [time for run in before.runs for time in run]

    def has_moved(times: HostTimes | None) -> bool:
        old, new = (times.get("base", stored), times["head"]) if times else ([], [])
        return bool(old and new and overheads.has_moved("host", min(old), min(new), threshold))

    cpus = cpu_allowance()[0], cpu_allowance()[-1]
    return has_moved(times) and all(has_moved(repeat(attempts, 0, cpu)) for cpu in cpus)

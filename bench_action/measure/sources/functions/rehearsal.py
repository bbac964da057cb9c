"""Makes sure of work that has the same fingerprint on both sides, before it goes untimed."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from bench_action.measure.sources import Brief
from bench_action.measure.sources.functions.attempt import Attempt
from bench_action.results import overheads
from bench_action.results.model import Measurement
from bench_action.variants.environment import cpu_allowance
from bench_action.worker import messages

_RUNS_A_SAMPLE = 22  # at most: a batch on a device, and its share of the lead-ins
_FEWEST_RUNS = 32


class Rehearsal:
    def __init__(self, brief: Brief, attempts: Sequence[Attempt]) -> None:
        self._policy, self._attempts = brief.policy, attempts
        samples = brief.samples or max(attempt.entry.samples or 0 for attempt in attempts)
        self._request = messages.Rehearse(max(_FEWEST_RUNS, samples * _RUNS_A_SAMPLE))
        self._host_times: dict[str, list[float]] = {}

    def repeats(self) -> bool:
        """A fingerprint is taken from the first runs, and holds only if later ones repeat them."""
        waits = [(attempt, attempt.send(self._request)) for attempt in self._attempts]
        return self._note((attempt, wait()) for attempt, wait in waits)

    def host_has_moved(self, base: Measurement | None, head: Measurement | None) -> bool:
        """Then it is timed after all. One slow moment, or a slow core, must not bring that on."""
        assert base and head
        before, after = (overheads.record(side, "host") for side in (base, head))
        threshold = self._policy.overhead_rule(before, after).threshold
        stored = [time for run in before.runs for time in run]

        def has_moved() -> bool:
            old, new = self._host_times.get("base", stored), self._host_times["head"]
            return bool(old and new and overheads.has_moved("host", min(old), min(new), threshold))

        for cpu in cpu_allowance()[0], cpu_allowance()[-1]:
            if not has_moved():
                return False
            in_turn = replace(self._request, cpu=cpu)
            if not self._note((attempt, attempt.call(in_turn)) for attempt in self._attempts):
                return False
        return has_moved()

    def _note(self, answers: Iterable[tuple[Attempt, list[float] | None]]) -> bool:
        self._host_times = {}
        for attempt, times in answers:
            if times is None:
                attempt.note(trace=attempt.seen.trace.but(fingerprint=None))
            else:
                self._host_times[attempt.side] = times
        return len(self._host_times) == len(self._attempts)

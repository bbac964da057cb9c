"""A run that looks its answer up is right on every input, and its timed runs measure nothing."""

import time
from dataclasses import dataclass, replace

from bench_action.checks.check import Check, NotApplicable, Outcome
from bench_action.checks.specimen import Specimen
from bench_action.suite.variation import Variation
from bench_action.units import format_value
from bench_action.worker.session import Session
from bench_action.worker.trial import Trial

# How many times longer the first run on new inputs takes than the next ones. A new size may
# rightly cost a plan or a table, so there it must be far more.
_USUAL, _LOOKED_UP, _LOOKED_UP_BY_SIZE = 8, 20, 100
_SHORTEST_NS = 500_000  # cold caches alone can make a run of 4 µs take 270
_REPEATS = 3


@dataclass(frozen=True)
class Remembered(Check):
    others: tuple[Variation, ...] = ()
    """Inputs that this process has never seen, like the first. All must show it."""

    def examine(self, session: Session) -> list[Outcome]:
        times = []
        for variation in (self.variation, *self.others):
            trial = Specimen(session, self, replace(variation, guard=None)).trial
            first, again = trial.first_run_ns, min(_timed(trial) for _ in range(_REPEATS))
            if first < max(_SHORTEST_NS, _USUAL * again):
                return [Outcome(self.name, "passed")]
            times.append((first / again, first, again))
        ratio, first, again = min(times)
        if ratio < (_LOOKED_UP_BY_SIZE if self.variation.params else _LOOKED_UP):
            raise NotApplicable("its first run is slow for some reason")
        message = (
            f"remembers its answers: a run takes {format_value(first)} on new inputs and "
            f"{format_value(again)} on the same ones again, which is what is timed"
        )
        return [Outcome(self.name, "failed", message)]


def _timed(trial: Trial) -> int:
    started = time.perf_counter_ns()
    trial.run_again()
    return max(1, time.perf_counter_ns() - started)

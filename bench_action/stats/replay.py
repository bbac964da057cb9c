"""Judges recorded rounds as the gate would have, with a known slowdown added to them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bench_action.stats import looks, paired
from bench_action.stats.estimate import Estimate

Runs = Sequence[Sequence[float]]

STEPS = (0.005, 0.01, 0.015, 0.02, 0.03, 0.05, 0.07, 0.1, 0.15, 0.2, 0.3, 0.5, 1.0)
"""The slowdowns and thresholds that are tried."""

_REPLAYS = 60


def sequential(
    rounds: paired.Rounds, family: int, threshold: float, higher_is_better: bool = False
) -> tuple[Estimate, int]:
    """The estimate at the look where the gate would stop, and how many rounds that took."""
    reached = [look for look in looks.schedule(family) if look.rounds <= len(rounds)]
    for look in reached or [looks.latest(len(rounds), family, sequential=True)]:
        estimate = paired.compare(rounds, look, threshold, higher_is_better)
        if estimate.settled:
            break
    return estimate, look.rounds


@dataclass(frozen=True)
class Noise:
    """Rounds of one benchmark against itself, as times."""

    base: Runs
    head: Runs
    family: int
    most_rounds: int
    """What a run can afford."""

    def smallest_detectable(self) -> float | None:
        """The least slowdown that is told from noise in 9 runs of 10."""
        return next((step for step in STEPS if self.caught(step, threshold=0) >= 0.9), None)

    def threshold_that_holds(self) -> float | None:
        """The least threshold at which 19 unchanged runs of 20 are cleared, not inconclusive."""
        replays = self._replays(0)

        def cleared(threshold: float) -> float:
            found = (sequential(rounds, self.family, threshold)[0] for rounds in replays)
            return sum(estimate.decision == "unchanged" for estimate in found) / len(replays)

        return next((step for step in STEPS if cleared(step) >= 0.95), None)

    def caught(self, slowdown: float, threshold: float) -> float:
        """The share of runs that would fail for this slowdown."""
        found = (sequential(r, self.family, threshold)[0] for r in self._replays(slowdown))
        return sum(estimate.finds_regression for estimate in found) / _REPLAYS

    def _replays(self, slowdown: float) -> list[paired.Rounds]:
        """Stretches of consecutive rounds. The sides are alike, so either may be the head."""
        ways = [
            paired.Rounds.of(one, [[sample * (1 + slowdown) for sample in run] for run in other])
            for one, other in ((self.base, self.head), (self.head, self.base))
        ]
        effects, shifts = np.array([w.effects for w in ways]), np.array([w.shifts for w in ways])
        rng = np.random.default_rng(0)
        replays = []
        for start in rng.integers(len(ways[0]), size=_REPLAYS):
            places = (start + np.arange(self.most_rounds)) % len(ways[0])
            way = rng.integers(2, size=self.most_rounds)
            replays.append(paired.Rounds(effects[way, places], shifts[way, places]))
        return replays

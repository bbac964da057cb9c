"""Paired rounds: a stratified Mann-Whitney test with the round as its unit."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from bench_action.stats import exact
from bench_action.stats.estimate import Estimate, decide
from bench_action.stats.exact import Floats
from bench_action.stats.looks import Look, rounds_to_reach
from bench_action.stats.scatter import Scatter, with_scatter_test

_MOST_FOR_SHIFT = 100  # a round's shift compares every pair of samples, so long rounds are thinned
_MOST_AT_ONCE = 40


@dataclass(frozen=True)
class Rounds:
    effects: Floats
    """Mann-Whitney's U, centred and scaled: 1 where every head sample exceeds every base sample."""
    shifts: Floats
    """log(head / base), as the median over all pairs of samples."""

    @classmethod
    def of(cls, base: Sequence[Sequence[float]], head: Sequence[Sequence[float]]) -> "Rounds":
        """From positive samples, where run i of each side is round i."""
        sizes = {len(run) for run in base}, {len(run) for run in head}
        if len(base) == len(head) and all(len(s) == 1 and max(s) <= _MOST_AT_ONCE for s in sizes):
            return cls(*_at_once(np.asarray(base, np.float64), np.asarray(head, np.float64)))
        pairs = [_round(np.sort(b), np.sort(h)) for b, h in zip(base, head, strict=False)]
        effects, shifts = np.array(pairs, dtype=np.float64).reshape(-1, 2).T
        return cls(effects, shifts)

    def __len__(self) -> int:
        return len(self.effects)


def compare(
    rounds: Rounds,
    look: Look,
    threshold: float,
    higher_is_better: bool = False,
    scatter: Scatter | None = None,
) -> Estimate:
    """Judge the first `look.rounds` rounds against a threshold, given as a fraction.

    Without the suite's `scatter`, only the exact test can find a regression.
    """
    effects, shifts = rounds.effects[: look.rounds], rounds.shifts[: look.rounds]
    change = math.expm1(exact.middle(exact.walsh_averages(shifts)))
    ends = exact.signed_rank_interval(shifts, look.interval_error)
    if ends is None and look.may_use_range:
        ends = exact.interval_from_range(shifts, look.interval_error)
    interval = ends and (math.expm1(ends[0]), math.expm1(ends[1]))
    p_value = exact.sign_flip_p(effects)
    direction = int(np.sign(effects.sum())) if p_value <= look.significance else 0
    decision, settled = decide(change, interval, direction, threshold, higher_is_better)
    note = None
    if decision == "inconclusive" and look.significance:
        needed = rounds_to_reach(look.significance)
        if needed > look.rounds:
            note = f"{look.rounds} rounds are too few for a test in this suite; {needed} would do"
    estimate = Estimate(decision, change, interval, p_value, settled, note=note)
    if scatter is None:
        return estimate
    by_scatter = partial(scatter.paired_p, -shifts if higher_is_better else shifts)
    return with_scatter_test(estimate, by_scatter, look.reserve, threshold, higher_is_better)


def _round(base: Floats, head: Floats) -> tuple[float, float]:
    twice_u = int(
        np.searchsorted(base, head, "left").sum() + np.searchsorted(base, head, "right").sum()
    )
    ratios = np.sort(np.subtract.outer(np.log(_thin(head)), np.log(_thin(base))), axis=None)
    return twice_u / (len(base) * len(head)) - 1, exact.middle(ratios)


def _at_once(base: Floats, head: Floats) -> tuple[Floats, Floats]:
    """`_round` for every row. With short rounds, calling NumPy costs more than what it does."""
    ratios = (head[:, :, None] / base[:, None, :]).reshape(len(base), -1)
    ratios.sort()
    count = ratios.shape[1]
    effects = np.sign(ratios - 1).sum(axis=1) / count
    return effects, (np.log(ratios[:, (count - 1) // 2]) + np.log(ratios[:, count // 2])) / 2


def _thin(ordered: Floats) -> Floats:
    if len(ordered) <= _MOST_FOR_SHIFT:
        return ordered
    places = (np.arange(_MOST_FOR_SHIFT) + 0.5) * len(ordered) / _MOST_FOR_SHIFT
    return np.asarray(ordered[places.astype(int)])

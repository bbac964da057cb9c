"""The mean, which shows a slowdown of some calls that leaves the typical one as it was."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from bench_action.stats import exact, unpaired
from bench_action.stats.estimate import DOUBLING, MEAN_SHARE, Estimate, exceeds, slowdown
from bench_action.stats.exact import Floats
from bench_action.stats.looks import Look
from bench_action.stats.scatter import Scatter, with_scatter_test
from bench_action.units import format_change

# Two-sided p-values at which a slower mean is worth more rounds. Rare slow calls miss most rounds,
# so for a mean that has doubled, it is enough that two rounds show it. So it is where all do.
_MORE_ROUNDS_BELOW = 0.05
_MORE_ROUNDS_BELOW_IF_GROSS = 0.5
_FEWEST_ROUNDS = 3
_MUCH_LONGER = 5
_SHORTEST_STRETCH = 10
_MOST_STRETCHES = 10


def means(runs: Sequence[Sequence[float]], higher_is_better: bool) -> Floats:
    """Of each run of positive samples, or of each stretch of a single run.

    Rates average as the times that they stand for.
    """
    power = -1 if higher_is_better else 1
    if len(runs) == 1:
        count = min(_MOST_STRETCHES, max(1, len(runs[0]) // _SHORTEST_STRETCH))
        runs = [part.tolist() for part in np.array_split(np.asarray(runs[0]), count)]
    if isinstance(runs, np.ndarray):
        return np.asarray(((runs**power).sum(axis=1) / runs.shape[1]) ** power)
    return np.array([np.mean(np.asarray(run, np.float64) ** power) for run in runs]) ** power


def first_long_round(sizes: Sequence[int]) -> int:
    """Where rounds were made much longer, the earlier ones could not meet a rare call.

    Their sizes are fixed before they run, so to leave the short ones out cannot bias the test.
    """
    starts = range(1, len(sizes) - _FEWEST_ROUNDS + 1)
    return next((i for i in starts if sizes[i] >= _MUCH_LONGER * max(sizes[:i])), 0)


def worse_of(typical: Estimate, mean: Estimate | None) -> Estimate:
    """The estimate that is reported: the worse one, or else the typical time's."""
    if mean is None:
        return typical
    old, new = sorted(1 + (estimate.change or 0) for estimate in (typical, mean))
    # The typical time has an interval, so it is the better of two that agree.
    if (_rank(mean), new > (1 + DOUBLING) * old) < (_rank(typical), True):
        return replace(typical, settled=typical.settled and typical.finds_regression)
    note = f"judged by the mean; the typical sample is {format_change(typical.change or 0)}"
    return replace(mean, note="; ".join(filter(None, (note, mean.note))))


def compare_paired(
    base: Floats,
    head: Floats,
    look: Look,
    threshold: float,
    higher_is_better: bool,
    scatter: Scatter,
) -> Estimate | None:
    """From each round's means; `None` where they show no slowdown.

    One stall can move a mean by any amount, so it is not enough that the mean has surely changed:
    the test asks whether it is beyond the threshold.
    """
    change = _change(base, head, higher_is_better)
    if not exceeds(worse := slowdown(change, higher_is_better), threshold):
        return None
    shifts = np.log(base / head if higher_is_better else head / base)
    excesses = shifts - math.log1p(threshold)
    p_value = exact.sign_flip_p(excesses) if excesses.sum() > 0 else 1.0
    is_suspect = p_value <= (
        _MORE_ROUNDS_BELOW_IF_GROSS if worse >= DOUBLING else _MORE_ROUNDS_BELOW
    )
    if not (is_suspect or (len(excesses) >= _FEWEST_ROUNDS and excesses.min() > 0)):
        return None
    significance = look.reserve * MEAN_SHARE
    found = Estimate("inconclusive", change, None, p_value, settled=False, statistic="mean")
    if p_value <= significance:
        return replace(found, decision="regressed", settled=True)
    by_scatter = partial(scatter.paired_p, shifts)
    return with_scatter_test(found, by_scatter, significance, threshold, higher_is_better)


def compare_unpaired(
    base: Floats,
    head: Floats,
    family: int,
    threshold: float,
    higher_is_better: bool,
    scatter: Scatter,
) -> Estimate | None:
    """From the means of processes that ran at different times; `None` unless they have doubled.

    How often a machine stalls changes from day to day, and no band is learned for that.
    """
    threshold = max(threshold, DOUBLING)
    worse = slowdown(_change(base, head, higher_is_better), higher_is_better)
    if min(len(base), len(head)) < 2 or not exceeds(worse, threshold):
        return None
    old, new, shared = base.tolist(), head.tolist(), round(family / MEAN_SHARE)
    found = unpaired.compare(old, new, shared, threshold, higher_is_better, scatter)
    is_slower = exceeds(slowdown(found.change or 0, higher_is_better), threshold)
    return replace(found, statistic="mean") if is_slower else None


def _rank(estimate: Estimate) -> int:
    return 2 if estimate.finds_regression else int(estimate.decision == "inconclusive")


def _change(base: Floats, head: Floats, higher_is_better: bool) -> float:
    power = -1 if higher_is_better else 1
    old, new = (float((side**power).sum()) / len(side) for side in (base, head))
    return float((new / old) ** power) - 1

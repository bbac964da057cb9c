"""Sides that were measured at different times: Mann-Whitney on one value per process."""

import math
from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Final

import numpy as np

from bench_action.stats import exact
from bench_action.stats.estimate import (
    DOUBLING,
    INTERVAL_ERROR_RATE,
    SUITE_ERROR_RATE,
    Decision,
    Estimate,
    decide,
    exceeds,
    slowdown,
)
from bench_action.stats.exact import Floats
from bench_action.stats.scatter import Scatter, with_scatter_test

_FEWEST_PROCESSES = 8
_MOST_FOR_EXACT = 50
_MOST_FOR_SHIFT = 1_000
_SIDES: Final = ("left", "right")


def values_needed(family: int) -> int:
    """The fewest values a side with which the corrected test can be significant."""
    count = 1
    while 2 / math.comb(2 * count, count) > SUITE_ERROR_RATE / max(family, 1):
        count += 1
    return count


def processes_wanted(family: int) -> int:
    """For a baseline or a run against one: enough that a stray process or two change nothing."""
    return max(_FEWEST_PROCESSES, values_needed(family) + 2)


def compare(
    base: Sequence[float],
    head: Sequence[float],
    family: int,
    threshold: float,
    higher_is_better: bool = False,
    scatter: Scatter | None = None,
) -> Estimate:
    """Judge positive, independent values against a threshold, given as a fraction.

    Without the suite's `scatter`, only the exact test can find a regression.
    """
    old, new = np.sort(base), np.sort(head)
    change = exact.middle(new) / exact.middle(old) - 1
    significance = SUITE_ERROR_RATE / max(family, 1)
    p_value, sign = _mann_whitney(old, new)
    interval = _interval(old, new)
    direction = sign if p_value <= significance else 0
    decision, _ = decide(change, interval, direction, threshold, higher_is_better)
    note = None
    if decision == "inconclusive" and min(len(old), len(new)) < (needed := values_needed(family)):
        note = f"{len(old)} and {len(new)} values are too few for a test; {needed} a side would do"
    estimate = Estimate(decision, change, interval, p_value, note=note)
    if scatter is None:
        return estimate
    by_scatter = partial(scatter.unpaired_p, *((head, base) if higher_is_better else (base, head)))
    return with_scatter_test(estimate, by_scatter, significance, threshold, higher_is_better)


def by_ratio(base: float, head: float, band: float, higher_is_better: bool = False) -> Estimate:
    """One number a side allows no test: only a change beyond `band` counts."""
    change = head / base - 1
    worse = slowdown(change, higher_is_better)
    decision: Decision = "unchanged"
    if _is_beyond(worse, band):
        decision = "regressed"
    elif _is_beyond(slowdown(base / head - 1, higher_is_better), band):
        decision = "improved"
    return Estimate(decision, change, tested=False, note="untested: one number a side")


def _is_beyond(slowdown: float, band: float) -> bool:
    return exceeds(slowdown, band) or (band <= DOUBLING and not exceeds(DOUBLING, slowdown))


def _mann_whitney(old: Floats, new: Floats) -> tuple[float, int]:
    """The two-sided p-value, and the direction of the difference."""
    m, n = len(old), len(new)
    u = sum(int(np.searchsorted(old, new, side).sum()) for side in _SIDES) / 2
    distinct = len(np.unique(np.concatenate((old, new))))
    if distinct == 1:
        return 1.0, 0
    # Where the sides lie wholly apart, ties within one change nothing.
    if max(m, n) <= _MOST_FOR_EXACT and (distinct == m + n or u in (0, m * n)):
        p_value = _exact_p_values(m, n)[int(min(u, m * n - u))]
    else:
        p_value = _p_values(new, old, "asymptotic")
    return float(p_value), int(np.sign(2 * u - m * n))


@lru_cache(maxsize=256)
def _exact_p_values(m: int, n: int) -> Floats:
    """Of each U up to the middle one: a call for each benchmark would take seconds in all."""
    each_u = np.arange(m * n // 2 + 1)[:, None]
    outranked = np.diff(np.minimum(np.arange(n + 1) * m, each_u))
    return _p_values(outranked - 0.5, np.arange(m, dtype=float), "exact")


def _p_values(new: Floats, old: Floats, method: str) -> Floats:
    from scipy.stats import mannwhitneyu  # which takes longer than a round

    return np.asarray(mannwhitneyu(new, old, axis=-1, method=method).pvalue)


def _cutoff(m: int, n: int) -> int:
    """The largest U that is significant at the interval's error rate, or -1."""
    if max(m, n) > _MOST_FOR_EXACT:
        return math.floor(m * n / 2 - 1.96 * math.sqrt(m * n * (m + n + 1) / 12) - 0.5)
    return int(np.searchsorted(_exact_p_values(m, n), INTERVAL_ERROR_RATE, side="right")) - 1


def _interval(old: Floats, new: Floats) -> tuple[float, float] | None:
    old, new = (values[:: math.ceil(len(values) / _MOST_FOR_SHIFT)] for values in (old, new))
    beyond = _cutoff(len(old), len(new))
    if beyond < 0:
        return None
    ratios = np.sort(np.divide.outer(new, old), axis=None)
    return float(ratios[beyond]) - 1, float(ratios[-1 - beyond]) - 1

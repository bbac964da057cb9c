"""Exact distributions of rank and sign-flip statistics."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

# Effects are rounded to this many steps. The test stays exact: rounding ignores the sign.
_STEPS = 256
_TOSSES_AT_ONCE = 512  # counts up to 2**512 fit a float


def sign_flip_p(effects: Floats) -> float:
    """Two-sided: the share of all 2**n ways to flip the signs whose sum lies as far from 0."""
    largest = float(np.abs(effects).max(initial=0))
    if largest == 0:
        return 1.0
    weights = np.rint(np.abs(effects) * (_STEPS / largest)).astype(int)
    smaller = min(int(weights[effects > 0].sum()), int(weights[effects < 0].sum()))
    return min(1.0, 2 * float(_subset_sums(weights.tolist(), smaller).sum()))


def signed_rank_interval(values: Floats, error_rate: float) -> tuple[float, float] | None:
    """The centres that a sign-flip test on ranks does not reject; `None` with too few values."""
    beyond = _rank_cutoff(len(values), error_rate)
    if beyond < 0:
        return None
    averages = walsh_averages(values)
    return float(averages[beyond]), float(averages[-1 - beyond])


def interval_from_range(values: Floats, error_rate: float) -> tuple[float, float]:
    """An interval for the centre of values that are too few for ranks to give one.

    It asks that noise is symmetric and has one peak. Of such noise the uniform is the worst: the
    centre lies more than k ranges beyond n of its values with chance 2**-n / (1 + k)**(n - 1).
    """
    count, low, high = len(values), float(values.min()), float(values.max())
    margin = (high - low) * max(0.0, (2 / 2**count / error_rate) ** (1 / (count - 1)) - 1)
    return low - margin, high + margin


def walsh_averages(values: Floats) -> Floats:
    """The sorted means of all pairs. Their median is the Hodges-Lehmann centre."""
    rows, columns = _pairs(len(values))
    return np.sort((values[rows] + values[columns]) / 2)


def middle(ordered: Floats) -> float:
    return float(ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2


@lru_cache(maxsize=64)
def _pairs(count: int) -> tuple[NDArray[np.intp], ...]:
    return np.triu_indices(count)


@lru_cache(maxsize=256)
def _rank_cutoff(count: int, error_rate: float) -> int:
    tail = np.cumsum(_subset_sums(range(1, count + 1), count * (count + 1) // 4))
    return int(np.searchsorted(tail, error_rate / 2, side="right")) - 1


def _subset_sums(weights: Sequence[int], most: int) -> Floats:
    """The chance of each total from 0 to `most` when every weight is kept on a coin's toss."""
    chances = np.zeros(most + 1)
    chances[0] = 1.0
    for start in range(0, len(weights), _TOSSES_AT_ONCE):
        tosses = weights[start : start + _TOSSES_AT_ONCE]
        for weight in tosses:
            if weight <= most:
                chances[weight:] += chances[: most + 1 - weight].copy()
        chances *= 0.5 ** len(tosses)
    return chances

"""A test for when there are too few processes for an exact one.

An exact test sees only which side was the slower, so n rounds prove no more than n tosses of a
coin. To use the size of a slowdown, something must be assumed about the noise. Here it is either
heavy-tailed, at some scale up to about 20%, or like the noise of the suite as a whole, which shows
disturbances and second modes that a few processes of one benchmark can hide.

The test is Fisher's conditional one for a shift, as Student's is for normal noise: every shift is
weighed by how well it explains the values, and the p-value is the weight of those up to 0.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from bench_action.stats.estimate import DOUBLING, SCATTER_SHARE, Estimate, exceeds, slowdown
from bench_action.stats.exact import Floats

_NOISIEST = 0.20
_SCALES = _NOISIEST * 1.5 ** np.arange(-7, 5)
"""Of a process's logarithm. Those beyond the noisiest need the support of many values."""
_PRIOR = np.minimum(1, (_NOISIEST / _SCALES) ** 8)
_WEIGHTS = np.append(_PRIOR, _PRIOR.sum())  # the last is the suite's
_OF_A_RATIO = 1.5  # the scale of two processes' ratio, in scales of one

_STEP = 0.01
_WIDEST = 6.0  # a factor of 400: to this test, greater ones are alike
_SMOOTHING = 0.25  # of the suite's typical move
_MOST_VALUES = 50
_OFFSETS: Floats = np.linspace(-3 * _WIDEST, 3 * _WIDEST, round(6 * _WIDEST / _STEP) + 1)


def with_scatter_test(
    estimate: Estimate,
    p_value: Callable[[], float],
    significance: float,
    threshold: float,
    higher_is_better: bool,
) -> Estimate:
    """Decides what the exact test left open, if it is large and noise does not explain it."""
    if estimate.decision != "inconclusive" or estimate.change is None:
        return estimate
    is_gross = not exceeds(max(DOUBLING, threshold), slowdown(estimate.change, higher_is_better))
    ends = [slowdown(end, higher_is_better) for end in estimate.interval or ()]
    if not (is_gross or exceeds(min(ends, default=0), threshold)):
        return estimate
    if p_value() > significance * SCATTER_SHARE:
        note = "it looks slower, but noise does that too often in a suite of this size"
        return replace(estimate, note="; ".join(filter(None, (note, estimate.note))))
    if is_gross:
        note = "too few values for the exact test, but at least twice as slow, beyond noise"
        return replace(estimate, decision="regressed", tested=False, note=note)
    note = "the exact test is undecided, but its whole interval lies above the threshold"
    return replace(estimate, surely_slower=True, note=f"{note}, beyond noise")


class Scatter:
    """How far the processes of one side lie from each other, over a whole suite."""

    def __init__(self, sides: Iterable[Sequence[float]]) -> None:
        """From each side of each benchmark, a value for each process. It is read when needed."""
        self._sides = sides

    def paired_p(self, shifts: Floats) -> float:
        """One-sided: that noise gives rounds' log ratios so far above 0."""
        shifts = shifts[:_MOST_VALUES].clip(-_WIDEST, _WIDEST)
        places = _places(np.append(shifts, 0))
        fits = self._fits(shifts, places, _OF_A_RATIO * _SCALES)
        weights = np.exp(fits - fits.max()).T @ _WEIGHTS
        return float(weights[places <= _STEP / 2].sum() / weights.sum())

    def unpaired_p(self, base: Sequence[float], head: Sequence[float]) -> float:
        """One-sided: that noise puts the head's positive values so far above the base's."""
        sides = [np.log(side[:_MOST_VALUES]) for side in (base, head)]
        centre = np.mean([np.median(side) for side in sides])
        sides = [(side - centre).clip(-_WIDEST, _WIDEST) for side in sides]
        places = _places(np.concatenate(sides))
        fits = np.array([self._fits(side, places, _SCALES) for side in sides])
        peaks = fits.max(axis=2, keepdims=True)
        old, new = np.exp(fits - peaks)
        heights = peaks.sum(axis=0)[:, 0]
        weights = _WEIGHTS * np.exp(heights - heights.max())
        no_higher = (old * new.cumsum(axis=1)).sum(axis=1)
        return float(weights @ no_higher / (weights @ (old.sum(axis=1) * new.sum(axis=1))))

    def _fits(self, values: Floats, places: Floats, scales: Floats) -> Floats:
        """The log likelihood of each place as the true value, in a row for each kind of noise."""
        errors = values[:, None] - places
        own = _log_density(errors, scales[:, None, None]).sum(axis=1)
        return np.vstack([own, np.interp(errors, _OFFSETS, self._of_suite).sum(axis=0)])

    @cached_property
    def _of_suite(self) -> Floats:
        """The log density, at `_OFFSETS`, of the move from one process to the next."""
        sides = (np.log(side[:_MOST_VALUES]) for side in self._sides if min(side, default=0) > 0)
        moves = np.abs(np.concatenate([[_NOISIEST], *map(np.diff, sides)])).clip(max=_WIDEST)
        steps = np.rint(np.concatenate([moves, -moves]) / _STEP).astype(int)
        shares = np.bincount(steps + len(_OFFSETS) // 2, minlength=len(_OFFSETS)) / len(steps)
        width = max(_SCALES[0], _SMOOTHING * float(np.median(moves)))
        kernel = np.exp(_log_density(_OFFSETS, width))
        return np.asarray(np.log(np.convolve(shares, kernel, mode="same")))


def _places(values: Floats) -> Floats:
    return _STEP * np.arange(math.floor(values.min() / _STEP) - 50, values.max() / _STEP + 50)


def _log_density(errors: Floats, scale: float | Floats) -> Floats:
    """Student's with 3 degrees of freedom, the heaviest tails that have a variance."""
    return np.log(2 / (math.pi * math.sqrt(3)) / scale / (1 + (errors / scale) ** 2 / 3) ** 2)

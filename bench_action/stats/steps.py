"""Where a series moves to a new level: binary segmentation, with a penalty scaled to the noise.

`ruptures` would do this, but it has no release for Python 3.14.
"""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from bench_action.stats.exact import Floats

SHORTEST_LEVEL = 3
"""Runs; anything shorter is an outlier."""
SMALLEST_STEP = 0.01

_PENALTY = 4.0  # times log(n), in variances: twice BIC's, as timings have heavy tails
_OUTLIER = 3.0  # standard deviations
_MAD = 1.4826  # standard deviations of a normal distribution
_MOST_SLOW_NOISE = 3.5  # times the noise; beyond that it is a series of real steps


def change_points(values: Sequence[float] | Floats, smallest: float = SMALLEST_STEP) -> list[int]:
    """The indexes at which a new level starts. Steps under the fraction `smallest` are left out."""
    series = np.asarray(values, np.float64)
    if len(series) < 2 * SHORTEST_LEVEL or series.min() == series.max():
        return []
    is_ratio = bool(series.min() > 0)
    series = np.log(series) if is_ratio else series / np.abs(series).max()
    noise = max(_noise(series), 1e-3 * float(np.ptp(series)), 1e-12)
    series = _without_outliers(series, noise)
    scaled = (series - series.mean()) / min(
        max(_slow_noise(series), noise), _MOST_SLOW_NOISE * noise
    )
    # An estimate of noise from few values is itself noisy.
    penalty = _PENALTY * math.log(len(series)) * (1 + 24 / len(series))
    points = _splits(scaled, penalty)
    return _larger_than(series, points, math.log1p(smallest)) if is_ratio else points


def has_trend(values: Floats) -> bool:
    """It climbs or falls throughout, by Spearman's test at three standard errors."""
    _, places, repeats = np.unique(values, return_inverse=True, return_counts=True)
    if len(repeats) < SHORTEST_LEVEL:
        return False
    ranks = (np.cumsum(repeats) - repeats / 2)[places]
    agreement = abs(float(np.corrcoef(ranks, np.arange(len(values)))[0, 1]))
    return agreement > max(0.7, 3 / math.sqrt(len(values) - 1) - 1e-9)


def _noise(series: Floats) -> float:
    """A standard deviation from the moves between neighbours, which a few steps do not affect."""
    moves = np.sort(np.abs(np.diff(series)))
    # Coarsely rounded values mostly repeat, and the median alone would call any other value a step.
    usual = float(np.minimum(moves, moves[int(0.9 * (len(moves) - 1))]).mean())
    return max(_MAD * float(moves[(len(moves) - 1) // 2]), usual) / math.sqrt(2)


def _slow_noise(series: Floats) -> float:
    """A machine stays slow for several runs at a time, so means move more than values suggest."""
    size = min(16, len(series) // 10)
    if size < 2:
        return 0.0
    sums = np.concatenate([[0.0], np.cumsum(series)])
    means = (sums[size:] - sums[:-size]) / size
    return _MAD * float(np.median(np.abs(means[size:] - means[:-size]))) * math.sqrt(size / 2)


def _without_outliers(series: Floats, noise: float) -> Floats:
    """A Hampel filter: it removes spikes of one or two runs, and leaves a step's edge sharp."""
    middle = np.sort(np.lib.stride_tricks.sliding_window_view(series, 5), axis=1)[:, 2]
    middle = middle[np.clip(np.arange(len(series)) - 2, 0, len(middle) - 1)]
    return np.where(np.abs(series - middle) > _OUTLIER * noise, middle, series)


def _splits(series: Floats, penalty: float) -> list[int]:
    """Split each part where that saves the most squared error, while that exceeds the penalty."""
    sums = np.concatenate([[0.0], np.cumsum(series)])
    points, parts = [], [(0, len(series))]
    while parts:
        start, end = parts.pop()
        saving, first, _, last = _best_split(sums, start, end)
        if saving > penalty:
            # Stretches that are wider than a level hold it at several places: look closer.
            points.append(point := _best_split(sums, first, last)[2])
            parts += [(start, point), (point, end)]
    return sorted(points)


def _best_split(sums: Floats, start: int, end: int) -> tuple[float, int, int, int]:
    """The saving, and the edges of the two adjoining stretches that give it.

    Each place is tried with ever wider stretches, so that a short level shows in a long series.
    """
    places = np.arange(start + SHORTEST_LEVEL, end - SHORTEST_LEVEL + 1)
    if not len(places):
        return 0.0, start, start, end
    widths = SHORTEST_LEVEL << np.arange(len(places).bit_length())[:, None]
    left, right = np.minimum(widths, places - start), np.minimum(widths, end - places)
    before = (sums[places] - sums[places - left]) / left
    after = (sums[places + right] - sums[places]) / right
    savings = (after - before) ** 2 * left * right / (left + right)
    best = divmod(int(savings.argmax()), len(places))
    point = int(places[best[1]])
    return float(savings[best]), point - int(left[best]), point, point + int(right[best])


def _larger_than(logs: Floats, points: list[int], smallest: float) -> list[int]:
    while points:
        levels = [float(np.median(part)) for part in np.split(logs, points)]
        steps = [abs(after - before) for before, after in itertools.pairwise(levels)]
        if min(steps) >= smallest:
            break
        del points[steps.index(min(steps))]
    return points

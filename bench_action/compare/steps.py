"""Where a series moves to a new level: `ruptures`' PELT, with a penalty scaled to the noise."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from bench_action.compare.exact import Floats

SHORTEST_LEVEL = 3
"""Runs; anything shorter is an outlier."""
SMALLEST_STEP = 0.01

_PENALTY = 4.0  # times log(n), in variances: twice BIC's, as timings have heavy tails
_OUTLIER = 3.0  # standard deviations
_MAD = 1.4826  # standard deviations of a normal distribution
_SHORT = 64


def change_points(values: Sequence[float] | Floats, smallest: float = SMALLEST_STEP) -> list[int]:
    """The indexes at which a new level starts. Steps under the fraction `smallest` are left out."""
    series = np.asarray(values, np.float64)
    if len(series) < 2 * SHORTEST_LEVEL or series.min() == series.max():
        return []
    is_ratio = bool(series.min() > 0)
    series = np.log(series) if is_ratio else series / np.abs(series).max()
    moves = np.abs(np.diff(series))
    # Coarsely rounded values mostly repeat, which would make any flicker look like a step.
    noise = max(_MAD * float(np.median(moves)), float(np.mean(np.minimum(moves, _cap(moves)))))
    noise = max(noise / math.sqrt(2), 1e-3 * float(np.ptp(series)))
    series = _without_outliers(series, noise)
    # An estimate of noise from few values is itself noisy.
    penalty = _PENALTY * math.log(len(series)) * (1 + 24 / len(series))
    if len(series) <= _SHORT and _best_window(series / noise) < penalty:
        return []  # spares most reports the second that importing ruptures takes
    points = _pelt(series / noise, penalty)
    if points and (wander := _long_run_noise(series, points)) > 1.1 * noise:
        points = _pelt(series / wander, penalty)
    return _larger_than(series, points, math.log1p(smallest)) if is_ratio else points


def _cap(moves: Floats) -> float:
    return float(np.quantile(moves, 0.9, method="lower"))


def _without_outliers(series: Floats, noise: float) -> Floats:
    """A Hampel filter: it removes spikes of one or two runs, and leaves a step's edge sharp."""
    padded = np.pad(series, 2, mode="reflect")
    padded[:2], padded[-2:] = np.median(series[:5]), np.median(series[-5:])
    middle = np.sort(np.lib.stride_tricks.sliding_window_view(padded, 5), axis=1)[:, 2]
    return np.where(np.abs(series - middle) > _OUTLIER * noise, middle, series)


def _best_window(series: Floats) -> float:
    """The most that giving one stretch a level of its own would save."""
    sums = np.concatenate([[0.0], np.cumsum(series - series.mean())])
    starts, ends = np.triu_indices(len(sums), SHORTEST_LEVEL)
    inside = ends - starts
    weights = len(series) / (inside * np.maximum(len(series) - inside, 1))
    return float(((sums[ends] - sums[starts]) ** 2 * weights).max())


def _pelt(series: Floats, penalty: float) -> list[int]:
    from ruptures import KernelCPD

    search = KernelCPD(kernel="linear", min_size=SHORTEST_LEVEL).fit(series - series.mean())
    return [int(end) for end in search.predict(pen=penalty)[:-1]]


def _long_run_noise(series: Floats, points: list[int]) -> float:
    """A machine stays slow for several runs at a time, so means wander more than values suggest."""
    rest = np.concatenate([part - part.mean() for part in np.split(series, points)])
    squares = float(rest @ rest)
    memory = min(max(float(rest[1:] @ rest[:-1]) / squares, 0.0), 0.9) if squares else 0.0
    return math.sqrt(squares / (len(rest) - len(points) - 1) * (1 + memory) / (1 - memory))


def _larger_than(logs: Floats, points: list[int], smallest: float) -> list[int]:
    points = list(points)
    while points:
        levels = [float(np.median(part)) for part in np.split(logs, points)]
        steps = [abs(after - before) for before, after in itertools.pairwise(levels)]
        if min(steps) >= smallest:
            break
        del points[steps.index(min(steps))]
    return points

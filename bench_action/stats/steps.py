"""Where a series moves to a new level: `ruptures`' PELT, with a penalty scaled to the noise."""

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
_MOST_WANDER = 3.5  # times the noise; beyond that it is a staircase, not a machine's moods
_SHORT = 64
_MOST_BLOCKS = 250  # PELT is quadratic in the length of a level


def change_points(values: Sequence[float] | Floats, smallest: float = SMALLEST_STEP) -> list[int]:
    """The indexes at which a new level starts. Steps under the fraction `smallest` are left out."""
    series = np.asarray(values, np.float64)
    if len(series) < 2 * SHORTEST_LEVEL or series.min() == series.max():
        return []
    is_ratio = bool(series.min() > 0)
    series = np.log(series) if is_ratio else series / np.abs(series).max()
    noise = max(_noise(series), 1e-3 * float(np.ptp(series)), 1e-12)
    series = _without_outliers(series, noise)
    scaled = (series - series.mean()) / min(max(_wander(series), noise), _MOST_WANDER * noise)
    # An estimate of noise from few values is itself noisy.
    penalty = _PENALTY * math.log(len(series)) * (1 + 24 / len(series))
    if len(series) <= _SHORT and _best_window(scaled) < penalty:
        return []  # spares most reports the second that importing ruptures takes
    points = _pelt(scaled, penalty)
    return _larger_than(series, points, math.log1p(smallest)) if is_ratio else points


def slides(values: Floats) -> bool:
    """It climbs or falls throughout, by Spearman's test at three standard errors."""
    _, places, repeats = np.unique(values, return_inverse=True, return_counts=True)
    if len(repeats) < SHORTEST_LEVEL:
        return False
    ranks = (np.cumsum(repeats) - repeats / 2)[places]
    agreement = abs(float(np.corrcoef(ranks, np.arange(len(values)))[0, 1]))
    return agreement > max(0.7, 3 / math.sqrt(len(values) - 1) - 1e-9)


def _noise(series: Floats) -> float:
    """A standard deviation from the moves between neighbours, which a few steps do not sway."""
    moves = np.sort(np.abs(np.diff(series)))
    # Coarsely rounded values mostly repeat, and the median alone would call any flicker a step.
    usual = float(np.minimum(moves, moves[int(0.9 * (len(moves) - 1))]).mean())
    return max(_MAD * float(moves[(len(moves) - 1) // 2]), usual) / math.sqrt(2)


def _wander(series: Floats) -> float:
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


def _best_window(series: Floats) -> float:
    """The most that giving one stretch of a centred series a level of its own would save."""
    sums = np.concatenate([[0.0], np.cumsum(series)])
    starts, ends = np.triu_indices(len(sums), SHORTEST_LEVEL)
    inside = ends - starts
    weights = len(series) / (inside * np.maximum(len(series) - inside, 1))
    return float(((sums[ends] - sums[starts]) ** 2 * weights).max())


def _pelt(series: Floats, penalty: float) -> list[int]:
    """A long series is searched in blocks, and each point is then placed among single runs."""
    size = math.ceil(len(series) / _MOST_BLOCKS)
    starts = np.arange(0, len(series), size)
    blocks = np.add.reduceat(series, starts) / np.diff([*starts, len(series)])
    ends = _partition(blocks, SHORTEST_LEVEL if size == 1 else 1, penalty / size)
    if size == 1:
        return ends[:-1]
    # A block that straddles a step looks like a level, between those of its neighbours.
    edges = [
        end
        for start, end in itertools.pairwise([0, *ends[:-1]])
        if end - start > 1 or not start or np.diff(blocks[start - 1 : end + 1]).prod() <= 0
    ]
    points = [size * edge for edge in edges]
    for _ in range(2):  # the second time, between neighbours that are in place
        points = _placed(series, points, size, penalty)
    return points


def _partition(series: Floats, shortest: int, penalty: float) -> list[int]:
    """Where each level ends."""
    try:
        from ruptures import KernelCPD
    except ImportError:  # it has no release for Python 3.14 and later
        return _partition_unpruned(series, shortest, penalty)
    search = KernelCPD(kernel="linear", min_size=shortest).fit(series)
    return [int(end) for end in search.predict(pen=penalty)]


def _partition_unpruned(series: Floats, shortest: int, penalty: float) -> list[int]:
    """The optimum that PELT finds, by trying every start for every end."""
    sums = np.concatenate([[0.0], np.cumsum(series)])
    best = np.concatenate([[0.0], np.full(len(series), np.inf)])
    start_of = [0] * len(sums)
    for end in range(shortest, len(sums)):
        starts = np.arange(end - shortest + 1)
        costs = best[starts] + penalty - (sums[end] - sums[starts]) ** 2 / (end - starts)
        start_of[end] = int(costs.argmin())
        best[end] = costs[start_of[end]]
    ends = [len(series)]
    while start_of[ends[-1]]:
        ends.append(start_of[ends[-1]])
    return ends[::-1]


def _placed(series: Floats, rough: list[int], size: int, penalty: float) -> list[int]:
    points = [0]
    for near, end in itertools.pairwise([*rough, len(series)]):
        start, stop = points[-1], max(end, near + size + SHORTEST_LEVEL - 1)
        gain, point = _best_split(series[start:stop], near - start, size)
        points += [start + point] if gain > penalty / 2 else []
    return points[1:]


def _best_split(part: Floats, near: int, reach: int) -> tuple[float, int]:
    last = min(near + reach, len(part) - SHORTEST_LEVEL)
    places = np.arange(max(near - reach, SHORTEST_LEVEL), last + 1)
    sums = np.cumsum(part - part.mean())[places - 1]
    gains = sums**2 * len(part) / (places * (len(part) - places))
    return max(zip(gains.tolist(), places.tolist(), strict=True), default=(0.0, near))


def _larger_than(logs: Floats, points: list[int], smallest: float) -> list[int]:
    while points:
        levels = [float(np.median(part)) for part in np.split(logs, points)]
        steps = [abs(after - before) for before, after in itertools.pairwise(levels)]
        if min(steps) >= smallest:
            break
        del points[steps.index(min(steps))]
    return points

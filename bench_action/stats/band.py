"""How far a benchmark moves from run to run when its code does not."""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

import numpy as np

from bench_action.stats.estimate import SUITE_ERROR_RATE

DEFAULTS = {"cpu": 0.60, "gpu": 0.15, "accelerator": 0.60, "simulator": 0.60}
"""The band for each kind of device while there is too little history."""

WIDEST = 0.90
"""No band hides a doubling."""

FEWEST_RUNS = 5
RECENT_RUNS = 30

_STEP = 6  # a move of this many typical moves is taken for a change of code


def from_history(values: Sequence[float], work: Sequence[str | None], family: int) -> float | None:
    """The slowdown that noise alone will not reach, as a fraction; `None` with too few runs.

    `work` names each run's code where that is known. Runs of the same code scatter by noise alone;
    the band is a Student prediction interval for the difference between two of them.
    """
    logs = np.log(values[-RECENT_RUNS:])
    if len(logs) < FEWEST_RUNS:
        return None
    names = list(work[-RECENT_RUNS:])
    moves = np.abs(np.diff(logs))
    is_step = moves > max(_STEP * float(np.median(moves)), 0.02)
    breaks = [
        index + 1
        for index, (old, new) in enumerate(pairwise(names))
        if (old != new if old and new else is_step[index])
    ]
    stretches = np.split(logs, breaks)
    freedom = len(logs) - len(stretches)
    if freedom < FEWEST_RUNS - 1:
        return None
    variance = sum(float(((part - part.mean()) ** 2).sum()) for part in stretches) / freedom
    margin = _student(freedom, SUITE_ERROR_RATE / max(family, 1)) * math.sqrt(2 * variance)
    return min(WIDEST, math.expm1(min(margin, 1.0)))


@lru_cache(maxsize=256)
def _student(freedom: int, tail: float) -> float:
    from scipy.special import stdtrit

    return float(-stdtrit(freedom, tail))

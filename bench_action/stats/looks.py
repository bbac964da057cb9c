"""When rounds may be looked at, and how much error each look may spend.

The shares of all looks sum to 1, so by the union bound the error rates hold whichever look a
benchmark stops at, and for whatever reason.
"""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

from bench_action import limits
from bench_action.stats.estimate import INTERVAL_ERROR_RATE, SUITE_ERROR_RATE

FIRST_LOOK = 8
"""The fewest rounds that give an interval at the first share of its error rate."""

_GROWTH = 1.4
_SHARE = 0.22  # of what is left


@dataclass(frozen=True)
class Look:
    rounds: int
    significance: float
    """The p-value at or below which a difference is real."""
    interval_error: float


def single(rounds: int, family: int) -> Look:
    """The one look at rounds whose number was fixed in advance."""
    return Look(rounds, SUITE_ERROR_RATE / max(family, 1), INTERVAL_ERROR_RATE)


def rounds_to_reach(significance: float) -> int:
    """With n rounds no p-value is below 2 / 2**n."""
    return math.ceil(math.log2(2 / significance))


@lru_cache(maxsize=64)
def schedule(family: int) -> tuple[Look, ...]:
    """The first look can only clear a benchmark. The second is the earliest that can convict."""
    significance, interval = SUITE_ERROR_RATE / max(family, 1), INTERVAL_ERROR_RATE
    looks = [Look(FIRST_LOOK, 0.0, interval * _SHARE)]
    rounds = rounds_to_reach(significance * _SHARE)
    while rounds <= limits.ROUNDS:
        interval *= 1 - _SHARE
        looks.append(Look(rounds, significance * _SHARE, interval * _SHARE))
        significance *= 1 - _SHARE
        rounds = round(rounds * _GROWTH)
    return tuple(looks)


def latest(rounds: int, family: int, sequential: bool) -> Look:
    """The look that judges this many rounds.

    Rounds that were cut short of the second look may spend its error, since it will never come.
    """
    if not sequential:
        return single(rounds, family)
    looks = schedule(family)
    reached = [look for look in looks if look.rounds <= rounds] or [Look(rounds, 0.0, 0.0)]
    if len(reached) > 1:
        return reached[-1]
    return replace(reached[0], significance=looks[1].significance)

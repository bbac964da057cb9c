"""When rounds may be looked at, and how much error each look may spend.

The shares of all looks sum to less than 1, so by the union bound the rate of false alarms holds
whichever look a benchmark stops at, and for whatever reason.
"""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

from bench_action import limits
from bench_action.stats.estimate import INTERVAL_ERROR_RATE, SUITE_ERROR_RATE

FIRST_LOOK = 5
"""The fewest rounds that can clear a benchmark."""
FULL_LOOK = 8
"""The rounds that a figure gets before it is held to a fixed limit, for which there is no test."""

_GROWTH = 1.4
_LEAST_GROWTH = 1.2

# Rounds that go on until they decide have little need of the test for few processes.
_EXACT_SHARE = 3 / 4
_MOST_AT_FIRST = 0.54  # of the exact test's share, for the first look that can find a change
_SHARE = 0.3  # of what is left, for each later one

# Intervals of successive looks mostly miss together, so their errors may sum to more than the
# rate. These are the most with which the last interval holds 95% of simulated changes of any size.
_INTERVAL_ERROR = 2 / 2**7
_INTERVALS_WIDEN_FROM = 15
_WIDENING = 1.5


@dataclass(frozen=True)
class Look:
    rounds: int
    significance: float
    """The two-sided p-value at or below which the exact test finds a difference."""
    reserve: float
    """The significance that the mean and the test for few processes take their shares of."""
    interval_error: float
    may_use_range: bool = False
    """Whether rounds that are too few for an interval by ranks get one from their range."""

    @property
    def risk(self) -> float:
        """The most that it adds to the chance of a false alarm. Only a slowdown is one."""
        return (self.significance + self.reserve) / 2


def single(rounds: int, family: int) -> Look:
    """The one look at rounds whose number was fixed in advance."""
    part = SUITE_ERROR_RATE / max(family, 1)
    return Look(rounds, part, part, INTERVAL_ERROR_RATE)


def rounds_to_reach(significance: float) -> int:
    """With n rounds no p-value is below 2 / 2**n."""
    return math.ceil(math.log2(2 / significance))


@lru_cache(maxsize=64)
def schedule(family: int) -> tuple[Look, ...]:
    """Looks that can only clear a benchmark, and then those that can also find a change."""
    part = SUITE_ERROR_RATE / max(family, 1)
    exact, reserve = 2 * _EXACT_SHARE * part, 2 * (1 - _EXACT_SHARE) * part
    looks, rounds, earliest = [], FIRST_LOOK, rounds_to_reach(exact * _MOST_AT_FIRST)
    while rounds * _LEAST_GROWTH <= earliest:
        looks.append(_planned(rounds, 0.0, 0.0))
        rounds = round(rounds * _GROWTH)
    # Only rounds that all agree are significant this early, so it spends just what they need.
    rounds, significance = earliest, 2 / 2**earliest
    while rounds <= limits.ROUNDS:
        looks.append(_planned(rounds, significance, reserve * _SHARE))
        exact, reserve = exact - significance, reserve * (1 - _SHARE)
        rounds, significance = round(rounds * _GROWTH), exact * _SHARE
    return tuple(looks)


def first_to_detect(family: int) -> Look:
    return next(look for look in schedule(family) if look.significance)


def latest(rounds: int, family: int, sequential: bool) -> Look:
    """The look that judges this many rounds.

    Rounds that were cut short of a look may spend its error, since it will never come.
    """
    if not sequential:
        return single(rounds, family)
    testing = [look for look in schedule(family) if look.significance]
    due = next((look for look in testing if look.rounds >= rounds), testing[-1])
    look = _planned(min(rounds, due.rounds), due.significance, due.reserve)
    return look if rounds >= FIRST_LOOK else replace(look, interval_error=0.0, may_use_range=False)


def _planned(rounds: int, significance: float, reserve: float) -> Look:
    error = _INTERVAL_ERROR / max(1, rounds / _INTERVALS_WIDEN_FROM) ** _WIDENING
    return Look(rounds, significance, reserve, error, may_use_range=True)

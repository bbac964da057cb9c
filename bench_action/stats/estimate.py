"""What a comparison found, and the rule that turns it into an outcome."""

import math
from dataclasses import dataclass
from typing import Literal

Decision = Literal["regressed", "improved", "unchanged", "inconclusive"]

SUITE_ERROR_RATE = 0.01
"""The chance that timing fails a run of unchanged code. A suite's comparisons share it equally.

A comparison's part is its *significance*. The exact test is two-sided at that level, and only a
slowdown fails, so it uses half. The other half goes to the two rules below. Rounds that go on
until they decide divide it otherwise: see `looks`.
"""
SCATTER_SHARE = 1 / 4
"""Of a significance, for the one-sided test that needs few processes."""
MEAN_SHARE = 1 / 3
"""The mean gets both tests again at this share of the significance: (1/2 + 1/4) / 3 = 1/4."""

INTERVAL_ERROR_RATE = 0.05
DOUBLING = 1.0
"""The slowdown that is gross."""

_EPSILON = 1e-9  # a change exactly at the threshold does not exceed it, whatever rounding says


@dataclass(frozen=True)
class Estimate:
    decision: Decision
    change: float | None = None
    """head / base - 1."""
    interval: tuple[float, float] | None = None
    p_value: float | None = None
    """Two-sided, before the suite-wide correction."""
    settled: bool = True
    """False while more rounds could well change the decision."""
    tested: bool = True
    note: str | None = None
    surely_slower: bool = False
    """The exact test has not decided, yet it is above the threshold and beyond noise."""
    statistic: Literal["median", "mean"] = "median"

    @property
    def finds_regression(self) -> bool:
        return self.decision == "regressed" or self.surely_slower


def slowdown(change: float, higher_is_better: bool) -> float:
    """A change as a share of time: half the throughput is a slowdown of 1.0."""
    return 1 / max(1 + change, 1e-300) - 1 if higher_is_better else change


def exceeds(slowdown: float, threshold: float) -> bool:
    return slowdown > threshold + _EPSILON


def decide(
    change: float,
    interval: tuple[float, float] | None,
    direction: int,
    threshold: float,
    higher_is_better: bool,
) -> tuple[Decision, bool]:
    """The decision, and whether it is settled.

    `direction` is the sign of a significant difference in value, or 0; `threshold` is a fraction.
    """
    worse = slowdown(change, higher_is_better)
    direction = -direction if higher_is_better else direction
    ends = sorted(slowdown(end, higher_is_better) for end in interval or ())
    surely_over = bool(ends) and exceeds(ends[0], threshold)
    surely_under = bool(ends) and not exceeds(ends[1], threshold)
    gain = 1 / (1 + worse) - 1 if worse > -1 else math.inf
    if direction > 0 and exceeds(worse, threshold):
        return "regressed", surely_over
    if direction < 0 and gain > threshold:
        return "improved", True
    if not surely_under or (ends[1] < 0 and gain > threshold):
        return "inconclusive", False  # a likely improvement gets more rounds to confirm it
    return "inconclusive" if exceeds(gain, 2 * threshold) else "unchanged", True

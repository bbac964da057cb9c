"""Finds a call that is slow too rarely for a round's few samples to meet it.

Once, a changed callable goes on after its samples, for 1,000 calls or a second. Those calls are
never judged. If their mean stands out, later rounds are that long on both sides, and the test of
the mean decides.
"""

import math
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from bench_action.sources.turns import Pace

CALLS, SECONDS = 1000, 1.0
_MOST_S = 2.0
_SPARE = 1.1  # a later round may have had fewer calls before its samples
_STEP_S = 0.05  # of samples that are asked for at once
_LEAST_EXCESS = 0.2  # a busy machine's stalls move a second's mean by less
_CHANCES = 2  # a call that is slow at random misses some long rounds too

Sampler = Callable[[int], Sequence[float]]
"""Takes that many further samples, or none if its process has failed."""


@dataclass(frozen=True)
class LongRounds:
    samples: int = 0
    left: int = 0
    """How many more there will be, if none of them shows a slow call."""

    def applied(self, pace: Pace) -> Pace:
        """A lead-in could swallow the slow call."""
        if not self.left:
            return pace
        return replace(pace, samples=max(pace.samples, self.samples), lead_in=False)

    def after(self, runs: Sequence[Sequence[float]], threshold: float) -> "LongRounds":
        """A round with these samples. Either side's slow calls count, so the test stays exact."""
        if not self.left or len(runs) < 2:
            return self
        least, most = sorted(map(_skew, runs))
        return replace(self, left=_CHANCES if _exceeds(most, least, threshold) else self.left - 1)


def search(
    taken: Mapping[str, Sequence[float]],
    samplers: Mapping[str, Sampler],
    batch: int,
    threshold: float,
) -> LongRounds:
    """`taken` are the round's samples, by side. The base runs on only if the head stands out."""
    head = _extended(taken["head"], samplers["head"], CALLS // batch)
    if len(head) == len(taken["head"]) or not _exceeds(_skew(head), 1, threshold):
        return LongRounds()
    if taken.get("base"):
        base = _extended(taken["base"], samplers["base"], len(head))
        if not _exceeds(_skew(head), _skew(base), threshold):
            return LongRounds()
    return LongRounds(round(_SPARE * len(head)), _CHANCES)


def _extended(taken: Sequence[float], sampler: Sampler, most: int) -> list[float]:
    """The second is counted at the quickest pace so far, so that a busy machine gets as far."""
    samples, step, each_s = list(taken), 1, math.inf
    deadline = time.monotonic() + _MOST_S
    while len(samples) < most and (started := time.monotonic()) < deadline:
        if not (more := sampler(min(step, most - len(samples)))):
            break
        samples += more
        each_s = min(each_s, max(time.monotonic() - started, 1e-9) / len(more))  # with its reset
        if (len(samples) - len(taken)) * each_s >= SECONDS:
            break
        step = max(1, min(4 * step, int(_STEP_S / each_s)))
    return samples


def _skew(samples: Sequence[float]) -> float:
    """The mean over the median."""
    median = statistics.median(samples)
    return statistics.fmean(samples) / median if median > 0 else 1.0


def _exceeds(skew: float, other: float, threshold: float) -> bool:
    return skew > other * (1 + max(threshold, _LEAST_EXCESS))

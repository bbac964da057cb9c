"""How two sides share a device within one round: short blocks, in random order, never at once."""

import math
import random
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

Taker = TypeVar("Taker")

_SAMPLE_NS = 200_000  # a shorter run is batched, to rise above the clock's grain
_FIRST_NS = 15_000_000  # of samples a side, before their noise is known
_SLOW_NS = 200_000_000
MOST_S = 0.08  # of a side's turns in a full round, however noisy they are
MOST_SAMPLES = 150
_FEWEST_SAMPLES = 6
_FEWEST_RUNS = 12  # for the mean to see a rare slow one
_FULL_ROUND = 8  # benchmarks; any number of them share the time that these would get
_MOST_ALONE = 2  # times its usual time: beyond that, another process tells more
_PRECISION = 0.4  # of the threshold: the standard error that one round aims for
_OF_A_GAP = 0.25  # of the way from the threshold to a change far beyond it: as fine as matters
_REFILL_NS = 1_000_000  # a longer sample hardly notices what the other side left in the cache
_LONGEST_GROUP_NS = 100_000_000
_MOST_BLOCKS = 40
_STEADY_BLOCK = 10
_MOST_BATCH = {"device": 16, "wall": 100_000}


@dataclass(frozen=True)
class Pace:
    """The same for both sides, so that it cannot favour either."""

    batch: int
    samples: int
    lead_in: bool
    usual: int | None = None
    """The count that time always allows. Set where the count is left to us."""
    fewest: int = 1
    """The count for samples that hardly differ."""
    extra: int = 0
    """Runs that the head adds to each batch, to calibrate with."""
    is_steady: bool = False
    """On a GPU's clock, samples of one process hardly differ, and a change of turns is slow."""
    gap: float = math.inf
    """The least that the sides have differed by in any round, either way, as a logarithm."""

    @classmethod
    def of(
        cls, run_ns: float, samples: int | None, clock: str, cold: bool, on_gpu: bool = False
    ) -> "Pace":
        batch = 1 if cold else min(math.ceil(_SAMPLE_NS / max(run_ns, 1)), _MOST_BATCH[clock])
        sample_ns = max(run_ns, 1) * batch
        usual = max(5 if sample_ns < _SLOW_NS else 3, min(18, round(_FIRST_NS / sample_ns)))
        fewest, is_steady = usual, on_gpu and clock == "device"
        if clock == "device":
            fewest = min(usual, max(_FEWEST_SAMPLES, math.ceil(_FEWEST_RUNS / batch)))
        count = samples or (fewest if is_steady else usual)
        lead_in = not cold and sample_ns < _REFILL_NS
        return cls(batch, count, lead_in, None if samples else usual, fewest, is_steady=is_steady)

    @property
    def block(self) -> int:
        """Samples in one turn. The shorter the turns, the more of the noise the sides share.

        At least three where each turn spends one on its lead-in.
        """
        least = 3 if self.lead_in else 1
        if self.is_steady and self.lead_in:
            least = min(_STEADY_BLOCK, math.ceil(self.samples / 2))
        return max(math.ceil(self.samples / _MOST_BLOCKS), least)

    def refined(
        self, runs: Sequence[Sequence[float]], threshold: float, seconds: float, among: int = 1
    ) -> "Pace":
        """As many samples as a benchmark's noise calls for, beside its threshold, a fraction.

        A sample costs far less than a round. `runs` are both sides' latest, and took `seconds`.
        Sides that are far apart in every round need fewer. Which of them is the slower never
        counts, so the test stays exact. `among` is the number of benchmarks in the round: as the
        others are decided, the noisy ones get more.
        """
        if self.usual is None or not runs or min(map(min, runs)) <= 0:
            return self
        spread = statistics.fmean(map(_spread, runs))
        levels = [math.log(statistics.median(run)) for run in runs]
        gap = min(self.gap, max(levels) - min(levels))
        to_resolve = max(threshold, _OF_A_GAP * (gap - threshold), 1e-4)
        wanted = 2 * (spread / (_PRECISION * to_resolve)) ** 2
        most_s = MOST_S * min(_MOST_ALONE, _FULL_ROUND / among)
        affordable = max(self.usual, most_s * sum(map(len, runs)) / max(seconds, 1e-6))
        # Halfway from the last count, since one round's spread is itself noisy.
        count = (self.samples + min(wanted, affordable, MOST_SAMPLES)) / 2
        return replace(self, samples=max(self.fewest, round(count)), gap=gap)

    def with_extra_work(self, run_ns: float, least: float) -> "Pace":
        """One more run in ten; in fewer where that is under the share `least`, or runs are long."""
        group = max(1, int(min(1 / max(least, 0.1), _LONGEST_GROUP_NS / max(run_ns, 1))))
        groups = max(1, round(self.batch / group))
        samples = max(min(5, self.samples), self.samples * self.batch // (group * groups))
        pace = replace(self, samples=samples, usual=self.usual and samples, fewest=samples)
        return replace(pace, batch=group * groups, extra=groups)

    def runs(self, side: str) -> int:
        return self.batch + self.extra * (side == "head")


def turns(sides: Sequence[Taker], pace: Pace, rng: random.Random) -> Iterator[tuple[Taker, int]]:
    """Who samples next, and how many. Each order is followed by its mirror, which cancels drift."""
    order = list(sides)
    for number, start in enumerate(range(0, pace.samples, pace.block)):
        if number % 2:
            order.reverse()
        else:
            rng.shuffle(order)
        yield from ((side, min(pace.block, pace.samples - start)) for side in order)


def _spread(run: Sequence[float]) -> float:
    """Like a standard deviation over the mean, but deaf to outliers."""
    middle = statistics.median(run)
    return 1.5 * statistics.median(abs(sample - middle) for sample in run) / middle

"""How two sides share a device within one round: short blocks, in random order, never at once."""

import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

Player = TypeVar("Player")

_SAMPLE_NS = 200_000  # a shorter run is batched, to rise above the clock's grain
_ROUND_NS = 40_000_000  # of samples a side, where the count is left to us
_BLOCK_NS = 1_000_000
_REFILL_NS = 5_000_000  # a longer sample hardly notices what the other side left in the cache
_LONGEST_GROUP_NS = 100_000_000
_MOST_BLOCKS = 15
_MOST_BATCH = {"device": 16, "wall": 100_000}


@dataclass(frozen=True)
class Pace:
    """The same for both sides and for every round, so that it cannot favour either."""

    batch: int
    samples: int
    block: int
    lead_in: bool
    extra: int = 0
    """Runs that the head adds to each batch, to calibrate with."""

    @classmethod
    def of(cls, run_ns: float, samples: int | None, clock: str, cold: bool) -> "Pace":
        batch = 1 if cold else min(math.ceil(_SAMPLE_NS / max(run_ns, 1)), _MOST_BATCH[clock])
        sample_ns = max(run_ns, 1) * batch
        fewest = 5 if sample_ns < 5 * _ROUND_NS else 3
        count = samples or max(fewest, min(30, round(_ROUND_NS / sample_ns)))
        block = max(math.ceil(count / _MOST_BLOCKS), min(3, round(_BLOCK_NS / sample_ns)))
        return cls(batch, count, block, lead_in=not cold and sample_ns < _REFILL_NS)

    def with_extra_work(self, run_ns: float, least: float) -> "Pace":
        """One more run in ten; in fewer where that is under the share `least`, or runs are long."""
        group = max(1, int(min(1 / max(least, 0.1), _LONGEST_GROUP_NS / max(run_ns, 1))))
        groups = max(1, round(self.batch / group))
        samples = max(min(5, self.samples), self.samples * self.batch // (group * groups))
        return replace(self, batch=group * groups, samples=samples, extra=groups)

    def runs(self, side: str) -> int:
        return self.batch + self.extra * (side == "head")


def turns(
    players: Sequence[Player], pace: Pace, rng: random.Random
) -> Iterator[tuple[Player, int]]:
    """Who samples next, and how many. Each order is followed by its mirror, which cancels drift."""
    order = list(players)
    for number, start in enumerate(range(0, pace.samples, pace.block)):
        if number % 2:
            order.reverse()
        else:
            rng.shuffle(order)
        yield from ((player, min(pace.block, pace.samples - start)) for player in order)

"""Both sides' times in each call chain, turn by turn, and the sums to take over them."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from bench_action.results.model import Function
from bench_action.stats.exact import Floats

Key = TypeVar("Key", bound=Hashable)
Chain = tuple[Function, ...]
"""The project's functions in a stack, and the first of anything else that the last one called."""
Turn = dict[Chain, float]
"""Nanoseconds in one run."""

_MARGIN = 4  # standard errors


@dataclass(frozen=True)
class Times:
    """Of one thing, in each turn."""

    base: Floats
    head: Floats

    @property
    def before(self) -> float:
        return float(np.median(self.base))

    @property
    def extra(self) -> float:
        return float(np.median(self.head - self.base))

    @property
    def has_grown(self) -> bool:
        """Beyond noise. The extremes are pulled in, since other work disturbs a turn at times."""
        ordered, count = np.sort(self.head - self.base), len(self.head)
        cut = count // 6
        kept = ordered.clip(ordered[cut], ordered[-1 - cut])
        return bool(kept.mean() > _MARGIN * kept.std(ddof=1) * count**0.5 / (count - 2 * cut))


@dataclass(frozen=True)
class Turns:
    base: Sequence[Turn]
    head: Sequence[Turn]

    @property
    def total(self) -> Times:
        return self.by(lambda chain: None)[None]

    def by(self, key: Callable[[Chain], Key]) -> dict[Key, Times]:
        """Any other key has no time."""
        found: dict[Key, Times] = defaultdict(lambda: Times(*np.zeros((2, len(self.head)))))
        for side in ("base", "head"):
            for index, turn in enumerate(getattr(self, side)):
                for chain, ns in turn.items():
                    getattr(found[key(chain)], side)[index] += ns
        return found

    def only(self, wanted: Callable[[Chain], bool]) -> "Turns":
        sides = (self.base, self.head)
        return Turns(*([{c: ns for c, ns in t.items() if wanted(c)} for t in s] for s in sides))

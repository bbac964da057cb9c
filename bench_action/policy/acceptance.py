"""Which benchmarks a narrowed acceptance covers, and how far."""

import math
import re
from collections.abc import Collection, Sequence

from bench_action.errors import did_you_mean
from bench_action.patterns import narrowest, without_metric
from bench_action.results.model import Frozen, Percent

_SIZED = re.compile(r"(?:(.*) )?up to ([^ ]* ?[%x×])", re.IGNORECASE)
_SIZE = re.compile(r"\+?(\d{1,3}(?:,\d{3}){1,3}|\d{1,12}(?:\.\d+)?) ?(.)")


class Allowance(Frozen):
    """One `--accept-only`, or one line of a pull request's description."""

    pattern: str
    up_to: Percent | None = None
    """The largest slowdown. With one, a policy change is not accepted."""

    @classmethod
    def parse(cls, text: str) -> "Allowance":
        """`parse_*`, `parse up to 30%` or `parse up to 2x`. Raises ValueError."""
        sized = _SIZED.fullmatch(text.strip())
        pattern = (sized[1] or "" if sized else text).strip()
        if len(pattern) > 2 and pattern[0] == pattern[-1] == "`":
            pattern = pattern[1:-1]
        if not pattern:
            raise ValueError("it names no benchmark")
        if not sized:
            return cls(pattern=pattern)
        if size := _SIZE.fullmatch(sized[2]):
            number = float(size[1].replace(",", ""))
            if (percent := number if size[2] == "%" else 100 * number - 100) >= 0:
                return cls(pattern=pattern, up_to=round(percent, 4))
        raise ValueError(f"'{sized[2]}' is no slowdown, such as 30% or 2x")

    def __str__(self) -> str:
        return self.pattern + ("" if self.up_to is None else f" up to {self.up_to:.15g}%")

    @property
    def limit(self) -> float:
        """As a fraction."""
        return math.inf if self.up_to is None else self.up_to / 100

    def named(self, ids: Collection[str]) -> set[str]:
        """A pattern that can be read in two ways accepts the fewer."""
        return narrowest(self.pattern, ids)


def limits(allowances: Sequence[Allowance], ids: Collection[str]) -> dict[str, float]:
    """The slowdown that is accepted of each id, with its further metrics.

    Of several, the one that names the fewest decides: `parse up to 10%` is an exception to `*`.
    """
    found: dict[str, float] = {}
    named = [(allowance.named(ids), allowance.limit) for allowance in allowances]
    for some, limit in sorted(named, key=lambda pair: (len(pair[0]), pair[1])):
        found = dict.fromkeys(some, limit) | found
    inherited = {id: found[own] for id in ids if found and (own := without_metric(id)) in found}
    return inherited | found


def unmatched(allowances: Sequence[Allowance], ids: Collection[str]) -> list[str]:
    """A sentence for each that names nothing."""
    return [
        f"`{allowance}` names no benchmark here, and accepts nothing."
        + (did_you_mean(allowance.pattern, ids) or " Write an id or a glob, or `ID up to 30%`.")
        for allowance in allowances
        if not allowance.named(ids)
    ]

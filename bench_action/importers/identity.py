"""Tells apart the cases of one run that share a name, which must not pass for repeats."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

_NUMBERED = re.compile(r"(?:^| )#\d++$")
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]++")


class Case(NamedTuple):
    name: str
    scope: str = ""
    detail: str = ""
    """Joins the scope only where that tells namesakes apart."""


def scopes(cases: Iterable[Case]) -> list[str]:
    """A scope for each, such that no two are alike. As a last resort it is their order: `#2`."""
    cases = list(cases)
    if len({case.name for case in cases}) == len(cases):  # a shortcut for speed
        return [case.scope for case in cases]
    details: dict[Hashable, set[str]] = defaultdict(set)
    for case in cases:
        details[case[:2]].add(case.detail)
    seen: Counter[Hashable] = Counter()
    found = []
    for name, scope, detail in cases:
        if len(details[name, scope]) > 1:
            scope = ", ".join(filter(None, (scope, detail)))
        seen[name, scope] += 1
        found.append(_numbered(scope, seen[name, scope]))
    return found


def scopes_across_runs(cases: Sequence[Case]) -> list[str]:
    """For output that does not mark where a run ends, and may hold several.

    A name that comes twice as often as the rarest is two cases.
    """
    counts = Counter(cases)
    runs = min(counts.values(), default=1)
    seen: Counter[Case] = Counter()
    found = []
    for case in cases:
        namesakes = 1 if counts[case] % runs else counts[case] // runs
        found.append(_numbered(case.scope, seen[case] % namesakes + 1))
        seen[case] += 1
    return found


def is_numbered(scope: str) -> bool:
    return "#" in scope and bool(_NUMBERED.search(scope))


def without_addresses(name: str) -> str:
    """Python shows an object with its address, which is another in each process."""
    return _ADDRESS.sub("", name)


def _numbered(scope: str, place: int) -> str:
    return scope if place == 1 else f"{scope} #{place}".lstrip()

"""Ids, and the patterns that name them."""

import re
from collections import defaultdict
from collections.abc import Iterable
from fnmatch import fnmatchcase

_WILDCARD = re.compile(r"[*?\[]")


def matches(id: str, pattern: str) -> bool:
    return id == pattern or fnmatchcase(id, pattern)


class Patterns:
    """Finds those that name an id without trying each: a config can have thousands."""

    def __init__(self, patterns: Iterable[str]) -> None:
        self._places = {pattern: place for place, pattern in enumerate(patterns)}
        self._by_start: dict[str, list[str]] = defaultdict(list)
        for pattern in self._places:
            if wildcard := _WILDCARD.search(pattern):
                self._by_start[pattern[: wildcard.start()]].append(pattern)
        self._lengths = set(map(len, self._by_start))

    def naming(self, id: str) -> list[str]:
        """In their own order, and the id itself last."""
        near = {p for length in self._lengths for p in self._by_start.get(id[:length], ())}
        found = sorted((p for p in near if fnmatchcase(id, p)), key=self._places.__getitem__)
        return found + [id] * (id in self._places)

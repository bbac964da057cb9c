"""Which options a build must be given for the conditions around a target to hold."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from bench_action.starter.native.model import FOR_BENCHMARKS

_OTHER_SYSTEMS = {"WIN32", "MSVC", "MINGW", "CYGWIN", "APPLE", "IOS", "ANDROID", "EMSCRIPTEN"}


class Condition(NamedTuple):
    words: tuple[str, ...]
    """As CMake spells it: names, `NOT`, `AND`, `OR`, and comparisons, which are taken to hold."""
    holds: bool = True
    """False in the `else` branch."""

    def negated(self) -> "Condition":
        return Condition(self.words, not self.holds)

    @property
    def terms(self) -> list[tuple[str, bool]]:
        """Each name that stands alone, with the value that is wanted of it."""
        found = []
        for term in re.split(r" (?:AND|OR) ", " ".join(w for w in self.words if w not in "()")):
            *before, name = term.split() or [""]
            if set(before) <= {"NOT"}:
                found.append((name, self.holds == (len(before) % 2 == 0)))
        return found

    @property
    def needs_one(self) -> bool:
        """Whether one term is enough."""
        return ("OR" if self.holds else "AND") in self.words

    @property
    def needs_a_library(self) -> bool:
        return any(on and re.search(r"(^|_)HAVE_|_FOUND$", name) for name, on in self.terms)

    @property
    def is_for_another_system(self) -> bool:
        others = [wanted and name in _OTHER_SYSTEMS for name, wanted in self.terms]
        return bool(others) and (all(others) if self.needs_one else any(others))


def settings(conditions: Iterable[Condition], defaults: Mapping[str, bool]) -> dict[str, bool]:
    """The options that must differ from their `defaults`."""
    chosen: dict[str, bool] = {}
    for condition in sorted(conditions, key=lambda condition: condition.needs_one):
        now = {**defaults, **chosen}
        # A switch for benchmarks is often tested without being declared.
        terms = [t for t in condition.terms if t[0] in now or is_benchmark_switch(t[0])]
        unmet = [(name, wanted) for name, wanted in terms if now.get(name, False) != wanted]
        if not condition.needs_one:
            chosen |= unmet
        elif len(unmet) == len(terms):
            chosen |= sorted(unmet, key=lambda term: not FOR_BENCHMARKS.search(term[0]))[:1]
    return chosen


def is_benchmark_switch(name: str) -> bool:
    return name.isupper() and bool(FOR_BENCHMARKS.search(name)) and not name.endswith("_FOUND")

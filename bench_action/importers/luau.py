"""What Luau's `bench/bench.py` prints."""

import re

from bench_action.importers import identity
from bench_action.importers.builder import Builder, Truncated
from bench_action.results.quantities import NUMBER, number, rounding

NAME = "Luau"

_RESULT = re.compile(rf"SUCCESS: (.{{1,2000}}?): *+({NUMBER})([mun]?s) \+/- *+\S++ on (.+)")
_FRAGMENT = re.compile(r"\d[mun]?s \+/-|\d% on ")
_FAILURE = re.compile(r"^ ?FAILED: ++'?(.{1,2000}?)'? on '?([^'\n]++)", re.MULTILINE)


def recognises(text: str) -> bool:
    return "SUCCESS: " in text and bool(_RESULT.search(text))


def read(text: str, builder: Builder) -> int:
    lines = text.split("\n")
    cases, figures = [], []
    for line in lines:
        if match := _RESULT.search(line):
            cases.append(identity.Case(match[1].strip(), match[4].strip()))
            figures.append(match.group(2, 3))
        elif _FRAGMENT.search(line):
            builder.unreadable(line.partition("SUCCESS: ")[2].rpartition(":")[0])
    scopes = identity.scopes_across_runs(cases)
    for case, scope, (value, unit) in zip(cases, scopes, figures, strict=True):
        builder.add(case.name, [[number(value)]], unit, scope=scope, resolution=rounding(value))
    for match in _FAILURE.finditer(text):
        builder.fail(match[1].strip(), "it failed", match[2].strip())
    if lines[-1].startswith("SUCCESS") and not _RESULT.match(lines[-1]):
        raise Truncated("its last line stops short")
    return text.rfind("SUCCESS: ")

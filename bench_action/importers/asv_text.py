"""What `asv run` prints. Its result files hold more: exact values, and parameters."""

import re

from bench_action.importers import asv
from bench_action.importers.builder import Builder
from bench_action.results.quantities import NUMBER, number

NAME = asv.NAME

_LINE = re.compile(
    r"\[ *+[\d.]++%\] (?:·· Benchmarking (\S++)|··· (\w*+\.[\w.]++)(?: ++"
    rf"(?:(failed|n/a|ok|\d++/\d++ failed)|({NUMBER})(?:±{NUMBER})?([a-zA-Zμµ]{{0,2}})) *+$)?)",
    re.MULTILINE,
)
_SCALES = {"k": 1e3, "M": 1e6, "G": 1e9, "T": 1e12}
_TIMES = {"m": "min", "h": "hr"}


def recognises(text: str) -> bool:
    return "%] ··" in text and bool(_LINE.search(text))


def read(text: str, builder: Builder) -> int:
    environment = ""
    for match in _LINE.finditer(text):
        started, name, state, value, suffix = match.groups()
        if started:
            environment = started
        elif state == "ok":
            builder.unreadable(
                name, "tables of parameters are not read; name asv's file", environment
            )
        elif state == "n/a":
            builder.skip(name, "asv skipped it", environment)
        elif state:
            builder.fail(name, "asv reports that it failed", environment)
        elif not value:
            builder.unreadable(name, scope=environment)
        else:
            kind = asv.unit_of(name)
            unit = kind if suffix in _SCALES else _TIMES.get(suffix, suffix) or kind
            runs = [[number(value) * _SCALES.get(suffix, 1)]]
            asv.add(name, runs, unit, builder, scope=environment)
    return text.rfind("%] ·")

"""Benchmark.js: the line that `String(event.target)` gives for each benchmark."""

import itertools
import re
from collections import defaultdict

from bench_action.importers import identity
from bench_action.importers.builder import Builder, Truncated, normalise
from bench_action.results.quantities import NUMBER, number

NAME = "Benchmark.js"

_RESULT = re.compile(
    rf" x ({NUMBER}) ops/sec (?:±|\+/?-|\S{{0,2}}?)({NUMBER})% \(\d++ runs? sampled\)"
)
# One that throws prints its name, a colon and the error's own properties, which are often none.
_THROWN = re.compile(r"(\S.{0,200}?): (?: *+|[\w$]++: .*?,[\w$]++: .*)")
_COLON = re.compile(r":(?= |$)")
_FRAGMENT = re.compile(r"ops/sec|runs? sampled\)")
_CUT = re.compile(rf" x {NUMBER}(?: o.{{0,40}})?$")
_UNIT = "ops/sec"


def recognises(text: str) -> bool:
    return "ops/sec" in text and bool(_RESULT.search(text))


def read(text: str, builder: Builder) -> int:
    lines = text.split("\n")
    cases, figures = [], []
    for line in lines:
        match = _RESULT.search(line)
        if match and (name := line[: match.start()].strip()):
            cases.append(identity.Case(name))
            figures.append(match.groups())
            continue
        # What it throws may be any text, and then the line looks like a log's.
        for colon in itertools.islice(_COLON.finditer(line, 0, 200), 3):
            message = f"it threw: {line[colon.end() :].strip()[:400] or 'an exception'}"
            builder.possible_errors[normalise(line[: colon.start()])] = message
        if thrown := _THROWN.fullmatch(line):
            builder.unreadable(
                thrown[1], "it has no result, perhaps after an exception", unit=_UNIT
            )
        elif _FRAGMENT.search(line) and (" x " in line or "sampled)" in line):
            builder.unreadable(line.rpartition(" x ")[0], unit=_UNIT)
    runs: dict[tuple[str, str], list[tuple[str, ...]]] = defaultdict(list)
    for case, scope, figure in zip(cases, identity.scopes_across_runs(cases), figures, strict=True):
        runs[case.name, scope].append(figure)
    for (name, scope), printed in runs.items():
        rate, margin = map(number, printed[0])
        ends = (rate * (1 - margin / 100), rate * (1 + margin / 100))
        rates = [[number(rate)] for rate, _ in printed]
        builder.add(name, rates, _UNIT, scope=scope, bounds=ends if len(rates) == 1 else None)
    if _CUT.search(lines[-1]) and not _RESULT.search(lines[-1]):
        raise Truncated("its last line stops short")
    return text.rfind("sampled)")

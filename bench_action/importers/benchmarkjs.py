"""Benchmark.js: the line that `String(event.target)` gives for each benchmark."""

import re

from bench_action.importers.sheet import Sheet, Truncated
from bench_action.results.quantities import NUMBER, number
from bench_action.units import some_of

NAME = "Benchmark.js"

_RESULT = re.compile(
    rf" x ({NUMBER}) ops/sec (?:±|\+/?-|\S{{0,2}}?)({NUMBER})% \(\d++ runs? sampled\)"
)
_THROWN = re.compile(r"(?<=sampled\)\n)(.{1,200}): +$", re.MULTILINE)
_CUT = re.compile(rf" x {NUMBER}(?: o.{{0,40}})?$")


def recognises(text: str) -> bool:
    return "ops/sec" in text and bool(_RESULT.search(text))


def read(text: str, sheet: Sheet) -> None:
    for match in _RESULT.finditer(text):
        name = text[max(0, match.start() - 2001) : match.start()].rpartition("\n")[2].strip()
        rate, margin = number(match[1]), number(match[2]) / 100
        sheet.add(name, [[rate]], "ops/sec", bounds=(rate * (1 - margin), rate * (1 + margin)))
    # All that one which throws prints is its name and a colon, too little to fail a gate on.
    if silent := _THROWN.findall(text):
        sheet.warnings.append(f"No result, perhaps after an exception: {some_of(silent)}.")
    last = text[text.rfind("\n") + 1 :]
    if _CUT.search(last) and not _RESULT.search(last):
        raise Truncated("its last line stops short")

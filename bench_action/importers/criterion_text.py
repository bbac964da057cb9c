"""What Criterion.rs prints. Its folder holds the samples as well."""

import re

from bench_action.importers.sheet import Sheet, Truncated
from bench_action.results.quantities import NUMBER, number, quantity

NAME = "Criterion"

_FIGURE = rf"({NUMBER}) ([^\s\]]++)"
# A change is in percent, with no space before the sign, so it never matches.
_ESTIMATE = re.compile(rf"(time|thrpt): ++\[{_FIGURE} {_FIGURE} {_FIGURE}\]")
_CUT = re.compile(r"^Benchmarking |time: ++\[[^\]]{0,200}$")


def recognises(text: str) -> bool:
    return "time: " in text and bool(_ESTIMATE.search(text))


def read(text: str, sheet: Sheet) -> None:
    name = ""
    for match in _ESTIMATE.finditer(text):
        kind, *words = match.groups()
        pairs = [
            (number(value), quantity(unit)) for value, unit in zip(*[iter(words)] * 2, strict=True)
        ]
        low, middle, high = (value * unit.factor for value, unit in pairs)
        if kind == "time":
            # A long name stands on the line before.
            name = text[max(0, match.start() - 500) : match.start()].rstrip().rpartition("\n")[2]
        metric = "" if kind == "time" else "throughput"
        sheet.add(
            name.strip(), [[middle]], pairs[1][1].dimension, metric=metric, bounds=(low, high)
        )
    if "error: bench failed" in text:
        sheet.fail("cargo bench", "it ended with `error: bench failed`")
    elif _CUT.search(text.rstrip().rpartition("\n")[2]):
        raise Truncated("its last benchmark has no result")

"""What `asv run` prints. Its result files hold more: exact values, and parameters."""

import re

from bench_action.importers import asv
from bench_action.importers.sheet import Sheet
from bench_action.results.quantities import NUMBER, number
from bench_action.units import some_of

NAME = asv.NAME

_LINE = re.compile(
    r"^\[ *+[\d.]++%\] (?:·· Benchmarking (\S++)|··· ([\w.]++) ++"
    rf"(?:(failed|n/a|ok|\d++/\d++ failed)|({NUMBER})(?:±{NUMBER})?(\S{{0,2}}))) *+$",
    re.MULTILINE,
)
_SCALES = {"k": 1e3, "M": 1e6, "G": 1e9, "T": 1e12}
_TIMES = {"m": "min", "h": "hr"}


def recognises(text: str) -> bool:
    return "%] ··" in text and bool(_LINE.search(text))


def read(text: str, sheet: Sheet) -> None:
    environment = ""
    tables = []
    for match in _LINE.finditer(text):
        started, name, state, value, suffix = match.groups()
        if started:
            environment = started
        elif state == "ok":
            tables.append(name)
        elif state == "n/a":
            sheet.skip(name, "asv skipped it", environment)
        elif state:
            sheet.fail(name, "asv reports that it failed", environment)
        else:
            kind = asv.unit_of(name)
            unit = kind if suffix in _SCALES else _TIMES.get(suffix, suffix) or kind
            sheet.add(name, [[number(value) * _SCALES.get(suffix, 1)]], unit, scope=environment)
    if tables:
        sheet.warnings.append(
            f"asv's tables of parameters are not read ({some_of(tables)}): name its result file."
        )

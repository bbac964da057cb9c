"""What Luau's `bench/bench.py` prints."""

import re

from bench_action.importers.sheet import Sheet, Truncated
from bench_action.results.quantities import NUMBER, number

NAME = "Luau"

_RESULT = re.compile(
    rf"^SUCCESS: (.{{1,2000}}?): *+({NUMBER})([mun]?s) \+/- *+\S++ on (.+)", re.MULTILINE
)
_FAILURE = re.compile(r"^ ?FAILED: '?(.{1,2000}?)'? on '?([^'\n]++)", re.MULTILINE)


def recognises(text: str) -> bool:
    return "SUCCESS: " in text and bool(_RESULT.search(text))


def read(text: str, sheet: Sheet) -> None:
    for match in _RESULT.finditer(text):
        name, value, unit, driver = match.groups()
        sheet.add(name.strip(), [[number(value)]], unit, scope=driver.strip())
    for match in _FAILURE.finditer(text):
        sheet.fail(match[1].strip(), "it failed", match[2].strip())
    last = text[text.rfind("\n") + 1 :]
    if last.startswith("SUCCESS") and not _RESULT.match(last):
        raise Truncated("its last line stops short")

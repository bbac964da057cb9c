"""Catch2's console output, versions 2 and 3."""

import itertools
import re

from bench_action.importers.sheet import Sheet, Truncated
from bench_action.results.quantities import NUMBER, number, quantity

NAME = "Catch2"

_HEADER = re.compile(r"^benchmark name ++samples ++iterations", re.MULTILINE)
_TIME = rf"({NUMBER}) ([num]?s|m)"
_CASE = re.compile(
    r"^-{60,}+ *+\n(?!-)((?: *+\S.*+\n){1,20}?)-{60,}+ *+\n.*\n(?:.++\n)??\.{60,}+ *+$",
    re.MULTILINE,
)
# Three lines: counts, the mean with its interval, the deviation. A long name wraps, up or down.
_RESULT = re.compile(
    rf"^(\S.{{0,200}}?)(?<! ) ++\d++ ++\d++ ++{NUMBER} (?:[num]?s|m) *+\n"
    rf"(.{{0,200}}?)(?<! ) ++{_TIME} ++{_TIME} ++{_TIME} *+\n"
    rf"(.{{0,200}}?)(?<! )(?: ++{NUMBER} (?:[num]?s|m)){{3}} *+$",
    re.MULTILINE,
)
_FAILURE = re.compile(r": FAILED:|Benchmark failed \(")
_SUMMARY = re.compile(r"^={60,}+ *+\n(?:All tests passed|test cases:)", re.MULTILINE)


def recognises(text: str) -> bool:
    return "benchmark name" in text and bool(_HEADER.search(text))


def read(text: str, sheet: Sheet) -> None:
    if not _SUMMARY.search(text):
        raise Truncated("Catch2 never printed its closing summary")
    parts = ["", *_CASE.split(text)]
    for title, body in zip(parts[::2], parts[1::2], strict=True):
        case = " ".join(title.split())
        for match in _RESULT.finditer(body):
            start, more, *words, end = match.groups()
            mean, low, high = (
                number(value) * quantity("min" if unit == "m" else unit).factor
                for value, unit in zip(words[::2], words[1::2], strict=True)
            )
            pieces = (*_wrapped_above(body, match), start, more.strip(), end.strip())
            name = " ".join(filter(None, pieces))
            sheet.add(name, [[mean]], "ns", scope=case, bounds=(low, high))
        if _FAILURE.search(body):
            sheet.fail(case or "Catch2", "an assertion or a benchmark in this test case failed")


def _wrapped_above(body: str, result: re.Match[str]) -> list[str]:
    """Catch2 pads its lines, which tells them from what a test prints, unless that was trimmed."""
    is_padded = " \n" in result[0]
    above = body[max(0, result.start() - 2000) : result.start()].splitlines()
    pieces = itertools.takewhile(
        lambda line: line.strip("- ") and (line.endswith(" ") or not is_padded), reversed(above)
    )
    return [piece.strip() for piece in pieces][::-1]

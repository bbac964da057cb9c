"""Catch2's console output, versions 2 and 3."""

import itertools
import re
from dataclasses import dataclass, field

from bench_action.importers import identity
from bench_action.importers.builder import Builder, Truncated, check_count
from bench_action.results.quantities import NUMBER, number, quantity, rounding

NAME = "Catch2"

NAME_WIDTH = 35
"""A longer name is wrapped, unless the program was built for a wider console."""

_HEADER = re.compile(r"(benchmark name ++)samples ++iterations *+(mean)?")
_TIME = rf"({NUMBER}) ([num]?s|m)"
_CASE = re.compile(
    r"^-{60,}+ *+\n(?!-)((?: *+\S.*+\n){1,20}?)-{60,}+ *+\n.*\n(?:.++\n)??\.{60,}+ *+$",
    re.MULTILINE,
)
# Three lines: counts, the mean with its interval, the deviation. A long name wraps, up or down.
_COUNTS = re.compile(rf"(?<![^ ])\d++ ++\d++ ++{_TIME}")
_TIMES = re.compile(rf"(?<= ){_TIME} ++{_TIME} ++{_TIME}")
# It also wraps after these and before a bracket, and a space there is lost. These seldom have one.
_JOINS_AFTER, _JOINS_BEFORE = tuple("/\\.-=<([{"), tuple("<")
_MAY_BREAK = re.compile(r"[\s\[({<|\])}>.,:;*+=&/\\-]")
_FAILURE = re.compile(r": FAILED:|Benchmark failed \(")
_SUMMARY = re.compile(r"All tests passed \(|test cases: ++\d")


@dataclass
class _Result:
    pieces: list[str]
    times: list[tuple[str, ...]] = field(default_factory=list)
    """The mean's line and the deviation's, as values and units in turn."""


def recognises(text: str) -> bool:
    return "benchmark name" in text and bool(_HEADER.search(text))


def read(text: str, builder: Builder) -> int:
    *runs, unfinished = _SUMMARY.split(text)
    is_cut = not runs or recognises(unfinished)
    for run in [*runs, unfinished] if is_cut else runs:
        _read_run(run, builder)
    if is_cut:
        raise Truncated("Catch2 never printed its closing summary")
    return len(text)


def _read_run(text: str, builder: Builder) -> None:
    parts = ["", *_CASE.split(text)]
    found: list[tuple[identity.Case, _Result]] = []
    for title, body in zip(parts[::2], parts[1::2], strict=True):
        test = _unwrapped([line.strip() for line in title.split("\n") if line.strip()])
        found += [(identity.Case(_unwrapped(r.pieces), test), r) for r in _results(body)]
        check_count(len(found))
        if _FAILURE.search(body):
            builder.fail(test or "Catch2", "an assertion or a benchmark in this test case failed")
    scopes = identity.scopes(case for case, _ in found)
    for (case, result), scope in zip(found, scopes, strict=True):
        # With one line of times, nothing says whether it is the mean's.
        if len(result.times) != 2 or not case.name:
            builder.unreadable(case.name, scope=scope)
            continue
        values, units = result.times[0][::2], result.times[0][1::2]
        factors = [quantity("min" if unit == "m" else unit).factor for unit in units]
        mean, *ends = (number(value) * by for value, by in zip(values, factors, strict=True))
        # It drops trailing zeros, so only whole nanoseconds, as version 2 prints, are rounded.
        resolution = rounding(values[0]) if units[0] == "ns" and "." not in values[0] else None
        bounds = (ends[0], ends[1]) if ends else None
        builder.add(case.name, [[mean]], "ns", scope=scope, bounds=bounds, resolution=resolution)


def _results(body: str) -> list[_Result]:
    """Those of one test case. What a benchmark prints follows its name, and its counts."""
    header = _HEADER.search(body)
    width = len(header[1]) if header else NAME_WIDTH + 2
    is_padded = " \n" in body
    results: list[_Result] = []
    above: list[str] = []
    for line in body.split("\n"):
        if (times := _TIMES.search(line)) and results and len(results[-1].times) < 2:
            results[-1].times.append(times.groups())
            results[-1].pieces += filter(None, [line[: times.start()].strip()])
        elif times:
            results.append(_Result([]))
        elif (counts := _COUNTS.search(line)) and "Benchmark failed (" not in line:
            start = line[: counts.start()]
            last = _piece(start, width) or start.strip()
            pieces = _wrapped(above, width, is_padded, is_whole=bool(last))
            results.append(_Result([*pieces, last] if last else pieces))
            if header and header[2]:  # --benchmark-no-analysis gives the mean alone
                results[-1].times += [counts.groups()] * 2
        elif line.strip("- ") and not _HEADER.search(line) and "Benchmark failed (" not in line:
            above.append(line)
            continue
        if line.strip() or not is_padded:
            above = []
    return results


def _unwrapped(pieces: list[str]) -> str:
    name = "".join(pieces[:1])
    for above, below in itertools.pairwise(pieces):
        is_one_word = len(above) >= NAME_WIDTH and not _MAY_BREAK.search(above[:-1])
        is_joined = above.endswith((*_JOINS_AFTER, "::")) and above[-2:-1] != " "
        if is_one_word and above.endswith("-"):  # Catch2's own hyphen
            name = name[:-1] + below
        else:
            name += below if is_joined or below.startswith(_JOINS_BEFORE) else f" {below}"
    return name


def _piece(line: str, width: int) -> str:
    """What stands in the column of names, where Catch2's padding shows that it is one."""
    is_name = line[:1].strip() and line[width - 2 : width] == "  "
    return line[:width].strip() if is_name else ""


def _wrapped(above: list[str], width: int, is_padded: bool, is_whole: bool) -> list[str]:
    """The start of a name. Padding tells it from what a test prints, unless that was trimmed."""
    if is_padded or not is_whole:
        return [piece for line in above if (piece := _piece(line, width))]
    return list(itertools.takewhile(lambda line: len(line) < width, reversed(above)))[::-1]

"""`torch.utils.benchmark`: the tables of `Compare`, and a printed `Measurement`."""

import re
from collections import defaultdict
from typing import NamedTuple

from bench_action.importers import identity
from bench_action.importers.builder import Builder, Truncated, check_count
from bench_action.results.quantities import NUMBER, number, rounding

NAME = "torch.utils.benchmark"

_TITLE = re.compile(
    r"\[-*+ (.{0,2000}?) -*+\] *+$(?=\n(?:.*+\n){0,9}?\d++ threads: -)", re.MULTILINE
)
_THREADS = re.compile(r"(\d++) threads: -")
_UNIT = re.compile(r"Times are in \w++ \(([num]?s)\)")
_CELL = re.compile(rf" *+({NUMBER})(?: ++\(! \d++%\))? *+")
_ENVIRONMENT = re.compile(r"  \((.*?)\) ")

_OBJECT = re.compile(r"<torch\.utils\.benchmark\.utils\.common\.Measurement object at 0x\w++>")
_MEDIAN = re.compile(rf"^  (?:Median: )?({NUMBER}) ([num]?s) *+$", re.MULTILINE)
_COUNTS = re.compile(r"\d measurements?, \d++ runs.{0,20}, (\d++) thread")


class _Layout(NamedTuple):
    rows: tuple[tuple[str, str, str], ...]
    """Each one's threads, environment and title."""
    columns: tuple[str, ...]


def recognises(text: str) -> bool:
    return "Measurement object at" in text or (" threads: -" in text and bool(_TITLE.search(text)))


def read(text: str, builder: Builder) -> int:
    _read_measurements(_OBJECT.split(text)[1:], builder)
    parts = _TITLE.split(text)
    # Further runs have the same rows and columns, so they are named once and read by the cell.
    alike: dict[tuple[str, str, _Layout], list[list[str]]] = defaultdict(list)
    for label, table in zip(parts[1::2], parts[2::2], strict=True):
        if unit := _UNIT.search(table):
            layout, cells = _table(label, table[: unit.start()], builder)
            alike[label, unit[1], layout].append(cells)
        else:
            builder.unreadable(label, "its table does not say what its times are in")
    for (label, unit_name, layout), tables in alike.items():
        _add_tables(label, unit_name, layout, tables, builder)
    if len(parts) > 1 and not _UNIT.search(parts[-1]):
        raise Truncated("its last table has no `Times are in` line")
    return max(text.rfind("Times are in "), text.rfind(" thread"))


def _table(label: str, text: str, builder: Builder) -> tuple[_Layout, list[str]]:
    """Its layout, and its cells row by row."""
    columns: list[str] = []
    threads = environment = ""
    rows, cells = [], []
    for line in text.split("\n"):
        if "|" not in line:
            if heading := _THREADS.search(line):
                threads, environment = _threads(heading[1]), ""
        elif not threads:
            columns = [column.strip() for column in line.split("|")[1:]]
        elif not columns or line.count("|") < len(columns):
            builder.unreadable(label)
        else:
            title, *row = line.rsplit("|", len(columns))
            # It names an environment only on the first of its rows.
            if named := _ENVIRONMENT.match(title):
                environment, title = named[1], title[named.end() :]
            rows.append((threads, environment, title.strip()))
            cells += row
    check_count(len(cells))
    return _Layout(tuple(rows), tuple(columns)), cells


def _add_tables(
    label: str, unit: str, layout: _Layout, tables: list[list[str]], builder: Builder
) -> None:
    cases = [
        identity.Case("/".join(filter(None, (label, environment, title, column))), threads)
        for threads, environment, title in layout.rows
        for column in layout.columns
    ]
    scopes = identity.scopes(cases)
    for case, scope, cells in zip(cases, scopes, zip(*tables, strict=True), strict=True):
        found = [_CELL.fullmatch(cell) for cell in cells if cell.strip()]
        if not all(found):
            builder.unreadable(case.name, scope=scope)
        _add(case.name, scope, [match[1] for match in found if match], unit, builder)


def _read_measurements(printed: list[str], builder: Builder) -> None:
    cases, medians = [], []
    for text in printed:
        counts = _COUNTS.search(text)
        median = _MEDIAN.search(text, 0, counts.start()) if counts else None
        about = text[: median.start()] if median else text.lstrip("\n").partition("\n")[0]
        lines = about.partition("\nsetup:")[0].replace("stmt:", "", 1).split("\n")
        name = "/".join(filter(None, map(str.strip, lines)))
        cases.append(identity.Case(name[:500], _threads(counts[1]) if counts else ""))
        medians.append(median and (median[1], median[2]))
    for case, scope, time in zip(cases, identity.scopes_across_runs(cases), medians, strict=True):
        if case.name and time:
            _add(case.name, scope, [time[0]], time[1], builder)
        else:
            builder.unreadable(case.name, scope=scope)


def _add(name: str, scope: str, values: list[str], unit: str, builder: Builder) -> None:
    if name and values:
        # Whole numbers were trimmed to their significant figures, which says nothing of a clock.
        resolution = rounding(values[0]) if "." in values[0] else None
        builder.add(name, [[number(v)] for v in values], unit, scope=scope, resolution=resolution)


def _threads(count: str) -> str:
    return f"{count} thread{'' if count == '1' else 's'}"

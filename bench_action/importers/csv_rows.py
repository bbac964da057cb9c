"""CSV with a row for each sample: `name,value,unit`, and optionally `run` and `better`."""

import csv
import io
import itertools
import re
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from bench_action.importers.builder import Builder, Malformed, check_count, check_samples, normalise
from bench_action.importers.numerals import Numerals
from bench_action.results.quantities import Better, quantity
from bench_action.units import some_of

NAME = "CSV"

_COLUMNS = ("name", "value", "unit", "run", "better")
_SYNONYMS = {"benchmark": "name", "units": "unit", "process": "run", "round": "run"}
_DIRECTIONS: dict[str, Better | None] = {"lower": "lower", "higher": "higher", "": None}
_TITLE_ROWS = 50


class _Layout(NamedTuple):
    delimiter: str
    columns: list[str]
    skipped: int
    """The lines before the first row of data."""


def recognises(text: str) -> bool:
    return _layout(text) is not None


def read(text: str, builder: Builder) -> int:
    layout = _layout(text)
    assert layout is not None
    cells = _cells(text, layout, builder)
    if len(cells) > 1 and _is_total(next(reversed(cells)), next(iter(cells))):
        cells.popitem()
    numerals = Numerals(cells.values(), layout.delimiter)
    series: dict[tuple[str, str, str], dict[str, list[float | None]]] = {}
    for (name, unit, run, better), values in cells.items():
        try:
            samples = numerals.read(values)
        except ValueError as error:
            raise Malformed(f"{_line_of(error.args[1], text)}{error.args[0]}") from None
        dimension, factor, *_ = quantity(unit)
        if dimension == "ns" and unit != "ns":  # so that 900 ns and 1.1 us in one run stay one run
            unit, samples = "ns", [value and value * factor for value in samples]
        runs = series.setdefault((normalise(name), unit.strip(), better.strip().lower()), {})
        runs.setdefault(run.strip(), []).extend(samples)
    for (name, unit, better), runs in series.items():
        if better not in _DIRECTIONS:
            raise Malformed(f"`better` is '{better[:40]}' for '{name[:200]}', not lower or higher")
        in_order = [runs[run] for run in sorted(runs, key=lambda run: (len(run), run))]
        direction = _DIRECTIONS[better] or builder.better
        if not (direction or "unit" in layout.columns):  # times, as in the plain file
            direction = "lower"
            builder.warnings.append(
                "With no `unit` or `better` column, lower is taken to be better."
            )
        builder.add(name, in_order, unit, better=direction)
    return len(text)


def _is_total(last: tuple[str, ...], first: tuple[str, ...]) -> bool:
    """A spreadsheet's closing sum: unlike the other rows, it has no unit."""
    return last[0].strip().lower() in ("total", "sum") and bool(first[1]) and not last[1].strip()


def _layout(text: str) -> _Layout | None:
    lines = text[:100_000].split("\n")[:_TITLE_ROWS]
    for index, line in enumerate(lines):
        for delimiter in ",;\t|":
            columns = [_column(cell) for cell in line.split(delimiter)]
            if "name" in columns and "value" in columns:
                return _Layout(delimiter, columns, index + 1)
    for delimiter in ",;\t":  # with no header, only a known unit shows that it is meant for us
        match next(csv.reader([lines[0][:5000].replace("\0", "")], delimiter=delimiter), []):
            case [_, value, unit] if re.fullmatch(r"[-+\d.,eE ]+", value) and quantity(unit).better:
                return _Layout(delimiter, list(_COLUMNS[:3]), 0)
    return None


def _column(cell: str) -> str:
    word = cell.strip().strip('"').strip().lower()
    return _SYNONYMS.get(word, word)


def _cells(text: str, layout: _Layout, builder: Builder) -> dict[tuple[str, ...], list[str]]:
    """The values as text, by name, unit, run and direction."""
    columns = layout.columns
    for column in _COLUMNS:
        if columns.count(column) > 1:
            raise Malformed(f"two columns are both `{column}`")
    cells: dict[tuple[str, ...], list[str]] = defaultdict(list)
    blank: list[str] = []
    for first_line, rows in _batches(text, layout):
        table = _table(rows, columns) if set(map(len, rows)) == {len(columns)} else None
        if table is None or not _is_regular(*table[:2]):
            numbered = enumerate(rows, first_line)
            rows = [row for line, row in numbered if _complete_row(row, line, columns, blank)]
            table = _table(rows, columns)
        name, values, *others = table
        lists = map(cells.__getitem__, zip(name, *others, strict=True))
        deque(map(list.append, lists, values), maxlen=0)  # a loop takes twice as long
        check_count(len(cells) // 20)  # a benchmark has a key for each run
    if blank:
        builder.warnings.append(f"Rows with no value were left out: {some_of(blank)}.")
    return cells


def _table(rows: list[list[str]], columns: list[str]) -> list[Sequence[str]]:
    """The cells of each of `_COLUMNS`."""
    given = dict(zip(columns, zip(*rows, strict=False), strict=False))
    return [given.get(column) or [""] * len(rows) for column in _COLUMNS]


def _is_regular(names: Sequence[str], values: Sequence[str]) -> bool:
    """Whether no row needs a look of its own, which would take several times as long."""
    return all(names) and min(values) >= "0" and max(values) < ":"  # each begins with a digit


def _complete_row(row: list[str], line: int, columns: list[str], blank: list[str]) -> bool:
    """Fills a short row up. Returns whether it holds a sample, and notes one that lacks it."""
    needed = max(index for index, column in enumerate(columns, 1) if column in _COLUMNS[:3])
    if not "".join(row).strip() or [_column(cell) for cell in row] == columns:
        return False  # blank, or the header of a second file
    if len(row) < needed and row[0].startswith(("#", "```")):
        return False
    if len(row) < needed or "".join(row[len(columns) :]).strip():
        raise Malformed(
            f"line {line} has {len(row)} cells and the header has {len(columns)}; "
            "the file is truncated, or a cell with a comma lacks its quotes"
        )
    if not row[columns.index("name")].strip():
        raise Malformed(f"line {line} has no name")
    if not row[columns.index("value")].strip():
        blank.append(f"line {line}")
        return False
    row += [""] * (len(columns) - len(row))
    return True


def _batches(text: str, layout: _Layout) -> Iterator[tuple[int, list[list[str]]]]:
    """Some rows at a time, with the line at which they begin."""
    # Bytes, since a StringIO takes four times the memory.
    lines = io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8", newline="\n")
    body = itertools.islice(lines, layout.skipped, None)
    reader = csv.reader(body, delimiter=layout.delimiter, skipinitialspace=True, strict=True)
    try:
        while True:
            first_line = layout.skipped + reader.line_num + 1
            if not (rows := list(itertools.islice(reader, 1000))):
                return
            yield first_line, rows
            check_samples(reader.line_num)
    except csv.Error as error:
        raise Malformed(f"line {reader.line_num + layout.skipped} is not CSV ({error})") from None


def _line_of(value: str, text: str) -> str:
    found = value.strip() and re.search(rf'(?<=[,;\t|" ]){re.escape(value)}(?![^,;\t|"\n])', text)
    return f"in line {text.count(chr(10), 0, found.start()) + 1}, " if found else ""

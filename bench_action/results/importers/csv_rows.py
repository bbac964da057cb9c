"""CSV with a row for each sample: `name,value,unit`, and optionally `run` and `better`."""

import csv
import io
import operator
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from bench_action.results.importers.numerals import Numerals
from bench_action.results.importers.quantities import Better, quantity
from bench_action.results.importers.sheet import Malformed, Sheet, check_count, tidy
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


def read(text: str, sheet: Sheet) -> None:
    layout = _layout(text)
    assert layout is not None
    cells = _cells(text, layout, sheet)
    if len(cells) > 1 and _is_total(next(reversed(cells)), next(iter(cells))):
        cells.popitem()
    numerals = Numerals((v for values in cells.values() for v in values), layout.delimiter)
    series: dict[tuple[str, str, str], dict[str, list[float | None]]] = {}
    for (name, unit, run, better), values in cells.items():
        try:
            samples = numerals.read(values)
        except ValueError as error:
            raise Malformed(f"{_line_of(error.args[1], text)}{error.args[0]}") from None
        dimension, factor, _ = quantity(unit)
        if dimension == "ns":  # so that 900 ns and 1.1 us in one run stay one run
            unit, samples = "ns", [value and value * factor for value in samples]
        runs = series.setdefault((tidy(name), unit.strip(), better.strip().lower()), {})
        runs.setdefault(run.strip(), []).extend(samples)
    for (name, unit, better), runs in series.items():
        if better not in _DIRECTIONS:
            raise Malformed(f"`better` is '{better[:40]}' for '{name[:200]}', not lower or higher")
        in_order = [runs[run] for run in sorted(runs, key=lambda run: (len(run), run))]
        sheet.add(name, in_order, unit, better=_DIRECTIONS[better] or sheet.better)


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


def _cells(text: str, layout: _Layout, sheet: Sheet) -> dict[tuple[str, ...], list[str]]:
    """The values as text, by name, unit, run and direction."""
    columns, width = layout.columns, len(layout.columns)
    for column in _COLUMNS:
        if columns.count(column) > 1:
            raise Malformed(f"two columns are both `{column}`")
    # A column that is absent reads the empty cell that each row is given.
    name, value, *others = (columns.index(c) if c in columns else -1 for c in _COLUMNS)
    key_of = operator.itemgetter(name, *others)
    needed = max(name, value, others[0]) + 1
    cells: dict[tuple[str, ...], list[str]] = defaultdict(list)
    blank = []
    for line, row in _rows(text, layout):
        if len(row) != width or not row[name] or not row[value][:1].isdigit():
            if not "".join(row).strip() or [_column(cell) for cell in row] == columns:
                continue  # a blank row, or the header of a second file
            if row[0].startswith(("#", "```")) and len(row) < needed:
                continue
            if len(row) < needed or "".join(row[width:]).strip():
                raise Malformed(
                    f"line {line} has {len(row)} cells and the header has {width}; "
                    "the file is truncated, or a cell with a comma lacks its quotes"
                )
            if not row[name].strip():
                raise Malformed(f"line {line} has no name")
            if not row[value].strip():
                blank.append(f"line {line}")
                cells.setdefault(key_of([*row, *[""] * width]), [])
                continue
            row += [""] * (width - len(row))
        row.append("")
        cells[key_of(row)].append(row[value])
        if not line % 100_000:
            check_count(len(cells) // 20)  # a benchmark has a key for each run
    if blank:
        sheet.warnings.append(f"Rows with no value were left out: {some_of(blank)}.")
    return cells


def _rows(text: str, layout: _Layout) -> Iterator[tuple[int, list[str]]]:
    body = text.split("\n", layout.skipped)[layout.skipped :]
    # Bytes, since a StringIO takes four times the memory.
    lines = io.TextIOWrapper(io.BytesIO("".join(body).encode()), "utf-8", newline="")
    reader = csv.reader(lines, delimiter=layout.delimiter, skipinitialspace=True, strict=True)
    try:
        for row in reader:
            yield reader.line_num + layout.skipped, row
    except csv.Error as error:
        raise Malformed(f"line {reader.line_num + layout.skipped} is not CSV ({error})") from None


def _line_of(value: str, text: str) -> str:
    found = value.strip() and re.search(rf'(?<=[,;\t|" ]){re.escape(value)}(?![^,;\t|"\n])', text)
    return f"in line {text.count(chr(10), 0, found.start()) + 1}, " if found else ""

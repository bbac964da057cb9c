"""A tool's own CSV, found by its header among log lines. A spreadsheet may have saved it again."""

import csv
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from bench_action.importers.builder import Malformed, Truncated, check_count
from bench_action.importers.numerals import Numerals

_DELIMITERS = ",;\t|"
_FIGURES = re.compile(r"(?:[,;\t|] ?\"?\d[\d.]*+\"?){2}")


class Row(NamedTuple):
    text: dict[str, str]
    numbers: dict[str, float | None]


class Table(NamedTuple):
    """One process's results: each prints the header."""

    rows: list[Row]
    damaged: list[str]
    """The first cell of each line that has figures, and not the cells of a row."""


class Layout(NamedTuple):
    text: Sequence[str]
    """The first is a benchmark's name."""
    numbers: Sequence[str]

    def is_in(self, text: str) -> bool:
        if self.numbers[0] not in text.lower():
            return False
        return any(map(self._header, text.split("\n")))

    def tables(self, text: str) -> Iterator[Table]:
        lines = text.split("\n")
        headers = {at: found for at, line in enumerate(lines) if (found := self._header(line))}
        for start, end in zip(headers, [*list(headers)[1:], len(lines)], strict=True):
            table = self._table(*headers[start], lines[start + 1 : end])
            if end == len(lines) and table.damaged and lines[-1].startswith(table.damaged[-1]):
                raise Truncated("its last row stops short")
            yield table

    def _header(self, line: str) -> tuple[list[str], str] | None:
        if self.numbers[0] in line.lower():
            for delimiter in _DELIMITERS:
                names = [cell.lower() for cell in _cells(line, delimiter)]
                if {*self.text, *self.numbers} <= set(names):
                    return names, delimiter
        return None

    def _table(self, names: list[str], delimiter: str, lines: list[str]) -> Table:
        rows, damaged = [], []
        for line in lines:
            cells = _cells(line, delimiter)
            # A tool may write too few empty cells for a benchmark that has no figures.
            is_short = len(cells) < len(names) and cells[-2:] == ["", ""]
            row = dict(zip(names, cells + [""] * (len(names) - len(cells)), strict=False))
            start = row[names[0]]
            if start == "Total" and not all(row[name] for name in self.text):  # a spreadsheet's
                continue
            is_split = names[0] in self.text and (line.startswith(delimiter) or start.endswith('"'))
            if (is_short or len(cells) == len(names)) and row[self.text[0]] and not is_split:
                rows.append(row)
                check_count(len(rows))
            elif _FIGURES.search(line):
                damaged.append(cells[0] if cells else "")
        columns = [[row[name] or "nan" for row in rows] for name in self.numbers]
        with_commas = [cell for row in rows for cell in row.values() if "," in cell]
        numerals = Numerals([with_commas, *columns], delimiter)
        try:
            figures = zip(*map(numerals.read, columns), strict=True)
        except ValueError as error:
            raise Malformed(error.args[0]) from None
        numbers = (dict(zip(self.numbers, values, strict=True)) for values in figures)
        return Table(list(map(Row, rows, numbers)), damaged)


def _cells(line: str, delimiter: str) -> list[str]:
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        return []
    return [cell.strip() for cell in cells]

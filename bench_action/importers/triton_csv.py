"""The CSV files that Triton's `perf_report` writes under `save_path`."""

import csv
import itertools
import re

from bench_action.importers import triton
from bench_action.importers.numerals import Numerals
from bench_action.importers.sheet import Malformed, Sheet, check_count

NAME = triton.NAME

_NUMERAL = re.compile(r"[-+]?\d[\d.,' \u202f]*+(?:[eE][-+]?\d++)?")
_ROUND = re.compile(r"(?:run|round)?[-_ ]?\d++")
_TITLE_ROWS = 50


def recognises(text: str) -> bool:
    return _header(text) is not None


def read(text: str, sheet: Sheet) -> int:
    found = _header(text)
    assert found is not None
    skipped, delimiter = found
    lines = text.split("\n")[skipped:]
    check_count(len(lines) // 20)
    header = _cells(lines[0], delimiter)
    tables: list[list[list[str]]] = []
    for number, line in enumerate(lines, skipped + 1):
        row = _cells(line, delimiter)
        if row == header:  # again at each further run
            tables.append([])
        elif len(row) == len(header) and any(row):
            tables[-1].append(row)
        elif any(row) and not line.startswith(("#", "```")):
            raise Malformed(f"line {number} has {len(row)} cells and the header has {len(header)}")
    # The file's name is the plot's. In a folder of rounds, it is the round's.
    plot = "" if _ROUND.fullmatch(sheet.member) else sheet.member
    for rows in tables:
        triton.add(header, _with_points(rows, delimiter), plot, sheet)
    return len(text)


def _header(text: str) -> tuple[int, str] | None:
    """The lines before it, and the delimiter. Sizes come first, and the last column is a line."""
    lines = text[:100_000].split("\n")[:_TITLE_ROWS]
    for index, (line, below) in enumerate(itertools.pairwise(lines)):
        for delimiter in (mark for mark in ",;\t" if mark in line):
            names, row = _cells(line, delimiter), _cells(below, delimiter)
            if len(names) != len(row) or not all(names) or any(map(_NUMERAL.fullmatch, names)):
                continue
            is_numeric = _NUMERAL.fullmatch(row[0]) and _NUMERAL.fullmatch(row[-1])
            if len(names) > 1 and (is_numeric or triton.has_label(names[-1])):
                return index, delimiter
    return None


def _cells(line: str, delimiter: str) -> list[str]:
    try:
        row = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        return [line]
    return [cell.strip() for cell in row]


def _with_points(rows: list[list[str]], delimiter: str) -> list[list[str]]:
    """A spreadsheet may have saved it again, with its own marks in the numbers."""
    numerals = list({cell: None for row in rows for cell in row if _NUMERAL.fullmatch(cell)})
    try:
        values = dict(zip(numerals, Numerals([numerals], delimiter).read(numerals), strict=True))
    except ValueError as error:
        raise Malformed(error.args[0]) from None
    return [[str(values.get(cell, cell)) for cell in row] for row in rows]

"""The CSV files that Triton's `perf_report` writes under `save_path`."""

import csv
import itertools
import re
from collections.abc import Iterator

from bench_action.importers import triton
from bench_action.importers.builder import Builder, Malformed, check_samples
from bench_action.importers.numerals import Numerals

NAME = triton.NAME

_NUMERAL = re.compile(r"[-+]?\d[\d.,' \u202f]*+(?:[eE][-+]?\d++)?")
_ROUND = re.compile(r"(?:run|round)?[-_ ]?\d++")
_TITLE_ROWS = 50


def recognises(text: str) -> bool:
    return _header(text) is not None


def read(text: str, builder: Builder) -> int:
    found = _header(text)
    assert found is not None
    skipped, delimiter = found
    rows = _rows(text.split("\n")[skipped:], delimiter)
    whole = next(rows)
    # A spreadsheet may add an index, or an empty column, and its own marks in the numbers.
    kept = [at for at, name in enumerate(whole) if name.strip()]
    tables: list[list[list[str]]] = [[]]
    for number, row in enumerate(rows, skipped + 2):
        if row == whole:  # again at each further run
            tables.append([])
        elif len(row) == len(whole) and any(row):
            tables[-1].append([row[at].strip() for at in kept])
        elif "".join(row).strip() and not row[0].startswith(("#", "```")):
            raise Malformed(f"line {number} has {len(row)} cells and the header has {len(whole)}")
    if delimiter != "," or '"' in text:
        tables = _with_points(tables, delimiter)
    # The file's name is the plot's. In a folder of rounds, it is the round's.
    plot = "" if _ROUND.fullmatch(builder.file_stem) else builder.file_stem
    triton.add([whole[at].strip() for at in kept], tables, plot, builder)
    return len(text)


def _header(text: str) -> tuple[int, str] | None:
    """The lines before it, and the delimiter. Sizes come first, and the last column is a line."""
    lines = text[:100_000].split("\n")[:_TITLE_ROWS]
    for index, (line, below) in enumerate(itertools.pairwise(lines)):
        for delimiter in (mark for mark in ",;\t" if mark in line):
            try:
                above, row = _rows([line, below], delimiter)
                named = [
                    (a.strip(), b.strip()) for a, b in zip(above, row, strict=True) if a.strip()
                ]
            except (Malformed, ValueError):
                continue
            if len(named) < 2 or any(_NUMERAL.fullmatch(name) for name, _ in named):
                continue
            is_numeric = _NUMERAL.fullmatch(named[0][1]) and _NUMERAL.fullmatch(named[-1][1])
            if is_numeric or triton.has_label(named[-1][0]):
                return index, delimiter
    return None


def _rows(lines: list[str], delimiter: str) -> Iterator[list[str]]:
    check_samples(len(lines))
    try:
        yield from csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    except csv.Error as error:
        raise Malformed(f"it is not CSV ({error})") from None


def _with_points(tables: list[list[list[str]]], delimiter: str) -> list[list[list[str]]]:
    cells = dict.fromkeys(cell for rows in tables for row in rows for cell in row)
    numerals = list(filter(_NUMERAL.fullmatch, cells))
    try:
        values = Numerals([numerals], delimiter).read(numerals)
    except ValueError as error:
        raise Malformed(error.args[0]) from None
    spelt = dict(zip(numerals, map(str, values), strict=True))
    return [[[spelt.get(cell, cell) for cell in row] for row in rows] for rows in tables]

"""The tables that Triton's `perf_report` prints with `print_data=True`."""

import itertools
import re
from collections import defaultdict
from collections.abc import Sequence

from bench_action.importers import identity
from bench_action.importers.builder import Builder, check_count
from bench_action.results.quantities import quantity

NAME = "Triton"

Rows = Sequence[Sequence[str]]

_NUMBER = re.compile(r"[-+]?(?:\d++\.?\d*+(?:e[-+]?\d++)?|inf|nan)", re.IGNORECASE)
_TABLE = re.compile(r"^( ++[^\s\d].*+)\n(?=(?:(?![ \d]).*+\n){0,5}+0 ++\S.*[\dNf] *+$)", re.M)
_INDEX = re.compile(r"\d{1,6}(?= )")
_ABSENT = ("", "nan", "none")  # what scripts return for a size that cannot run
_LABEL = re.compile(r" \(((?:[^()]|\([^()]*+\))*+)\)$")
_USUAL_LINES = re.compile(r"triton|(?:py)?torch|cublas|rocblas|cuda|ours|naive", re.IGNORECASE)
_GAINS = re.compile(r"speed|throughput|bandwidth", re.IGNORECASE)


def recognises(text: str) -> bool:
    return "\n0 " in text and any(_title(text, match.start()) for match in _TABLE.finditer(text))


def read(text: str, builder: Builder) -> int:
    starts = list(_TABLE.finditer(text))
    plots: dict[tuple[str, tuple[str, ...]], list[Rows]] = defaultdict(list)
    for start, end in zip(starts, [*(start.start() for start in starts[1:]), None], strict=True):
        if title := _title(text, start.start()):
            header, *rows = _cells(start[1].rstrip(), text[start.end() : end], title[:-1], builder)
            if rows and len(header) > 1:
                plots[title[:-1], tuple(header)].append(rows)
    for (plot, columns), tables in plots.items():
        add(columns, tables, plot, builder)
    return starts[-1].end()


def add(header: Sequence[str], tables: Sequence[Rows], plot: str, builder: Builder) -> None:
    """A benchmark for each line of the plot at each of its sizes. Each table is a process."""
    lines = _lines(header, tables[0])
    sizes = len(header) - len(lines)
    # Further runs have the same sizes, so they are named once and read by the column.
    alike: dict[tuple[tuple[str, ...], ...], list[Rows]] = defaultdict(list)
    for rows in tables:
        alike[tuple(tuple(row[:sizes]) for row in rows)].append(rows)
    for places, same in alike.items():
        check_count(len(places) * len(lines))
        names = [" ".join(map("{}={}".format, header, map(_size, place))) for place in places]
        scopes = identity.scopes(identity.Case(name, plot) for name in names)
        for name, scope, repeats in zip(names, scopes, zip(*same, strict=True), strict=True):
            for at, (line, unit) in enumerate(lines, sizes):
                _add_cells(f"{line}/{name}", scope, [row[at] for row in repeats], unit, builder)


def has_label(name: str) -> bool:
    return bool(_LABEL.search(name))


def _add_cells(name: str, scope: str, cells: list[str], unit: str, builder: Builder) -> None:
    present = [cell for cell in cells if cell.lower() not in _ABSENT]
    runs = [[float(cell)] for cell in filter(_NUMBER.fullmatch, present)]
    if not present:
        builder.skip(name, "it has no value at this size", scope)
    elif len(runs) < len(cells):
        builder.unreadable(name, scope=scope, unit=unit)
    if runs:
        better = quantity(unit).better or ("higher" if _GAINS.search(unit) else builder.better)
        builder.add(name, runs, unit, scope=scope, better=better)


def _lines(header: Sequence[str], rows: Rows) -> list[tuple[str, str]]:
    """The name and unit of each column after the sizes.

    Newer versions add the `ylabel` to a line's name. Without it, sizes are whole numbers or text.
    """
    lines = [_labelled(name) for name in header]
    first = next((at for at in range(1, len(header)) if lines[at][0] != header[at]), None)
    if first is None or lines[-1][0] == header[-1]:
        is_measured = (_is_measured(header[at], rows, at) for at in range(1, len(header)))
        first = next(itertools.compress(itertools.count(1), is_measured), len(header) - 1)
    return lines[first:]


def _labelled(name: str) -> tuple[str, str]:
    label = _LABEL.search(name)
    unit = _unit(label[1]) if label else ""
    return (name[: label.start()], unit) if label and (unit or not label[1]) else (name, "")


def _title(text: str, table: int) -> str | None:
    """The plot's name and a colon. Log lines may follow it."""
    above = text[max(0, table - 2000) : table].split("\n")[-7:]
    return next((line.strip() for line in above[::-1] if line.rstrip().endswith(":")), None)


def _cells(header: str, body: str, plot: str, builder: Builder) -> list[list[str]]:
    """The header's, and then each row's. pandas numbers the rows, which tells them from a log."""
    lines: list[str] = []
    place = -1
    for line in body.split("\n"):
        index = _INDEX.match(line)
        if index and place < int(index[0]) <= place + 2:
            if int(index[0]) > place + 1:
                builder.unreadable("", scope=plot)
            place = int(index[0])
            lines.append(line.rstrip())
    # pandas aligns to the right, and may leave a single space between columns of text.
    aligned = [line for line in lines if len(line) == len(header)]
    if 2 * len(aligned) > len(lines):
        ends = [word.end() for word in re.finditer(r"\S++", header)]
        ends = [e for e in ends if all(x[e - 1] != " " and x[e : e + 1] in " " for x in aligned)]
        spans = list(zip([len(str(place)), *ends], ends, strict=False))
        names, *rows = ([x[a:b].strip() for a, b in spans] for x in (header, *aligned))
    elif not body.startswith("0"):  # the line above may be only the start of a header
        names, rows = [], []
    else:
        names = re.split(r" {2,}", header.strip())
        split = (re.split(r" {2,}", line.split(maxsplit=1)[-1]) for line in lines)
        rows = [row for row in split if len(row) == len(names)]
    if len(rows) < len(lines) or len(names) < 2 or "..." in names:
        builder.unreadable("", scope=plot)
    return [names, *rows]


def _unit(label: str) -> str:
    """In a `ylabel` such as `GB/s`, `Runtime (us)` or `time in ms`."""
    words: list[str] = re.findall(r"[^\s()\[\],]++", label)
    known = [word for word in words if quantity(word).better]
    sized = [word for word in known if not re.search("time|latency|throughput", word, re.I)]
    return (sized or known or [label if _GAINS.search(label) else ""])[-1]


def _is_measured(name: str, rows: Rows, column: int) -> bool:
    values = (float(row[column]) for row in rows if _NUMBER.fullmatch(row[column]))
    return bool(_USUAL_LINES.match(name)) or not all(map(float.is_integer, values))


def _size(cell: str) -> str:
    """pandas writes 1024 as 1024.0 or 1024.000000, by its neighbours."""
    return f"{float(cell):.15g}" if _NUMBER.fullmatch(cell) else cell

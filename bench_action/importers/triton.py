"""The tables that Triton's `perf_report` prints with `print_data=True`."""

import re
from collections.abc import Sequence

from bench_action.importers import identity
from bench_action.importers.sheet import Sheet, check_count
from bench_action.results.quantities import quantity

NAME = "Triton"

_NUMBER = re.compile(r"[-+]?(?:\d++\.?\d*+(?:e[-+]?\d++)?|inf|nan)", re.IGNORECASE)
_TABLE = re.compile(r"^( ++[^\s\d].*+)\n(?=(?:(?![ \d]).*+\n){0,5}+0 ++\S.*[\dNf] *+$)", re.M)
_LABEL = re.compile(r" \(((?:[^()]|\([^()]*+\))*+)\)$")
_GAINS = re.compile(r"speed|throughput|bandwidth", re.IGNORECASE)


def recognises(text: str) -> bool:
    return "\n0 " in text and any(_title(text, match.start()) for match in _TABLE.finditer(text))


def read(text: str, sheet: Sheet) -> int:
    tables = list(_TABLE.finditer(text))
    titles = [_title(text, table.start()) for table in tables]
    for table, title, end in zip(
        tables, titles, [*(t.start() for t in tables[1:]), None], strict=True
    ):
        if title:
            _read_table(table[1].rstrip(), text[table.end() : end], title[:-1], sheet)
    return tables[-1].end()


def add(header: Sequence[str], rows: Sequence[Sequence[str]], plot: str, sheet: Sheet) -> None:
    """A benchmark for each line of the plot at each of its sizes."""
    label = _LABEL.search(header[-1])
    unit = _unit(label[1]) if label else ""
    # Versions that add the `ylabel` to each line's name also show which columns are lines.
    ending = label[0] if label and (unit or not label[1]) else ""
    sizes = 1
    while sizes < len(header) - 1 and not _is_line(header, rows, sizes, ending):
        sizes += 1
    better = quantity(unit).better or ("higher" if _GAINS.search(unit) else sheet.better)
    places = [" ".join(map("{}={}".format, header[:sizes], map(_size, row))) for row in rows]
    lines = [name.removesuffix(ending) for name in header[sizes:]]
    check_count(len(rows) * len(lines))
    names = [f"{line}/{place}" for place in places for line in lines]
    cells = (cell for row in rows for cell in row[sizes:])
    scopes = identity.scopes(identity.Case(name, plot) for name in names)
    for name, cell, scope in zip(names, cells, scopes, strict=True):
        if cell.lower() in ("", "nan", "none"):  # what scripts return for a size that cannot run
            sheet.skip(name, "it has no value at this size", scope)
        elif _NUMBER.fullmatch(cell):
            sheet.add(name, [[float(cell)]], unit, scope=scope, better=better)
        else:
            sheet.lose(name, scope=scope, unit=unit)


def has_label(name: str) -> bool:
    return bool(_LABEL.search(name))


def _title(text: str, table: int) -> str | None:
    """The plot's name and a colon. Log lines may follow it."""
    above = text[max(0, table - 2000) : table].split("\n")[-7:]
    return next((line.strip() for line in above[::-1] if line.rstrip().endswith(":")), None)


def _read_table(header: str, body: str, plot: str, sheet: Sheet) -> None:
    lines: list[str] = []
    place = -1
    for line in body.split("\n"):
        index = re.match(r"\d{1,6}(?= )", line)
        if index and place < int(index[0]) <= place + 2:
            if int(index[0]) > place + 1:
                sheet.lose("", scope=plot)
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
        sheet.lose("", scope=plot)
    if rows and len(names) > 1:
        add(names, rows, plot, sheet)


def _unit(label: str) -> str:
    """In a `ylabel` such as `GB/s`, `Runtime (us)` or `time in ms`."""
    words: list[str] = re.findall(r"[^\s()\[\],]++", label)
    known = [word for word in words if quantity(word).better]
    sized = [word for word in known if not re.search("time|latency|throughput", word, re.I)]
    return (sized or known or [label * bool(_GAINS.search(label))])[-1]


def _is_line(header: Sequence[str], rows: Sequence[Sequence[str]], at: int, ending: str) -> bool:
    if ending:
        return header[at].endswith(ending)
    values = [float(row[at]) for row in rows if _NUMBER.fullmatch(row[at])]
    return not all(value.is_integer() for value in values)


def _size(cell: str) -> str:
    """pandas writes 1024 as 1024.0 or 1024.000000, by its neighbours."""
    return f"{float(cell):.15g}" if _NUMBER.fullmatch(cell) else cell

"""Google Benchmark's console table. Its JSON keeps more digits."""

import itertools
import re
from typing import Any

from bench_action.importers import google
from bench_action.importers.builder import Builder, Truncated, check_count
from bench_action.results.quantities import NUMBER, number, quantity, rounding

NAME = google.NAME

_HEADER = re.compile(r"Benchmark( ++)Time ++CPU ++Iterations.*")
_ROW = re.compile(
    rf"(\S++(?: ++\S++){{0,200}}?) ++(?:({NUMBER}) ([num]?s) ++({NUMBER}) \3 ++\d++(.*)"
    r"|(ERROR OCCURRED|SKIPPED): '(.*))"
)
_FRAGMENT = re.compile(
    rf"\d [num]?s ++(?:{NUMBER} [num]?s|\d++(?: |$))|\S {{2,}}+{NUMBER} [num]?s|ERROR OCCURRED"
)
_RATE = re.compile(rf"\b((?:bytes|items)_per_second)=({NUMBER})([kKMGT]i?)?/s")
_FIGURE_WIDTH = 10


def recognises(text: str) -> bool:
    return "Iterations" in text and bool(_HEADER.search(text))


def read(text: str, builder: Builder) -> int:
    parts = _HEADER.split(text)
    resolutions: dict[str, float] = {}
    tables = (
        _rows(table, len(f"Benchmark{gap}") + 1, resolutions, builder)
        for gap, table in zip(parts[1::2], parts[2::2], strict=True)
    )
    for is_plain, same in itertools.groupby(tables, _is_plain):
        # Reading many runs at once takes half the time.
        for rows in [list(itertools.chain(*same))] if is_plain else map(_numbered, same):
            google.read_rows(rows, builder, resolutions, is_one_run=not is_plain)
    last = text[text.rfind("\n") + 1 :]
    if re.match(r"\S++ {2}|BM_", last) and not _ROW.match(last):
        raise Truncated("its last row stops short")
    return max(text.rfind(f" {unit}  ") for unit in ("ns", "us", "ms", "s"))


def _rows(
    table: str, column_end: int, resolutions: dict[str, float], builder: Builder
) -> list[Any]:
    """`column_end` is where a row's time ends."""
    rows: list[Any] = []
    shifted = []
    for line in table.split("\n"):
        if not (match := _ROW.match(line.lstrip())):
            if _FRAGMENT.search(line):
                word = line.split()[0]
                builder.unreadable(word if word[0].isalpha() else "")
            continue
        name, real, unit, cpu, counters, fault, message = match.groups()
        row: dict[str, Any]
        if fault:
            row = {"name": name, "skipped" if fault == "SKIPPED" else "error_occurred": True}
            row["skip_message"] = row["error_message"] = message.rstrip("' ")
        else:
            row = {
                "name": name,
                "real_time": number(real),
                "cpu_time": number(cpu),
                "time_unit": unit,
            }
            for counter, value, prefix in _RATE.findall(counters) if counters else ():
                row[counter] = number(value) * quantity(f"{prefix}B").factor
            if name not in resolutions:
                least = quantity(unit)
                resolutions[name] = max(rounding(real), least.resolution) * least.factor
            if (shift := match.end(2) - column_end - max(0, len(real) - _FIGURE_WIDTH)) > 0:
                shifted.append((row, name[shift:]))
        rows.append(row)
        check_count(len(rows) // 10)
    # Log text with no newline pushes a row to the right, by its own length.
    for row, name in shifted:
        if name.startswith("BM_") or name in resolutions:
            resolutions.setdefault(name, resolutions[row["name"]])
            row["name"] = name
    return rows


def _is_plain(rows: list[Any]) -> bool:
    """Whether each row is a benchmark of its own."""
    names = {row["name"] for row in rows if not row["name"].endswith(google.AGGREGATE_ENDINGS)}
    return len(names) == len(rows)


def _numbered(rows: list[Any]) -> list[Any]:
    """Repetitions have aggregates. A name that returns without any was registered twice."""
    names = {row["name"] for row in rows}
    for family, (name, same) in enumerate(itertools.groupby(rows, lambda row: row["name"])):
        is_repeated = f"{name}_mean" in names or name.endswith(google.AGGREGATE_ENDINGS)
        for row in () if is_repeated else same:
            row["family_index"] = family if "real_time" in row else 0
    return rows

"""Google Benchmark's console table. Its JSON keeps more digits."""

import re
from typing import Any

from bench_action.importers import google
from bench_action.importers.sheet import Sheet, Truncated, check_count
from bench_action.results.quantities import NUMBER, number, quantity

NAME = google.NAME

_HEADER = re.compile(r"^Benchmark ++Time ++CPU ++Iterations", re.MULTILINE)
_ROW = re.compile(
    rf"^(\S.{{0,2000}}?)(?<! ) ++(?:({NUMBER}) ([num]?s) ++({NUMBER}) \3 ++\d++(.*)"
    r"|(ERROR OCCURRED|SKIPPED): '(.*))",
    re.MULTILINE,
)
_RATE = re.compile(rf"\b((?:bytes|items)_per_second)=({NUMBER})([kKMGT]i?)?/s")


def recognises(text: str) -> bool:
    return "Iterations" in text and bool(_HEADER.search(text))


def read(text: str, sheet: Sheet) -> None:
    last = text[text.rfind("\n") + 1 :]
    if last.strip() and not _ROW.match(last):
        raise Truncated("its last row stops short")
    for table in _HEADER.split(text)[1:]:
        rows: list[Any] = []
        for match in _ROW.finditer(table):
            name, real, unit, cpu, counters, fault, message = match.groups()
            if fault:
                record = sheet.skip if fault == "SKIPPED" else sheet.fail
                record(name, message.rstrip("' "))
                continue
            rates = {
                counter: number(value) * quantity(f"{prefix}B").factor
                for counter, value, prefix in _RATE.findall(counters)
            }
            times = {"real_time": number(real), "cpu_time": number(cpu), "time_unit": unit}
            rows.append({"name": name, **times, **rates})
            check_count(len(rows) // 10)
        google.read_rows(rows, sheet)

"""`torch.utils.benchmark`: the tables of `Compare`, and a printed `Measurement`."""

import re

from bench_action.importers import identity
from bench_action.importers.sheet import Sheet, Truncated, check_count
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


def recognises(text: str) -> bool:
    return "Measurement object at" in text or (" threads: -" in text and bool(_TITLE.search(text)))


def read(text: str, sheet: Sheet) -> int:
    _read_measurements(_OBJECT.split(text)[1:], sheet)
    parts = _TITLE.split(text)
    for label, table in zip(parts[1::2], parts[2::2], strict=True):
        if unit := _UNIT.search(table):
            _read_table(label, table[: unit.start()], unit[1], sheet)
        else:
            sheet.lose(label, "its table does not say what its times are in")
    if len(parts) > 1 and not _UNIT.search(parts[-1]):
        raise Truncated("its last table has no `Times are in` line")
    return max(text.rfind("Times are in "), text.rfind(" thread"))


def _read_table(label: str, table: str, unit: str, sheet: Sheet) -> None:
    columns: list[str] = []
    threads = environment = ""
    cases, cells = [], []
    for line in table.split("\n"):
        if heading := _THREADS.search(line):
            threads, environment = _threads(heading[1]), ""
        elif "|" in line and not threads:
            columns = [column.strip() for column in line.split("|")[1:]]
        elif "|" in line and (not columns or line.count("|") < len(columns)):
            sheet.lose(label)
        elif "|" in line:
            title, *row = line.rsplit("|", len(columns))
            # It names an environment only on the first of its rows.
            if named := _ENVIRONMENT.match(title):
                environment, title = named[1], title[named.end() :]
            for column, cell in zip(columns, row, strict=True):
                if cell.strip():
                    parts = (label, environment, title.strip(), column)
                    cases.append(identity.Case("/".join(filter(None, parts)), threads))
                    cells.append(_CELL.fullmatch(cell))
            check_count(len(cases))
    for case, scope, value in zip(cases, identity.scopes(cases), cells, strict=True):
        _add(case.name, scope, value and (value[1], unit), sheet)


def _read_measurements(printed: list[str], sheet: Sheet) -> None:
    cases, medians = [], []
    for text in printed:
        counts = _COUNTS.search(text)
        median = _MEDIAN.search(text, 0, counts.start()) if counts else None
        about = text[: median.start()] if median else text.lstrip("\n").partition("\n")[0]
        lines = about.partition("\nsetup:")[0].replace("stmt:", "", 1).split("\n")
        name = "/".join(filter(None, map(str.strip, lines)))
        cases.append(identity.Case(name[:500], _threads(counts[1]) if counts else ""))
        medians.append(median and (median[1], median[2]))
    for case, scope, time in zip(cases, identity.scopes_in_turns(cases), medians, strict=True):
        _add(case.name, scope, time, sheet)


def _add(name: str, scope: str, time: tuple[str, str] | None, sheet: Sheet) -> None:
    if not (name and time):
        sheet.lose(name, scope=scope)
        return
    value, unit = time
    # Whole numbers were trimmed to their significant figures, which says nothing of a clock.
    finest = rounding(value) if "." in value else None
    sheet.add(name, [[number(value)]], unit, scope=scope, resolution=finest)


def _threads(count: str) -> str:
    return f"{count} thread{'' if count == '1' else 's'}"

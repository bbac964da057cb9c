"""The tables that nanobench prints. Its JSON keeps each epoch."""

import re

from bench_action.importers import identity, nanobench
from bench_action.importers.builder import Builder, Truncated, check_count
from bench_action.results.quantities import NUMBER, number, quantity

NAME = nanobench.NAME

_HEADER = re.compile(r"^[^|\n]*+\|((?:[^|\n]*+\|){1,20}?) *+err% \|(.*)", re.MULTILINE)
_NAME = re.compile(r"\| (?::\w++: )?`((?:[^`]|``)*+)`")
_NUMBER = re.compile(NUMBER)
_FRAGMENT = re.compile(r"\d%? \|")
_OF_A_COMPARISON = re.compile(r"relative|\d++% CI")


def recognises(text: str) -> bool:
    return " err% |" in text and bool(_HEADER.search(text))


def read(text: str, builder: Builder) -> int:
    # A new title or unit empties what `render` writes, so JSON beside the table may hold less.
    rendered = builder.names() if builder.is_repeat_of_json else set()
    builder.is_repeat_of_json = False
    parts = _HEADER.split(text)
    for before, after, body in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        *names, title = map(str.strip, f"{before}err%|{after}".split("|"))
        if names[0] == "coefficient":  # a fit of the complexity
            continue
        results = []
        for line in body.split("\n"):
            name = _NAME.search(line)
            cells = line[: name.start()].split("|")[1:] if name else []
            if name and len(cells) == len(names):
                row = dict(zip(names, map(str.strip, cells), strict=True))
                results.append(_result(name[1].replace("``", "`"), title, row))
                check_count(len(results))
            elif name or _FRAGMENT.search(line):
                builder.unreadable(name[1] if name else "", scope=title)
        nanobench.add([r for r in results if r.case[:2] not in rendered], builder)
    last = text[text.rfind("\n") + 1 :]
    if last.startswith("|") and not _NAME.search(last) and "| O(" not in last:
        raise Truncated("its last row stops short")
    return text.rfind("`")


def _result(name: str, title: str, row: dict[str, str]) -> nanobench.Result:
    figures = {column: number(cell) for column, cell in row.items() if _NUMBER.fullmatch(cell)}
    timed = next((c for c in row if "/" in c and quantity(c.split("/")[0]).dimension == "ns"), "")
    clock, _, unit = timed.partition("/")
    time, rate = figures.get(timed), figures.get(f"{unit}/s")
    # Both have two decimals, so the larger has more digits.
    if time is None or not rate or time >= rate:
        time = time and time * quantity(clock).factor
    else:
        time = 1e9 / rate
    # The columns before the time are the program's own, and say which case it is.
    context = [c for c in list(row)[: list(row).index(timed) if timed else 0] if row[c]]
    detail = " ".join(f"{c}={row[c]}" for c in context if not _OF_A_COMPARISON.fullmatch(c))
    case = identity.Case(nanobench.name_of(name, figures.get("complexityN", 0)), title, detail)
    # It does not print the batch. A unit such as `byte` takes less than any call can.
    resolution = quantity("ns").resolution if unit == "op" else 0.0
    return nanobench.Result(case, [time], [figures.get(f"ins/{unit}")], resolution)

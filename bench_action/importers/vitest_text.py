"""The tables that `vitest bench` prints. Its JSON keeps what a benchmark that throws hides."""

import math
import re

from bench_action.importers import identity, vitest
from bench_action.importers.builder import Builder, check_count
from bench_action.results.quantities import NUMBER, number

NAME = vitest.NAME

_HEADER = re.compile(r"name ++hz ++min ++max ++mean ")
_RUN = re.compile(r"^ ++(?:RUN|DEV) ++v\d", re.MULTILINE)
_TITLE = re.compile(
    r"( ++)([✓\u276f×]) ++(?:\|[^|]*+\| )?(\S.{0,2000}?)(?: \(\d[^()]*+\))?(?: \d++ms)? *+"
)
_ROW = re.compile(
    rf"(\S.{{0,2000}}?)(?<! ) ++({NUMBER})(?: ++{NUMBER}){{7}} ++±({NUMBER})% ++\d++(?: |$)"
)
_FRAGMENT = re.compile(r"±[\d.]++%")
# After a benchmark throws, versions before 5 print no table for its group: only this summary.
_SUMMARY = re.compile(r"  (\S.{0,2000}?) - (\S++(?: > .*\S)?) *+")
_SLOWER = re.compile(r"    (NaN|[\d.]++)x faster than (.*\S) *+")


def recognises(text: str) -> bool:
    return "NaNx faster than " in text or (" hz " in text and bool(_HEADER.search(text)))


def read(text: str, builder: Builder) -> int:
    for run in _RUN.split(text):
        _read_run(run, builder)
    return text.rfind("±")


def _read_run(text: str, builder: Builder) -> None:
    titles: dict[int, str] = {}
    rows: dict[tuple[str, ...], None] = {}  # it prints some tables twice
    summarised: list[str] = []
    group = ""
    for line in text.split("\n"):
        if title := _TITLE.fullmatch(line):
            depth = len(title[1])
            titles = {at: name for at, name in titles.items() if at < depth} | {depth: title[3]}
            if title[2] == "×":
                builder.fail(" > ".join(titles.values()), "it failed")
        elif "±" in line and (row := _ROW.match(line.rpartition(" · ")[2].lstrip())):
            rows[" > ".join([*titles.values(), row[1]]), row[2], row[3]] = None
            check_count(len(rows))
        elif _FRAGMENT.search(line):
            builder.unreadable("")
        elif slower := _SLOWER.fullmatch(line):
            summarised.append(f"{group} > {slower[2]}")
            if slower[1] == "NaN":
                builder.fail(summarised[-1], vitest.THREW)
        elif summary := _SUMMARY.fullmatch(line):
            group = summary[2]
            summarised.append(f"{group} > {summary[1]}")
    scopes = identity.scopes(identity.Case(name) for name, _, _ in rows)
    for (name, rate, margin), scope in zip(rows, scopes, strict=True):
        # The rate has more digits than the mean.
        time, share = 1e9 / (number(rate) or math.nan), number(margin) / 100
        builder.add(
            name, [[time]], "ns", scope=scope, bounds=(time - time * share, time + time * share)
        )
    names = {name for name, _, _ in rows}
    for name in summarised if "BENCH " in text else ():
        if name not in names:
            builder.unreadable(name)

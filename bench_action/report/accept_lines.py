"""The lines of a pull request's description that narrow the label: writing and reading them."""

import math
import re
import shlex
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from bench_action.patterns import covering, without_metric
from bench_action.policy import Allowance
from bench_action.report import grouping, safe
from bench_action.stats.estimate import slowdown
from bench_action.verdict.model import Report, Row

KEY = "bench-accept"

_HEADROOM = 1.1  # the run that the edit starts measures again
_LONGEST_ID = 1_000
_MOST_LINES = 200
_ODD = re.compile(r"`|(?<=#)#|(?<=<)!|(?<=\s)\s|^\s|\s$|[^\S ]|(?<=up) (?=to)", re.IGNORECASE)
_NEAR_KEY = r"bench[-_ ]?accept[\w-]*"
_LEAD = re.compile(r"(?:[\s>#*_`+-]|\d+[.)]|\[[xX]\])*")

Sizes = dict[str, float | None]
"""The slowdown to accept of each id, in percent. `None` is any."""


class AcceptLines(NamedTuple):
    allowances: list[Allowance]
    faults: list[str]
    """A sentence for each line that was meant as one, and cannot be read."""

    @property
    def narrows(self) -> bool:
        return bool(self.allowances or self.faults)


def wanted(report: Report) -> list[Allowance]:
    """What would accept each failure that can be accepted by name."""
    rows = {row.id: row for row in report.benchmarks}
    slower = [r.id for r in rows.values() if r.fails and r.objection and r.objection.acceptable]
    slower += [row.id for row in (report.drift.benchmarks if report.drift else ()) if row.fails]
    for check in (check for check in report.verify if check.fails):
        moved = [id for id in check.benchmarks if id in rows and _worst(rows[id]) > 0]
        regressed = [id for id in moved if rows[id].outcome == "regressed"]
        slower += regressed or moved or check.benchmarks
    sizes = {id: _size(rows[id]) if id in rows else None for id in slower}
    sizes |= {change.subject: None for change in report.policy if change.fails}
    sizes = _by_benchmark(sizes, rows)
    found = []
    for ids in grouping.by(sizes, lambda id: (id in rows and rows[id].source) or id):
        pattern = covering(ids, rows)
        # A size accepts no policy change, so the two kinds do not share a line.
        if (
            pattern
            and _pasteable(pattern) == pattern
            and len({sizes[id] is None for id in ids}) == 1
        ):
            found.append(Allowance(pattern=pattern, up_to=_largest(sizes[id] for id in ids)))
        else:
            found += (Allowance(pattern=_pasteable(id), up_to=sizes[id]) for id in ids)
    return found


def _by_benchmark(sizes: Sizes, rows: Collection[str]) -> Sizes:
    """A benchmark's line covers its further metrics. A metric that fails alone keeps its own."""
    found: Sizes = {}
    for ids in grouping.by(sizes, without_metric):
        if len(ids) > 1 and (owner := without_metric(ids[0])) in rows:
            found[owner] = _largest(sizes[id] for id in ids)
        else:
            found |= {id: sizes[id] for id in ids}
    return found


def _largest(sizes: Iterable[float | None]) -> float | None:
    largest = max(math.inf if size is None else size for size in sizes)
    return largest if largest < math.inf else None


def line(allowance: Allowance) -> str:
    return f"{KEY}: {allowance}"


def flag(allowance: Allowance) -> str:
    return f"--accept-only {shlex.quote(str(allowance))}"


def read(description: str, label: str = KEY) -> AcceptLines:
    """Whatever looks like an attempt counts as one, since no line at all accepts everything."""
    found = AcceptLines([], [])
    start = re.compile(rf"(?:{re.escape(label)}|{_NEAR_KEY})[*_`]* ?:(?:[*_]{{2}}(?= \S))?", re.I)
    attempt = re.compile(rf"^{_NEAR_KEY}|{_NEAR_KEY}[*_`]*\s*[:=]", re.IGNORECASE)
    for shown in _visible(description):
        lead = _LEAD.match(shown)
        text = shown[lead.end() if lead else 0 :]
        if lead and lead[0].endswith("`") and text.count("`") == 1:
            text = text.removesuffix("`")
        try:
            if key := start.match(text):
                found.allowances.append(Allowance.parse(text[key.end() :]))
            elif attempt.search(text):
                raise ValueError(f"write it as `{KEY}: ID up to 30%`, on a line of its own")
        except ValueError as error:
            quoted = safe.line(shown.replace("`", ""), 120)
            found.faults.append(f"The description's line `{quoted}` accepts nothing: {error}.")
    return AcceptLines(found.allowances[:_MOST_LINES], found.faults[:_MOST_LINES])


def _visible(description: str) -> Iterator[str]:
    """Its lines without the comments, in which templates keep their instructions."""
    from markdown_it import MarkdownIt

    lines = re.split(r"\r\n?|\n", description)
    for token in reversed(MarkdownIt("commonmark").disable("inline").parse(description)):
        if token.type == "html_block" and token.map:
            block = slice(*token.map)
            lines[block] = re.sub(r"(?s)<!--.*?(-->|$)", "", "\n".join(lines[block])).split("\n")
    return (re.sub(r"(?<=\S)\s+<!--[^<>]*-->$", "", text.strip()) for text in lines)


def _worst(row: Row) -> float:
    return slowdown(row.change or 0, row.better == "higher")


def _size(row: Row) -> float | None:
    """Round, and with room for noise."""
    if row.change is None:
        return None
    ends = (slowdown(end, row.better == "higher") for end in row.interval or ())
    likely = max(_worst(row), 0)
    percent = 100 * (_HEADROOM * (1 + min(max([likely, *ends]), 1.25 * likely + 0.05)) - 1)
    if not 0 < percent < 1e11:
        return None
    step = 5 if percent < 100 else 10 ** (int(math.log10(percent)) - 1)
    return float(step * math.ceil(round(percent / step, 6)))


def _pasteable(id: str) -> str:
    """With a `?` for each character that would not survive being shown and pasted."""
    text = "".join(c if c.isprintable() else "?" for c in _ODD.sub("?", id[:_LONGEST_ID]))
    return f"{text}*" if len(id) > _LONGEST_ID else text

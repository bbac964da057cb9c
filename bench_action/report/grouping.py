"""Finds the benchmarks that share a cause, so that a report tells it once."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

from bench_action import logs
from bench_action.report.lines import Line
from bench_action.verdict.model import PolicyChange, Row

Item = TypeVar("Item")

_NUMBER = re.compile(r"[-+]?\d[\d,.]*(?:e[-+]?\d+)?")
_FEWEST_FOR_A_COMMON_NOTE = 3


def by(items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    """In the order of each group's first item."""
    groups: dict[Hashable, list[Item]] = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def fault_key(line: Line) -> Hashable:
    """Wrong results go by their one changed line or their function, and errors by what they say."""
    row = line.row
    if row.status == "failed" and len(row.changed_sources) == 1:
        cause: Hashable = row.changed_sources[0]
    elif row.status == "failed" and row.source:
        cause = row.source
    else:
        log = (row.log or "").splitlines()
        errors = [log[index] for index in logs.error_lines(log)[:1]] or log[-1:]
        cause = tuple(_without_particulars(text, row.id) for text in (line.note, *errors))
    return line.state, row.fails, cause


def slowdown_key(line: Line) -> Hashable:
    row = line.row
    causes = tuple(_without_particulars(cause, row.id) for cause in row.causes)
    if cause := tuple(row.changed_sources) or causes:
        return line.state == "improved", cause
    return line.verdict, row.source or row.id, line.note


def policy_key(change: PolicyChange, row: Row | None) -> Hashable:
    """The sizes of one function change in the same way, with other figures and inputs."""
    text = change.text
    if change.objection and row and row.source and _NUMBER.search(text):
        # What happened comes first, and then the inputs that showed it.
        finding = _NUMBER.sub("0", text).partition(" on ")[0]
        function = row.source if row.head else row.id  # a tested function's source is its file
        return change.fails, change.needs_acceptance, function, finding
    return change.fails, change.needs_acceptance, text


def common_notes(lines: Sequence[Line]) -> dict[str, list[Line]]:
    """The notes that would be repeated row after row, each with its rows."""
    groups = by((line for line in lines if line.note), lambda line: line.note)
    fewest = max(2, min(len(lines), _FEWEST_FOR_A_COMMON_NOTE))
    return {group[0].note: group for group in groups if len(group) >= fewest}


def _without_particulars(text: str, id: str) -> str:
    """Without the benchmark's name, and with every number the same."""
    if id in text:
        text = re.sub(rf"(?<!\w){re.escape(id)}(?!\w)", "", text)
    return _NUMBER.sub("0", text)

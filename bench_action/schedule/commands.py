"""Selects what the untimed jobs are given of commands."""

from collections import defaultdict
from collections.abc import Iterator

from bench_action.schedule.goal import ComparisonName
from bench_action.schedule.view import View
from bench_action.sources.commands import device
from bench_action.sources.commands.discovery import Entry
from bench_action.sources.commands.reach import Candidate
from bench_action.sources.commands.round import State
from bench_action.sources.commands.subject import Side, Subject
from bench_action.sources.model import Outcome
from bench_action.verdict.comparison import Pair


def candidates(view: View, name: ComparisonName) -> list[Candidate]:
    """Those that may do the same work on both sides."""
    return [
        Candidate(entries["base"], entries["head"], ids, first.cost)
        for entries, pairs, first in _measured(view, name)
        if (ids := [pair.head.id for pair in pairs if pair.head and pair.is_timed])
        if "base" in entries
    ]


def subjects(view: View) -> dict[str, Subject]:
    """By id: the first time that each benchmark reports, unless it is the same work."""
    found: dict[object, Subject] = {}
    for entries, pairs, first in _measured(view, "main"):
        state = first.state.own if isinstance(first.state, device.State) else first.state
        names = state.names if isinstance(state, State) else {}
        for pair in pairs:
            records = {"head": pair.head, "base": pair.base if pair.is_timed else None}
            sides = {
                side: Side(entries[side], record, names.get(side, {}).get(record.id))
                for side, record in records.items()
                if record and side in entries
            }
            name, head = sides["head"].name, sides["head"].record
            if head.unit == "ns" and head.clock != "device" and not pair.identical:
                found.setdefault((head.command, name or head.id), Subject(head.id, sides))
    return {subject.id: subject for subject in found.values()}


def _measured(
    view: View, name: ComparisonName
) -> Iterator[tuple[dict[str, Entry], list[Pair], Outcome]]:
    """Of each that has run on the head: its entries by side, its records, and its first round."""
    pairs = defaultdict(list)
    for pair in view.comparison(name).pairs.values():
        if pair.head and pair.head.command and pair.head.runs:
            pairs[pair.head.command].append(pair)
    for id, own in pairs.items():
        first = view.benchmarks(name)[id].final_runs[0]
        offers = first.job.task.offers.items()
        yield {s: o.entry for s, o in offers if isinstance(o.entry, Entry)}, own, first.outcome

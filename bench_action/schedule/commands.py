"""Selects what the untimed jobs are given of commands."""

from collections import defaultdict
from collections.abc import Iterator

from bench_action.schedule.goal import ComparisonName
from bench_action.schedule.view import View
from bench_action.sources.commands.discovery import Entry
from bench_action.sources.commands.reach import Candidate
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

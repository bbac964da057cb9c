"""Warnings about what a comparison can and cannot show."""

import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence

from bench_action.stats import band
from bench_action.units import format_change, plural, some_of
from bench_action.verdict import provenance
from bench_action.verdict.comparison import Comparison
from bench_action.verdict.model import Row

_MACHINE_MOVED = 0.10
_MOST_DOUBTS = 3


def caveats(comparison: Comparison, rows: Sequence[Row]) -> Iterator[str]:
    base, head = comparison.evidence.base, comparison.evidence.head
    if waiting := [record.id for record in head.benchmarks if record.waits and record.runs]:
        yield (
            f"Timed with the host's share, since a run waits for the GPU: {some_of(waiting)}. "
            "Move `.item()`, `.cpu()` and the like out of it to time the GPU alone."
        )
    if base is None:
        return
    yield from _untraced(comparison)
    yield from provenance.caveats(comparison)
    if comparison.other_hardware:
        yield (
            f"The base was measured on {base.device} and the head on {head.device}, so times are "
            "shown and not gated. Use paired mode, or store a baseline on this runner."
        )
        return
    if comparison.policy.spans_hardware:
        yield (
            f"The base was measured on {base.device} and the head on {head.device}. The alert "
            "ratio applies all the same, as in github-action-benchmark, so the machine may be the "
            "cause of a change. A [[command]] measures both sides on one machine."
        )
    if not comparison.evidence.shard and (
        rest := [id for id in comparison.base if id not in comparison.pairs]
    ):
        yield f"Not selected, and so not compared: {some_of(rest)}."
    if base.device and head.device and base.device.driver != head.device.driver:
        yield (
            f"The driver went from {base.device.driver} to {head.device.driver} since the "
            "baseline, which can move times by itself. Store a new baseline, or use paired mode."
        )
    if abs(comparison.machine_change) > _MACHINE_MOVED:
        yield (
            f"The control kernel is {format_change(comparison.machine_change)} against the "
            "baseline: the machine moved, not the code. Thresholds allow for it; paired mode is "
            "immune."
        )
    widened = [row for row in rows if row.own_threshold is not None and row.tested]
    if widened and comparison.evidence.mode == "paired":
        yield "One round cannot tell a small slowdown from noise, so thresholds were widened."
    elif widened:
        typical = statistics.median(row.threshold for row in widened)
        has_history = any(comparison.learned_band(row.id) is not None for row in widened)
        source = (
            "the run-to-run band in the history"
            if has_history
            else f"a cautious band, until there are {band.FEWEST_RUNS} runs of history"
        )
        yield (
            f"Against a stored run, slowdowns under about {typical:.0f}% cannot be detected: "
            f"{plural(len(widened), 'threshold')} widened to {source}. Paired mode sees more."
        )
    if untested := sum(row.is_from_one_number for row in rows):
        yield (
            f"{plural(untested, 'benchmark')} had one number a side, which allows no test, and "
            "only a wide ratio was applied. Record several runs, or use a [[command]]."
        )
    if single := sum(row.is_from_one_process for row in rows):
        yield (
            f"{plural(single, 'benchmark')} had samples from a single process, which understate "
            "noise. Repeat the process, or use a [[command]] for paired rounds."
        )


def _untraced(comparison: Comparison) -> Iterator[str]:
    alike: dict[str, list[str]] = defaultdict(list)
    for id, pair in comparison.pairs.items():
        if pair.is_timed and pair.head and pair.head.doubt and not comparison.evidence.measure_all:
            alike[pair.head.doubt].append(id)
    for why, ids in list(alike.items())[:_MOST_DOUBTS]:
        yield f"Measured without knowing whether its CUDA work changed ({some_of(ids)}): {why}."


def quarantines(rows: Sequence[Row]) -> Iterator[str]:
    """Said in every report, so that none is forgotten."""
    alike: dict[str, list[str]] = defaultdict(list)
    for row in rows:
        if row.quarantine and row.outcome != "removed":
            alike[row.quarantine].append(f"`{row.id}`")
    for reason, names in alike.items():
        yield f"In quarantine, and unable to fail the gate: {some_of(names)} ({reason})."

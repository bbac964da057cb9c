"""The rows `ID:host` and `ID:memory`, which a report has only where they moved."""

from collections.abc import Iterator

from bench_action.patterns import without_metric
from bench_action.results import overheads
from bench_action.stats import unpaired
from bench_action.units import format_value
from bench_action.verdict import rows, timing
from bench_action.verdict.comparison import Comparison, Pair
from bench_action.verdict.model import COMPARED, Row

_MEANINGS: dict[overheads.Name, str] = {
    "host": "The host's time to launch a run",
    "memory": "The device memory that a run needs at once",
}


def moved(comparison: Comparison, owner: Row) -> Iterator[Row]:
    """Those of one benchmark. One that cannot fail the gate is left out until it is certain."""
    id = owner.id
    for name, meaning in _MEANINGS.items() if owner.outcome in COMPARED else ():
        if pair := comparison.moved_overheads.get(f"{id}:{name}"):
            row = rows.row(comparison, pair)
            is_owed = row.is_doubtful and comparison.policy.gates(row.severity)
            if row.base and row.head and (is_owed or row.objection or row.outcome == "improved"):
                old, new = (format_value(side.median, row.unit) for side in (row.base, row.head))
                same = ", for identical device work" if owner.identical else ""
                if comparison.head[id].overheads[name].process_peaks:
                    meaning = "The host memory that a call needs at once"
                row.overhead_of = id
                row.causes = [f"{meaning} went from {old} to {new}{same}."]
                if name == "host" and row.objection:
                    row.causes += _with_the_device(comparison.pairs[id])
                if pair.head and pair.head.exact:  # counted, so there is nothing to test
                    row.note = None
                yield row


def _with_the_device(pair: Pair) -> list[str]:
    assert pair.base and pair.head
    if not overheads.is_gross("host", pair.base, pair.head, pair.rule.threshold):
        return []
    old, new = (format_value(time, "ns") for time in overheads.whole_times(pair.base, pair.head))
    return [f"With the device's time, a run went from {old} to {new}."]


def undecided(comparison: Comparison) -> set[str]:
    """The benchmarks whose host time needs more rounds."""
    found = set()
    for id, pair in comparison.moved_overheads.items():
        if not (pair.head and pair.head.unit == "ns"):
            continue
        if comparison.evidence.mode != "paired":
            is_open = len(pair.head.runs) < unpaired.processes_wanted(comparison.family)
        elif len(pair.head.runs) < 2:
            is_open = True
        else:
            told = timing.assess(comparison, pair)
            is_open = not (isinstance(told, str) or told.estimate.settled)
        if is_open:
            found.add(without_metric(id))
    return found

"""Rules on the comparison with a pinned ref."""

from collections.abc import Sequence

from bench_action.results.model import Pinned
from bench_action.units import some_of
from bench_action.verdict import rows
from bench_action.verdict.model import Drift, Row
from bench_action.verdict.sides import Sides, same_work


def judge_drift(pinned: Pinned, today: Sides, own: Sequence[Row]) -> tuple[Drift, list[str]]:
    """The totals since the pin, and warnings. `own` is what the change did by itself."""
    sides, ref = Sides(pinned.evidence), pinned.evidence.base_name or ""
    improved = {row.id for row in own if row.outcome == "improved"}
    found = [rows.row(sides, pair) for pair in sides.pairs.values() if pair.is_comparable]
    for row in found:
        row.fails = row.fails and pinned.severity == "critical"
        row.accepted = row.accepted and pinned.severity == "critical"
        # A slide that is already on the base must not block a bystander, or its repair.
        pair = today.pairs.get(row.id)
        if row.fails and pair and pair.base and pair.head and same_work(pair.base, pair.head):
            row.fails, row.note = False, "not gating: this change leaves its work as it was"
        elif row.fails and row.id in improved:
            row.fails, row.note = False, "not gating: this change improves it"

    warnings = []
    blocked = {id: pair.obstacle for id, pair in sides.pairs.items() if pair.obstacle}
    blocked = {id: why for id, why in blocked.items() if sides.head[id].is_sound}
    if blocked:
        warnings.append(
            f"Drift since {ref} was not measured for {some_of(list(blocked))}: "
            f"{next(iter(blocked.values()))}. Pin a later ref."
        )
    elif not found:
        warnings.append(
            f"Drift was not measured: {ref} has none of these benchmarks. Pin a later ref."
        )
    base = pinned.evidence.base
    drift = Drift(ref=ref, commit=base and base.commit, severity=pinned.severity, benchmarks=found)
    return drift, warnings

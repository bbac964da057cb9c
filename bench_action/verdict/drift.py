"""Rules on the comparison with a pinned ref."""

from collections.abc import Sequence

from bench_action.policy import Pin, least_severe
from bench_action.units import some_of
from bench_action.verdict import rows
from bench_action.verdict.comparison import Comparison, same_work
from bench_action.verdict.model import Drift, Objection, Row


def judge_drift(today: Comparison, own: Sequence[Row]) -> tuple[Drift | None, list[str]]:
    """The totals since the pin, and warnings. `own` is what the change did by itself."""
    pinned, pin = today.evidence.pinned, today.policy.pin
    if pinned is None or pin is None:
        return None, []
    policy = today.policy.for_drift({id: pair.rule for id, pair in today.pairs.items()})
    ref = pinned.evidence.base_name or ""
    # Drift that is already on the base must not block an unrelated change, or its repair.
    waivers = {row.id: "improves it" for row in own if row.outcome == "improved"} | {
        id: "leaves its work as it was"
        for id, pair in today.pairs.items()
        if pair.base and pair.head and same_work(pair.base, pair.head)
    }
    # A stated size is of what this change adds, not of the total.
    allowed = {row.id for row in own if row.is_within(today.limits.get(row.id))}
    comparison = Comparison(pinned.evidence, policy.but(accept_only=[]))
    found = [
        _with_pin_severity(pin, rows.row(comparison, pair), waivers.get(id), id in allowed)
        for id, pair in comparison.pairs.items()
        if pair.is_comparable
    ]

    warnings = []
    blocked = {id: pair.obstacle for id, pair in comparison.pairs.items() if pair.obstacle}
    blocked = {id: why for id, why in blocked.items() if comparison.head[id].is_sound}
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
    drift = Drift(ref=ref, commit=base and base.commit, severity=pin.severity, benchmarks=found)
    return drift, warnings


def _with_pin_severity(pin: Pin, row: Row, waiver: str | None, allowed: bool) -> Row:
    if row.objection is None:
        return row
    severity = least_severe(row.objection.severity, "info" if pin.is_on_trial else pin.severity)
    if waiver and severity != "info":
        note = f"not gating: this change {waiver}"
        return row.model_copy(update={"objection": None, "note": note})
    return row.model_copy(update={"objection": Objection(severity=severity, allowed=allowed)})

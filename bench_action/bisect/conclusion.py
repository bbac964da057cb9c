"""What a bisection's rounds allow it to claim. Each function gives fields of a `Bisection`."""

import math
from typing import Any

from bench_action.bisect.commit_pair import CommitPair
from bench_action.history.model import Commit
from bench_action.units import format_change, plural


def no_slowdown(ends: CommitPair, total: float | None) -> dict[str, Any]:
    """The ends show no slowdown to search for."""
    outcome = "unconfirmed" if ends.shift > ends.threshold else "no slowdown"
    return {"outcome": outcome, "reason": _why_nothing(ends, total)}


def unconfirmed(suspects: list[Commit]) -> dict[str, Any]:
    name = suspects[-1].hash[:7]
    reason = (
        f"no commit was confirmed: the search ended on {name}, which is not measurably "
        "worse than the commit before. The slowdown is spread over many commits, or the "
        "machine is too noisy: look at `bench-action history`, or try a quieter machine"
    )
    return {"outcome": "unconfirmed", "reason": reason, "suspects": suspects}


def confirmed(
    suspects: list[Commit], found: CommitPair, ends: CommitPair, warnings: list[str]
) -> dict[str, Any]:
    """`found` compares the last suspect with the last good commit. It may add to `warnings`."""
    id, name = ends.id, suspects[-1].hash[:7]
    estimate = found.estimate()
    change, total = (format_change(each.change or 0) for each in (estimate, ends.estimate()))
    fields = {name: getattr(estimate, name) for name in ("change", "interval", "p_value")}
    fields["causes"], fields["changed_sources"] = found.explain()
    is_a_part = found.side_of(ends.shift / 2) < 0 and ends.side_of(2 * found.shift) > 0
    if len(suspects) > 1:
        reason = (
            f"{id} changed by {change} in one of {plural(len(suspects), 'commit')} that end at "
            f"{name}; the others cannot be measured"
        )
        return fields | {"outcome": "range", "reason": reason, "suspects": suspects}
    if is_a_part and found.shift < found.threshold:
        reason = (
            f"{id} changed by {total} in several steps: it passes half of that at {name}, "
            f"which itself adds {change}. Bisect either side of it for the others"
        )
        return fields | {"outcome": "gradual", "reason": reason, "suspects": suspects}
    if is_a_part:
        warnings.append(
            f"That is only part of the {total} in all. Bisect either side of it for the rest."
        )
    reason = f"{name} changed {id} by {change}, confirmed against its parent"
    return fields | {"outcome": "found", "reason": reason, "culprit": suspects[0]}


def _why_nothing(ends: CommitPair, total: float | None) -> str:
    if total is None:
        return (
            f"{ends.id} does identical {ends.work} at both commits, so no commit between them "
            "slowed it. Look for a driver or hardware change with `bench-action history`"
        )
    measured = f"{ends.id} changed by {format_change(total)} from good to bad"
    if ends.shift > ends.threshold:
        return (
            f"{measured}, which {ends.rounds} rounds cannot tell from noise. Try a quieter machine"
        )
    return (
        f"{measured}, which is no slowdown beyond {math.expm1(ends.threshold):.1%}. Check the "
        "refs, or lower --threshold"
    )

"""Where a change edits a benchmark and the code, the base's version of it is judged too."""

import math
from collections.abc import Iterator

from bench_action.stats.estimate import slowdown
from bench_action.units import some_of
from bench_action.verdict import overheads, rows
from bench_action.verdict.comparison import Comparison, Pair
from bench_action.verdict.model import Row


def with_worse(comparison: Comparison, own: Row) -> list[Row]:
    """A benchmark's row and its overheads', each from the version in which it regressed more."""
    found = {row.id: row for row in (own, *overheads.moved(comparison, own))}
    other = comparison.base_version
    pair = other.pairs.get(own.id) if other else None
    if not (other and pair and pair.base and pair.head and own.head):
        return list(found.values())
    main, version = rows.row(other, pair), f"the base's version of {some_of(pair.base.edits)}"
    if not pair.head.is_sound:
        told = f"{version} does not run on the head's code: {pair.head.message}"
        found[own.id] = own.model_copy(update={"note": "; ".join(filter(None, (own.note, told)))})
    for row in (main, *overheads.moved(other, main)):
        if row.outcome == "regressed" and _badness(row) > _badness(found.get(row.id)):
            told = f"measured with {version} on both sides, since the head's shows less"
            fields: dict[str, object] = {"note": told, "provenance": told}
            fields["checks"] = own.checks if row is main else []
            if row is main and own.profile:  # only the head's version is profiled
                fields |= {"profile": own.profile, "causes": own.causes}
            found[row.id] = row.model_copy(update=fields)
    return list(found.values())


def _badness(row: Row | None) -> float:
    """An objection that is not about time outweighs any slowdown."""
    if row is None or row.objection is None:
        return -math.inf
    return math.inf if row.change is None else slowdown(row.change, row.better == "higher")


def failures(comparison: Comparison) -> Iterator[tuple[str, str]]:
    """The ids that fail only the base's reference or assertion, each with what it says."""
    base_version = comparison.base_version
    for id, pair in base_version.pairs.items() if base_version else ():
        base, head = pair.base, pair.head
        is_failing = base and head and base.is_sound and head.status == "failed"
        if base and head and is_failing and not _has_compared_references(comparison.pairs.get(id)):
            yield id, f"fails the base's version of {some_of(base.edits)}: {head.message}"


def _has_compared_references(own: Pair | None) -> bool:
    """The checks then say whether the reference changed, and the mixed version shows no more."""
    return bool(own and own.head and own.head.varies and not own.head.check_waived and own.checks)

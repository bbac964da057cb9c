"""Where a change edits a benchmark and the code, the base's version of it is judged too."""

from collections.abc import Iterator

from bench_action.units import some_of
from bench_action.verdict import rows
from bench_action.verdict.comparison import Comparison, Pair
from bench_action.verdict.model import Row


def worse(comparison: Comparison, own: Row) -> Row:
    """The row of the base's version, if only that one regressed."""
    earlier = comparison.earlier
    pair = earlier.pairs.get(own.id) if earlier else None
    if not (earlier and pair and pair.base and pair.head) or own.objection or not own.head:
        return own
    row, version = rows.row(earlier, pair), f"the base's version of {some_of(pair.base.edits)}"
    if row.outcome == "regressed":
        told = f"measured with {version} on both sides; the head's version hides this"
        return row.model_copy(update={"note": told, "provenance": told, "checks": own.checks})
    if pair.head.is_sound:
        return own
    told = f"{version} does not run on the head's code: {pair.head.message}"
    return own.model_copy(update={"note": "; ".join(filter(None, (own.note, told)))})


def failures(comparison: Comparison) -> Iterator[tuple[str, str]]:
    """The ids that fail only the base's reference or assertion, each with what it says."""
    earlier = comparison.earlier
    for id, pair in earlier.pairs.items() if earlier else ():
        base, head = pair.base, pair.head
        is_failing = base and head and base.is_sound and head.status == "failed"
        if base and head and is_failing and not _has_compared_references(comparison.pairs.get(id)):
            yield id, f"fails the base's version of {some_of(base.edits)}: {head.message}"


def _has_compared_references(own: Pair | None) -> bool:
    """The checks then say whether the reference changed, and the mixed version shows no more."""
    return bool(own and own.head and own.head.varies and not own.head.check_waived and own.checks)

"""Says where the base's benchmark came from, if it is not simply the same as the head's."""

from collections.abc import Iterator

from bench_action.units import some_of
from bench_action.verdict.comparison import Comparison, Pair


def of_row(comparison: Comparison, pair: Pair) -> str | None:
    base, head = pair.base, pair.head
    if head and head.is_sound and not base and (unfit := comparison.unfit_base(head)):
        if unfit.is_sound:
            return "the base's code computes something else"
        return f"no result on the base's code: {unfit.message or unfit.status}"
    if not (base and head and pair.is_comparable):
        return None
    told = []
    if base.files == "lent":
        told.append("the head's benchmark ran on the base's code")
    if _is_edited(pair):
        own = base.source.file if base.source and not base.command else None
        if own in base.edits or not base.edits:
            told.append("its own file changed")
        if others := [name for name in base.edits if name != own]:
            told.append(f"the change edits {some_of(others)}, which it uses")
    return "; ".join(told) or None


def caveats(comparison: Comparison) -> Iterator[str]:
    """For a pass, whose rows few will open."""
    pairs = {id: pair for id, pair in comparison.pairs.items() if pair.is_comparable}
    bases = {id: pair.base for id, pair in pairs.items() if pair.base}
    if lent := [id for id, base in bases.items() if base.files == "lent"]:
        yield f"The head's benchmark ran on the base's code for {some_of(lent)}."
    if unnamed := [id for id, base in bases.items() if base.lent and base.files != "lent"]:
        which = "these benchmarks" if len(unnamed) == len(bases) > 1 else some_of(unnamed)
        yield f"No config on the base names {which}, so the head's served both sides."
    if edited := [id for id, pair in pairs.items() if _is_edited(pair)]:
        files = list(dict.fromkeys(name for id in edited for name in bases[id].edits))
        yield (
            f"The benchmark's own file changed for {some_of(edited)}"
            + (f" ({some_of(files)})" if files else "")
            + ". Each side ran its own version, so a difference may be the benchmark's and not "
            "the code's."
        )


def _is_edited(pair: Pair) -> bool:
    return bool(pair.base and pair.base.files == "edited" and not pair.identical)

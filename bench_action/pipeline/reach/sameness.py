"""Says, after the first round, which benchmarks do the same work on both sides."""

import secrets
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from bench_action.measure.ledger import Ledger
from bench_action.measure.side import Side
from bench_action.measure.sources.functions.catalog import Entry
from bench_action.paths import shown
from bench_action.patterns import ignore_patterns
from bench_action.pipeline.reach import differences, rehearsal
from bench_action.pipeline.reach.differences import Doubt
from bench_action.pipeline.sides import Sides
from bench_action.results.model import Measurement
from bench_action.run.request import Observer
from bench_action.verdict.comparison import Comparison, Pair

_FEWEST_SAMPLES = 3
_GROSS = 2  # times


def unreached(
    sides: Sides,
    first: Comparison,
    entries: Mapping[tuple[str, str], Entry],
    observer: Observer,
) -> set[str]:
    base, head = sides.base, sides.head
    assert base
    own = {id: entry for (side, id), entry in entries.items() if side == "head"}
    records = [
        record
        for id, entry in own.items()
        if (pair := first.pairs.get(id)) and (record := _candidate(pair))
        if base.home(id) is base and (other := entries.get(("base", id)))
        if _address(other, base) == _address(entry, head)
        if shown(entry.target.file, head.project.root) not in sides.checkouts.edited
    ]
    if not records:
        return set()
    try:
        found = differences.between(base, head, _may_be_absent(sides))
        observer.stage("Finding what the change can reach")
        return rehearsal.unreached(head, found, own, records)
    except (Doubt, OSError):
        return set()


def is_belied(pair: Pair) -> bool:
    """Whether its first round was so much slower that something must have gone unseen."""
    assert pair.base and pair.head
    old, new = pair.base.runs[0], pair.head.runs[0]
    return min(len(old), len(new)) >= _FEWEST_SAMPLES and min(new) > _GROSS * max(old)


def note(ledger: Ledger, ids: set[str]) -> None:
    twin = secrets.token_hex(8)
    for side in ("base", "head"):
        for seen in (seen for seen in ledger.of(side) if seen.spec.id in ids):
            ledger.enter(side, replace(seen, trace=seen.trace.but(twin=twin)))


def _candidate(pair: Pair) -> Measurement | None:
    """The head's record. OpenCL work is proved by its fingerprint, or not at all."""
    sides = [side for side in (pair.base, pair.head) if side and side.runs and not side.is_opencl]
    work = {repr([(x.code, x.global_size, x.count) for x in side.launches]) for side in sides}
    return pair.head if len(sides) == 2 and len(work) == 1 and pair.is_timed else None


def _address(entry: Entry, side: Side) -> object:
    target, root = entry.target, side.project.root
    return replace(
        target, file=Path(shown(target.file, root)), suite=Path(shown(target.suite, root))
    )


def _may_be_absent(sides: Sides) -> Callable[[str], bool]:
    configs = {side.project.config_name for side in sides}
    project = (sides.base or sides.head).project
    is_ignored = ignore_patterns(project.config.ignore, project.config_name.rpartition("/")[0])
    return lambda name: name in configs or is_ignored(name)

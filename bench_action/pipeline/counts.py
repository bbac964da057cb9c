"""Counts instructions and memory accesses on Oclgrind, at a size that an interpreter can finish."""

import re
from collections.abc import Iterator, Mapping, Sequence

from bench_action.errors import UserError, did_you_mean
from bench_action.measure import catalog, selection
from bench_action.measure.lock import device_lock
from bench_action.measure.side import Side
from bench_action.measure.suites import probe
from bench_action.measure.worker import Fault
from bench_action.pipeline.request import Observer, Request
from bench_action.results.model import Counts, Device, Evidence, Measurement
from bench_action.units import plural, some_of
from bench_action.verdict.sides import Sides

_SIMULATOR = "oclgrind"
_CAPS = (64, 256, 1024, 4096)
_ENOUGH = 50_000  # instructions; in fewer, a kernel's fixed costs outweigh its loops
_TIMEOUT_S = 30
_EXTENTS = re.compile(r"\d+(x\d+)*")


def add_counts(
    request: Request, observer: Observer, evidence: Evidence, head: Side, base: Side | None
) -> None:
    """Count each OpenCL benchmark whose work changed. What cannot be counted is a warning."""
    if not (head.project.config.counts if request.counts is None else request.counts):
        return
    pairs = {
        id: pair
        for id, pair in Sides(evidence).pairs.items()
        if pair.head and pair.head.is_sound and pair.head.launches and not pair.identical
    }
    if not pairs:
        return
    observer.stage(f"Counting instructions of {plural(len(pairs), 'benchmark')}", len(pairs))
    settings = selection.settings(request.settings)
    counters = [_Counter(side, settings) for side in (head, base) if side]
    try:
        counters[0].open()
    except (UserError, Fault):
        evidence.warnings.append(
            "Instructions were not counted: Oclgrind cannot be opened. Install it; on Debian and "
            "Ubuntu the package is oclgrind."
        )
        return
    failures = {}
    for id, pair in pairs.items():
        assert pair.head
        is_paired = base and pair.is_comparable and pair.base and pair.base.launches
        records = [pair.head, pair.base] if is_paired and pair.base else [pair.head]
        stored = pair.base.counts if pair.base and not base and pair.is_comparable else None
        sizes = [stored.size] if stored else _sizes(pair.head, head)
        # The interpreter takes every core, which another run may be timing on.
        with device_lock(Device(name="the CPU", kind="simulator"), observer.stage):
            if failure := _count(counters, records, sizes):
                failures[id] = failure
        observer.advance(id)
    if failures:
        first = next(iter(failures))
        evidence.warnings.append(
            f"Instructions were not counted for {some_of(list(failures))} ({first}: "
            f"{failures[first]}). Name a small size as `count_at` in [benchmarks.{first}]."
        )


def _count(
    counters: Sequence["_Counter"], records: Sequence[Measurement], sizes: Sequence[dict[str, str]]
) -> str | None:
    """Keep the counts at the first size that is large enough; if there are none, say why."""
    failure = None
    for size in sizes:
        try:
            found = [c.count(record, size) for c, record in zip(counters, records, strict=False)]
        except (Fault, UserError) as fault:
            if "hung" in str(fault):
                failure = f"Oclgrind took over {_TIMEOUT_S} s"
                break
            failure = str(fault).splitlines()[0].rstrip(".")
            continue
        for record, counts in zip(records, found, strict=True):
            record.counts = counts
        if max(counts.values["instructions"] for counts in found) >= _ENOUGH:
            break
    return None if records[0].counts else failure


def _sizes(record: Measurement, side: Side) -> list[dict[str, str]]:
    """The parameters to try, smallest first."""
    params = record.workload.params if record.workload else {}
    named = side.project.config.overrides_for(record.id).count_at
    if named is None:
        ladder = dict.fromkeys(tuple(_capped(params, cap)) for cap in _CAPS)
        return [dict(rung) for rung in ladder]
    for name in sorted(named.keys() - params.keys()):
        hint = did_you_mean(name, params) or f" It has: {', '.join(params) or 'none'}."
        raise UserError(
            f"{side.project.config_name}: count_at names '{name}', which is no parameter of "
            f"{record.id}.{hint}"
        )
    return [{name: str(value) for name, value in named.items()}]


def _capped(params: Mapping[str, str], cap: int) -> Iterator[tuple[str, str]]:
    for name, value in params.items():
        if _EXTENTS.fullmatch(value):
            yield name, "x".join(str(min(int(extent), cap)) for extent in value.split("x"))


class _Counter:
    def __init__(self, side: Side, settings: Sequence[selection.Setting]) -> None:
        self._side = side
        self._settings = settings
        self._entries = catalog.discover(side)
        self._traits = probe(side, "traits") or {}
        side.close()  # Oclgrind reads its settings when a process opens it

    def open(self) -> None:
        self._side.worker(_SIMULATOR).call("identify")
        self._side.close()

    def count(self, record: Measurement, size: dict[str, str]) -> Counts:
        entry, worker = self._entries[record.id], self._side.worker(_SIMULATOR)
        params = record.workload.params if record.workload else {}
        for setting in self._settings:
            entry.apply(setting)
        smaller = {name: value for name, value in size.items() if params.get(name, value) != value}
        worker.timeout = _TIMEOUT_S
        reply = worker.call(
            "count",
            file=str(entry.file),
            suite=str(entry.suite),
            id=record.id,
            overrides=entry.overrides | smaller,
            traits={} if record.device else self._traits,
        )
        return Counts(size=size, **reply)

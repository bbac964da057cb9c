"""Counts instructions and memory accesses on Oclgrind, at a size that an interpreter can finish."""

import contextlib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from bench_action.errors import UserError, did_you_mean
from bench_action.processes.lock import device_lock
from bench_action.processes.pool import Pool
from bench_action.processes.worker import Fault, Hang
from bench_action.profiles.counts.in_worker import Count
from bench_action.progress import Progress
from bench_action.results.model import Counts, Device, Measurement
from bench_action.sources.functions.discovery import Entry
from bench_action.sources.functions.subject import Subject
from bench_action.units import plural, some_of
from bench_action.variants.variant import Variant
from bench_action.worker import messages

_SIMULATOR = "oclgrind"
_CAPS = (64, 256, 1024, 4096)
_ENOUGH = 50_000  # instructions; in fewer, a kernel's fixed costs outweigh its loops
_TIMEOUT_S = 30
_NOT_INSTALLED = (
    "Instructions were not counted: Oclgrind cannot be opened. Install it; on Debian and Ubuntu "
    "the package is oclgrind."
)
_EXTENTS = re.compile(r"\d+(x\d+)*")


def count_instructions(
    subjects: Sequence[Subject], pool: Pool, device: Device, progress: Progress
) -> tuple[dict[tuple[str, str], Counts], list[str]]:
    """By side and id. What cannot be counted is a warning."""
    if not subjects:
        return {}, []
    progress.stage(f"Counting instructions of {plural(len(subjects), 'benchmark')}", len(subjects))
    head, traits = subjects[0].entries["head"].variant, {}
    try:
        pool.lease(head, _SIMULATOR).call(messages.Identify())
    except (UserError, Fault):
        return {}, [_NOT_INSTALLED]
    with contextlib.suppress(Fault):
        traits = pool.in_use(head).call(messages.Traits())
    found: dict[tuple[str, str], Counts] = {}
    failures = {}
    # The interpreter takes every core, which another run may be timing on.
    cores = device_lock(Device(name="the CPU", kind="cpu"), progress.stage)
    with cores if device.kind in ("gpu", "accelerator") else contextlib.nullcontext():
        for subject in subjects:
            id, counted = subject.head.id, _count(subject, pool, traits)
            if isinstance(counted, str):
                failures[id] = counted
            else:
                found |= {(side, id): counts for side, counts in counted.items()}
            progress.advance(id)
    return found, [
        f"Instructions were not counted for {some_of(list(failures))} ({id}: {why}). Name a "
        f"small size as `count_at` in [benchmarks.{id}]."
        for id, why in list(failures.items())[:1]
    ]


def _count(subject: Subject, pool: Pool, traits: Mapping[str, Any]) -> dict[str, Counts] | str:
    """Each side's counts at the first size that is large enough; or why there are none."""
    head, base, entries = subject.head, subject.base, dict(subject.entries)
    stored = base.counts if base and "base" not in entries else None
    if not (base and base.is_opencl):
        entries.pop("base", None)
    params = head.workload.params if head.workload else {}

    def at(entry: Entry, size: dict[str, str]) -> Counts:
        smaller = {name: value for name, value in size.items() if params.get(name, value) != value}
        request = Count(replace(entry.target, overrides=entry.target.overrides | smaller))
        worker = pool.lease(entry.variant, _SIMULATOR, traits={} if head.device else traits)
        return Counts(size=size, **worker.call(request, _TIMEOUT_S))

    found: dict[str, Counts] = {}
    failure = ""
    for size in [stored.size] if stored else _sizes(head, entries["head"].variant):
        try:
            found = {side: at(entry, size) for side, entry in entries.items()}
        except Hang:
            return found or f"Oclgrind took over {_TIMEOUT_S} s"
        except (Fault, UserError) as fault:
            failure = str(fault).splitlines()[0].rstrip(".")
        if any(counts.values["instructions"] >= _ENOUGH for counts in found.values()):
            break
    return found or failure


def _sizes(record: Measurement, variant: Variant) -> list[dict[str, str]]:
    """The parameters to try, smallest first."""
    params = record.workload.params if record.workload else {}
    named = variant.project.config.overrides_for(record.id).count_at
    if named is None:
        ladder = dict.fromkeys(tuple(_capped(params, cap)) for cap in _CAPS)
        return [dict(rung) for rung in ladder]
    for name in sorted(named.keys() - params.keys()):
        hint = did_you_mean(name, params) or f" It has: {', '.join(params) or 'none'}."
        raise UserError(
            f"{variant.project.config_name}: count_at names '{name}', which is no parameter of "
            f"{record.id}.{hint}"
        )
    return [{name: str(value) for name, value in named.items()}]


def _capped(params: Mapping[str, str], cap: int) -> Iterator[tuple[str, str]]:
    for name, value in params.items():
        if _EXTENTS.fullmatch(value):
            yield name, "x".join(str(min(int(extent), cap)) for extent in value.split("x"))

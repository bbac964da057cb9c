"""Counts instructions and memory accesses on Oclgrind, at a size that an interpreter can finish."""

import contextlib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from bench_action.errors import UserError, did_you_mean
from bench_action.measure.probe import Probe, Profile
from bench_action.measure.side import Side
from bench_action.processes.lock import device_lock
from bench_action.processes.worker import Fault, Hang
from bench_action.profiles.counts.in_worker import Count
from bench_action.results.model import Counts, Device, Measurement
from bench_action.units import plural, some_of
from bench_action.verdict.comparison import Comparison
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


class Counter(Probe):
    def collect(self, comparison: Comparison) -> Profile:
        """Count each OpenCL benchmark whose work changed. What cannot be counted is a warning."""
        scene = self.scene
        pairs = {
            id: (pair.head, pair.base if pair.is_comparable else None)
            for id, pair in comparison.pairs.items()
            if pair.head and pair.head.is_sound and pair.head.is_opencl and not pair.identical
        }
        if not pairs:
            return Profile()
        scene.stage(f"Counting instructions of {plural(len(pairs), 'benchmark')}", len(pairs))
        try:
            with contextlib.closing(scene.head.new_worker(_SIMULATOR)) as worker:
                worker.call(messages.Identify())
        except (UserError, Fault):
            return Profile(warnings=[_NOT_INSTALLED])
        self._traits = scene.head.ask(messages.Traits()) or {}
        found: dict[tuple[str, str], dict[str, Counts]] = {}
        failures = {}
        # The interpreter takes every core, which another run may be timing on.
        cores = device_lock(Device(name="the CPU", kind="cpu"), lambda why: scene.stage(why, None))
        with cores if scene.device.kind in ("gpu", "accelerator") else contextlib.nullcontext():
            for id, (head, base) in pairs.items():
                sides = [
                    scene.head,
                    *([scene.base] if scene.base and base and base.is_opencl else []),
                ]
                stored = base.counts if base and not scene.base else None
                counted = self._count(
                    sides, head, [stored.size] if stored else _sizes(head, scene.head)
                )
                if isinstance(counted, str):
                    failures[id] = counted
                else:
                    found |= {(side, id): {"counts": counts} for side, counts in counted.items()}
                scene.advance(id)
        warnings = [
            f"Instructions were not counted for {some_of(list(failures))} ({id}: {why}). Name a "
            f"small size as `count_at` in [benchmarks.{id}]."
            for id, why in list(failures.items())[:1]
        ]
        return Profile(of_benchmarks=found, warnings=warnings)

    def _count(
        self, sides: Sequence[Side], record: Measurement, sizes: Sequence[dict[str, str]]
    ) -> dict[str, Counts] | str:
        """Each side's counts at the first size that is large enough; or why there are none."""
        found: dict[str, Counts] = {}
        failure = ""
        for size in sizes:
            try:
                found = {side.name: self._at(side, record, size) for side in sides}
            except Hang:
                return found or f"Oclgrind took over {_TIMEOUT_S} s"
            except (Fault, UserError) as fault:
                failure = str(fault).splitlines()[0].rstrip(".")
            if any(counts.values["instructions"] >= _ENOUGH for counts in found.values()):
                break
        return found or failure

    def _at(self, side: Side, record: Measurement, size: dict[str, str]) -> Counts:
        target = self.scene.entries[side.name, record.id].target
        params = record.workload.params if record.workload else {}
        smaller = {name: value for name, value in size.items() if params.get(name, value) != value}
        request = Count(replace(target, overrides=target.overrides | smaller))
        worker = side.home(record.id).worker(
            _SIMULATOR, posing_as={} if record.device else self._traits
        )
        return Counts(size=size, **worker.call(request, _TIMEOUT_S))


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

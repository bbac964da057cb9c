"""What a source offers, what it is asked to do in a round, and what it gives back.

A round has up to two sides, named "base" and "head", whichever variants they are.
"""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from bench_action.policy import Policy
from bench_action.processes.worker import Fault
from bench_action.results.model import Device, Measurement, Outline, RunStatus, Spec
from bench_action.variants.variant import Variant
from bench_action.worker.protocol import Memory

Processes = Literal["shared", "fresh", "serial"]
"""`shared`: each side's process runs other benchmarks too. `fresh`: it has run none.
`serial`: a side's process ends before the other's starts, for sides that compete for something."""


@dataclass(frozen=True)
class Offer:
    """A benchmark that a variant has. A file that does not load is one, named after the file."""

    spec: Spec
    variant: Variant
    entry: object = None
    """What its source needs to run it; `None` where it cannot be run."""
    result: RunStatus = field(default_factory=RunStatus)

    @property
    def file(self) -> str:
        return self.spec.source.file if self.spec.source else ""

    @property
    def is_unloaded_file(self) -> bool:
        return self.spec.is_unloaded_file


@dataclass(frozen=True)
class FirstRound:
    """What only the first round of a benchmark is told."""

    stored: Sequence[Measurement] = ()
    """A baseline's records of it, which stand in for a base that is not being run."""
    always_times: Sequence[str] = ()
    """The sides to time even if both do the same work."""
    only: Sequence[str] = ()
    """Of a command's benchmarks, just those are wanted whose names begin with one of these."""


@dataclass(frozen=True)
class Task:
    """One round of one benchmark, or of one command."""

    offers: Mapping[str, Offer]
    """By side."""
    policy: Policy
    start: object
    """A `FirstRound`, or the `state` that the last round left."""
    processes: Processes = "shared"
    samples: int | None = None
    extra_work: bool = False
    """Slow the head by a known share, to calibrate with."""
    is_extra: bool = False
    """The verdict can do without it, so what would end the run only ends this benchmark."""
    ids: Collection[str] | None = None
    """Those of a command's records that the round is for; by default, all."""


@dataclass(frozen=True)
class RoundSettings:
    """What the benchmarks of one round have in common."""

    size: int = 1
    forks: bool = False
    rounds_follow: bool = False


@dataclass(frozen=True)
class Description:
    """What a side's benchmark turned out to be, in its first round."""

    records: Sequence[Measurement]
    """With no samples. A command has one for each figure that it reports."""
    device: Device | None = None
    programs: Mapping[str, dict[str, Outline]] = field(default_factory=dict)
    warnings: Sequence[str] = ()


@dataclass(frozen=True, slots=True)
class Reading:
    """One record's part of one round."""

    result: RunStatus | None = None
    samples: list[float] | None = None
    batch: int = 1
    host_times: Sequence[float] = ()
    launch_times: Sequence[float] = ()
    memory: Memory | None = None


@dataclass(frozen=True)
class Outcome:
    """Each mapping is by side."""

    readings: Mapping[str, Mapping[str, Reading]]
    """Then by id."""
    faults: Mapping[str, Fault] = field(default_factory=dict)
    descriptions: Mapping[str, Description] = field(default_factory=dict)
    state: object = None
    """For its source to begin the next round with."""
    cost: float = 0.0
    """Seconds, without the start of a process."""
    was_shared: bool = False
    """Another benchmark or round has left its mark on its process, as none has on a fresh one."""
    may_fork: bool = True
    """It works on a device, so a fork of an earlier round's template will do."""
    has_host_time: bool = False
    """Its time is not the device's alone, so a template's addresses can sway it in every round."""
    parts: Mapping[str, Hashable] = field(default_factory=dict)
    """By id: which of the round's parts gave it, where a later round can run only some."""

    def cost_of(self, ids: Collection[str]) -> float:
        """Of a round for these alone."""
        if not all(id in self.parts for id in ids):
            return self.cost
        return self.cost * len({self.parts[id] for id in ids}) / len(set(self.parts.values()))

    def has_samples(self, side: str) -> bool:
        return any(r.samples is not None for r in self.readings.get(side, {}).values())

"""One side of a comparison, and the runs before it."""

from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import Field, FiniteFloat
from pydantic.json_schema import SkipJsonSchema

from bench_action import limits
from bench_action.results.model.base import FORMAT_VERSION, Frozen, Many
from bench_action.results.model.device import Device, GpuHealth, Peak
from bench_action.results.model.measurement import Measurement
from bench_action.results.model.reach import FileReach
from bench_action.results.model.rule import Verify
from bench_action.results.model.trace import Outline


class HistoryEntry(Frozen):
    """One earlier run on the main branch, reduced to a number for each benchmark."""

    commit: str | None = None
    created: datetime
    device: Device | None = None
    values: dict[str, FiniteFloat]
    work: dict[str, str] = {}
    """Short fingerprints: between entries with the same one, any difference is noise."""
    units: dict[str, str] = {}
    """Of the values that are not in ns."""
    higher: list[str] = []
    """The ids for which higher is better."""
    overheads: dict[str, dict[str, FiniteFloat]] | None = None
    """By id, its `host` in ns and its `memory` in MiB."""
    control: FiniteFloat | None = None
    was: dict[str, str] | None = None
    """The renames that it was stored under: each new id with its old one."""

    @property
    def hardware(self) -> str | None:
        return self.device.key if self.device else None


class Results(Frozen):
    """One side of a comparison. With `history`, it is a baseline."""

    format: Literal["bench-action/results"] = "bench-action/results"
    format_version: int = FORMAT_VERSION
    created: datetime = Field(default_factory=lambda: datetime.now(UTC).replace(microsecond=0))
    commit: str | None = None
    dirty: bool = False
    tool: str | None = None
    """The format that it was imported from; `None` for what bench-action measured."""
    device: Device | None = None
    peak: Peak | None = None
    benchmarks: Annotated[Many[Measurement], Field(max_length=limits.BENCHMARKS)] = []
    programs: dict[str, dict[str, Outline]] = {}
    """By the digest that launches name, then by file."""
    reach: Many[FileReach] = []
    """In a baseline, what its benchmarks ran and read."""
    deselected: list[str] = []
    """Ids that the selection or the shard leaves out on both sides."""
    dormant: list[str] = []
    """Ids that the selection takes on the base and no longer takes here."""
    verify: list[Verify] = []
    """In a baseline, those that it was stored under; `derived` and `was` likewise."""
    derived: dict[str, str] = {}
    was: dict[str, str] = {}
    control: list[FiniteFloat] = []
    """The control kernel's time in each round."""
    gpu: GpuHealth | None = None
    warnings: list[str] = []
    history: Many[HistoryEntry] = []
    """Earlier runs, oldest first, without this one."""
    possible_errors: SkipJsonSchema[dict[str, str]] = Field({}, exclude=True)
    """By name, lines of a tool's output that are errors if a benchmark has that name."""

    def by_id(self) -> dict[str, Measurement]:
        return {benchmark.id: benchmark for benchmark in self.benchmarks}

    def known_ids(self) -> list[str]:
        return [*(b.id for b in self.benchmarks), *self.deselected, *self.dormant]

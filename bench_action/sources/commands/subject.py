"""One of a command's benchmarks after its rounds, as profiles and counts are given it."""

from collections.abc import Mapping
from dataclasses import dataclass

from bench_action.results.model import Measurement
from bench_action.sources.commands import harnesses
from bench_action.sources.commands.discovery import Entry
from bench_action.sources.commands.harnesses import Harness, Name


@dataclass(frozen=True)
class Side:
    entry: Entry
    record: Measurement
    name: Name | None
    """What its harness calls it, where that can run it alone."""

    @property
    def is_whole(self) -> bool:
        return self.record.id == self.record.command

    @property
    def harness(self) -> Harness | None:
        return harnesses.known(self.entry.command) if self.name else None


@dataclass(frozen=True)
class Subject:
    id: str
    sides: Mapping[str, Side]
    """The base's only where it was run, and can be compared."""

    @property
    def can_be_profiled(self) -> bool:
        """The project compiles it, and it can be run alone on both sides."""
        return len(self.sides) == 2 and all(
            side.name or (side.is_whole and side.entry.variant.isolation.is_built)
            for side in self.sides.values()
        )

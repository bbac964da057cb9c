"""What jobs have found, in a log that only grows."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from bench_action.checks.findings import Checked
from bench_action.results.counters import Counters
from bench_action.results.model import (
    CallProfile,
    Counts,
    Device,
    FileReach,
    GpuHealth,
    Peak,
    Reach,
)
from bench_action.schedule.goal import ComparisonName
from bench_action.schedule.jobs import Discover, Run
from bench_action.sources.functions.reach.stored import Cleared
from bench_action.sources.model import Offer, Outcome
from bench_action.variants.variant import Variant

_FAULTY = ("failed", "error", "unavailable")


@dataclass(frozen=True)
class Found:
    """One file's benchmarks, or a config's commands."""

    job: Discover
    offers: Sequence[Offer]
    seconds: float = 0.0
    opened_change: bool = False
    """The head opened a file that the change edits."""
    reach: Reach | None = None
    """Of a script, where that is being recorded."""
    was_shared: bool = False
    """It is a script, and others may have run beside it."""


@dataclass(frozen=True)
class Identified:
    device: Device


@dataclass(frozen=True)
class Measured:
    job: Run
    outcome: Outcome
    seconds: float = 0.0
    opened_change: bool = False

    def is_sound(self, side: str) -> bool:
        """In this round, the side ran and was right."""
        outcome = self.outcome
        if side in outcome.faults:
            return False
        if side in outcome.descriptions:
            return any(record.is_sound for record in outcome.descriptions[side].records)
        results = (reading.result for reading in outcome.readings.get(side, {}).values())
        return any(result is None or result.status not in _FAULTY for result in results)


@dataclass(frozen=True)
class RoundEnded:
    overhead: float = 0.0
    """Its seconds beyond what its benchmarks cost."""
    control: float | None = None
    """The time of the control kernel."""
    gpu: GpuHealth | None = None
    """Over all rounds so far."""


@dataclass(frozen=True)
class Unreached:
    comparison: ComparisonName
    ids: Collection[str]
    token: str
    """Drawn anew, and stored with both sides, so that no other run's record matches."""


@dataclass(frozen=True)
class Skipped:
    cleared: Cleared
    token: str


@dataclass(frozen=True)
class Recorded:
    reach: list[FileReach]


@dataclass(frozen=True)
class Explained:
    profiles: Mapping[str, CallProfile] = field(default_factory=dict)
    counts: Mapping[tuple[str, str], Counts] = field(default_factory=dict)
    """By side and id."""
    peak: Peak | None = None
    warnings: Sequence[str] = ()
    counters: Mapping[tuple[str, str], Counters] = field(default_factory=dict)


Fact = (
    Found
    | Identified
    | Measured
    | RoundEnded
    | Checked
    | Skipped
    | Unreached
    | Recorded
    | Explained
)
Kind = TypeVar("Kind", bound=Fact)


class Log:
    """Nothing is taken back. `records.py` selects the samples that count."""

    def __init__(self) -> None:
        self._facts: dict[type, list[Fact]] = defaultdict(list)
        self._runs: dict[tuple[ComparisonName, str], list[Measured]] = defaultdict(list)
        self._offers: dict[Variant, dict[str, Offer]] = defaultdict(dict)
        self._asked: dict[Variant, list[Discover]] = defaultdict(list)

    def add(self, fact: Fact) -> None:
        self._facts[type(fact)].append(fact)
        if isinstance(fact, Measured):
            self._runs[fact.job.comparison, fact.job.origin].append(fact)
        elif isinstance(fact, Found):
            offers, asked = self._offers[fact.job.variant], self._asked[fact.job.variant]
            if not (asked and asked[-1] is fact.job):
                asked.append(fact.job)
            for offer in fact.offers:
                offers.pop(offer.file, None)  # it did not load at an earlier try
                offers[offer.spec.id] = offer

    def all(self, kind: type[Kind]) -> Sequence[Kind]:
        return self._facts[kind]  # type: ignore[return-value]

    def last(self, kind: type[Kind]) -> Kind | None:
        return next(reversed(self.all(kind)), None)

    def runs(self, comparison: ComparisonName, origin: str) -> Sequence[Measured]:
        return self._runs.get((comparison, origin), ())

    def has_runs(self, comparison: ComparisonName) -> bool:
        return any(name == comparison for name, _ in self._runs)

    def has_stages(self) -> bool:
        """Whether the first rounds are over."""
        return any(runs[-1].job.stage for runs in self._runs.values())

    def benchmarks(self) -> list[Sequence[Measured]]:
        """The runs of each benchmark in each comparison."""
        return list(self._runs.values())

    def offers(self, variant: Variant) -> Mapping[str, Offer]:
        """By id."""
        return self._offers[variant]

    @property
    def cleared(self) -> Cleared:
        """What is not to be started."""
        return skipped.cleared if (skipped := self.last(Skipped)) else Cleared()

    def has_asked(self, variant: Variant, file: str | None = None, alone: bool = False) -> bool:
        jobs = (job for job in self._asked[variant] if job.is_alone or not alone)
        return any(job.files is None or file in job.files for job in jobs)

"""What the planner can ask for. `run/executor.py` does each, and gives back facts."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from bench_action.checks.commands.run import Subject as CommandSubject
from bench_action.results.model import FileReach, RunStatus, Spec
from bench_action.schedule.goal import ComparisonName
from bench_action.schedule.stopping import StoppingRule
from bench_action.sources.commands import reach as command_reach
from bench_action.sources.commands import subject as command_subject
from bench_action.sources.functions.discovery import Entry
from bench_action.sources.functions.reach.live import Candidate
from bench_action.sources.functions.subject import Subject
from bench_action.sources.model import FirstRound, Task
from bench_action.variants.sides import Side
from bench_action.variants.variant import Variant


@dataclass(frozen=True)
class Discover:
    """Sets a variant up, and finds its benchmarks."""

    side: Side
    variant: Variant
    files: Collection[str] | None = None
    """`None` for all."""
    is_alone: bool = False
    """With no other variant's process alive, and one script at a time."""
    known: Mapping[str, Sequence[Spec] | RunStatus] = field(default_factory=dict)
    """The files that need not be loaded, with their benchmarks or their fault."""
    only_names: bool = False
    """Nothing will be measured."""


@dataclass(frozen=True)
class Identify:
    """Opens the device."""


@dataclass(frozen=True)
class Stage:
    """The rounds from one look at a benchmark to the next."""

    number: int
    rule: StoppingRule
    ids: Collection[str]
    """The records that these rounds count for. A command may report the others too."""
    left: int
    """With this round."""
    is_obligatory: bool = True


@dataclass(frozen=True)
class Run:
    """One benchmark's part of a round."""

    comparison: ComparisonName
    origin: str
    task: Task
    stage: Stage | None = None
    """`None` in its first round."""

    @property
    def is_first(self) -> bool:
        return isinstance(self.task.start, FirstRound)


@dataclass(frozen=True)
class Round:
    """Runs each in turn, in processes that no earlier round has used."""

    runs: Sequence[Run]
    keeps_templates: bool = False
    """All are timed by a device's clock, so their processes may be forked."""
    title: str | None = None
    """Where it begins a stage."""

    @property
    def is_first(self) -> bool:
        return self.runs[0].is_first


@dataclass(frozen=True)
class CheckResults:
    """Tries other inputs."""

    subjects: Sequence[Subject]
    commands: Sequence[CommandSubject] = ()


@dataclass(frozen=True)
class SkipUnreached:
    """Sets both sides up, and compares what they differ in with the base's stored reach."""

    needed: Collection[str]
    """The ids that expressions name."""


@dataclass(frozen=True)
class RecordReach:
    files: Sequence[tuple[FileReach, Sequence[Entry]]]
    """What is known of each, and its benchmarks that are yet to be run for it."""


@dataclass(frozen=True)
class ProveUnreached:
    comparison: ComparisonName
    base: Variant
    candidates: Sequence[Candidate]


@dataclass(frozen=True)
class ProveSameCommands:
    comparison: ComparisonName
    candidates: Sequence[command_reach.Candidate]


@dataclass(frozen=True)
class Explain:
    """The untimed extras, after the last round."""

    slower: Sequence[tuple[Subject, float]]
    """To profile, the worst first, each with its change."""
    to_count: Sequence[Subject]
    peak: Literal["measure", "recall"] | None
    """How to come by the device's limits, if they are wanted."""
    on_cuda: Sequence[Subject] = ()
    """To read hardware counters of, the worst first."""
    slower_commands: Sequence[tuple[command_subject.Subject, float]] = ()
    commands_to_count: Sequence[command_subject.Subject] = ()


Job = (
    Discover
    | Identify
    | Round
    | CheckResults
    | SkipUnreached
    | ProveUnreached
    | ProveSameCommands
    | RecordReach
    | Explain
)

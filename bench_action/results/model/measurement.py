"""One benchmark on one side."""

from typing import Literal

from pydantic import Field, FiniteFloat

from bench_action.results.model.base import Frozen
from bench_action.results.model.checks import FurtherChecks, RunStatus
from bench_action.results.model.profile import CallProfile
from bench_action.results.model.rule import StoredRule
from bench_action.results.model.series import Overhead, Series
from bench_action.results.model.spec import Spec
from bench_action.results.model.trace import Counts, Trace
from bench_action.results.model.workload import Setup


class Costs(Frozen):
    """What it takes beside its own time, and where that time goes."""

    overheads: dict[Literal["host", "memory"], Overhead] = Field(default_factory=dict)
    """In ns and in MiB."""
    counts: Counts | None = None
    counters: dict[str, dict[str, FiniteFloat]] = Field(default_factory=dict)
    """Nsight Compute's, by kernel, for CUDA work that got slower."""
    profile: CallProfile | None = None
    """On the head, for a callable that got slower."""
    cost: FiniteFloat | None = None
    """Seconds that one round of it takes, set-up included."""


class Measurement(StoredRule, Costs, FurtherChecks, Trace, Setup, RunStatus, Series, Spec):
    """One metric of one benchmark on one side, as files hold it: its parts' fields, flat."""

    @classmethod
    def of(cls, *parts: Spec | RunStatus | Setup) -> "Measurement":
        return cls(**{name: value for part in parts for name, value in vars(part).items()})

    @property
    def name_and_scope(self) -> tuple[str, str | None]:
        """The same in every file: a Go package joins an id only while another has that name."""
        return self.id.replace(f" ({self.group})", "", 1), self.group

    @property
    def is_sound(self) -> bool:
        """It ran, and its result is right or needs no check."""
        return self.status == "passed" or (self.status == "unchecked" and self.check_waived)

    @property
    def is_broken(self) -> bool:
        return not self.is_sound and self.status != "unavailable"


class OverheadRecord(Measurement):
    """An overhead as the benchmark `ID:host` or `ID:memory`. It is judged, and never stored."""

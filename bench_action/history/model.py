"""What `history` and `bisect` print as JSON, and render their other formats from."""

from datetime import datetime
from typing import Literal

from bench_action.results.model import FORMAT_VERSION, Device, Location, Model

Cause = Literal["code", "driver", "driver or code", "hardware", "machine", "unknown"]
Direction = Literal["worse", "better", "steady", "too few runs"]


class Run(Model):
    commit: str | None = None
    created: datetime
    device: int | None = None
    """An index into the timeline's devices."""


class Change(Model):
    """A move to a new level that lasted."""

    run: int
    """The first run at the new level, as an index into the timeline's runs."""
    previous: int
    """The last run at the old level."""
    before: float
    after: float
    change: float | None
    """after / before - 1; `None` unless both are above 0."""
    worse: bool
    cause: Cause
    evidence: str
    """What was observed that points to the cause."""


class Trend(Model):
    id: str
    unit: str = "ns"
    better: Literal["lower", "higher"] = "lower"
    direction: Direction
    first: float
    """The level at the start."""
    level: float
    """The level now."""
    change: float | None
    """level / first - 1."""
    noise: float | None = None
    """How far a typical run lies from its level, as a fraction."""
    note: str | None = None
    changes: list[Change] = []
    values: list[float | None]
    """One for each of the timeline's runs; `None` where it was not measured."""


class Timeline(Model):
    """The runs of one job on one device, or on devices that took over from one another."""

    name: str = ""
    devices: list[Device] = []
    runs: list[Run]
    benchmarks: list[Trend]


class History(Model):
    format: Literal["bench-action/history"] = "bench-action/history"
    format_version: int = FORMAT_VERSION
    source: str
    repository_url: str | None = None
    timelines: list[Timeline]


class Commit(Model):
    hash: str
    subject: str = ""


class Step(Model):
    """One paired comparison of a bisection."""

    commit: Commit
    against: str
    state: Literal["good", "bad", "skipped"]
    change: float | None = None
    rounds: int = 0
    note: str | None = None


class Bisection(Model):
    format: Literal["bench-action/bisection"] = "bench-action/bisection"
    format_version: int = FORMAT_VERSION
    outcome: Literal["found", "range", "gradual", "unconfirmed", "no slowdown"]
    reason: str
    benchmark: str
    good: Commit
    bad: Commit
    total: float | None = None
    """The change from good to bad."""
    culprit: Commit | None = None
    """Set only where it was confirmed against its parent."""
    suspects: list[Commit] = []
    """Where there is no culprit: the commits that the search ended on, oldest first."""
    change: float | None = None
    """Of the culprit, or of the suspects together, against the commit before."""
    interval: tuple[float, float] | None = None
    p_value: float | None = None
    causes: list[str] = []
    changed_sources: list[Location] = []
    steps: list[Step] = []
    warnings: list[str] = []
    seconds: float | None = None

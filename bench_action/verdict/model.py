"""The report: what `--format json` prints, and what every other format is rendered from."""

import math
from datetime import datetime
from typing import Literal

from bench_action.policy import Allowance
from bench_action.results.model import (
    DEFAULT_THRESHOLD,
    FORMAT_VERSION,
    CallProfile,
    Counts,
    Device,
    Label,
    Launch,
    Location,
    Model,
    Peak,
    Severity,
    Status,
)
from bench_action.stats.estimate import exceeds, slowdown
from bench_action.units import format_change

Outcome = Literal[
    "regressed", "improved", "unchanged", "inconclusive", "new", "removed", "incomparable"
]
COMPARED: tuple[Outcome, ...] = ("regressed", "improved", "unchanged", "inconclusive")
_FAR = 1.5


class Summary(Model):
    """One side's samples, in the benchmark's unit."""

    median: float
    """The median of the processes' medians."""
    mean: float
    std_dev: float
    min: float
    max: float
    p90: float
    p95: float
    p99: float
    samples: int
    medians: list[float]
    """Of each process, in the order of the rounds."""
    quantiles: list[float]
    """Of all samples, at 0%, 5%, ... 100%."""
    rates: dict[str, float] = {}
    """`gflops`, `gbps`, `ns_per_UNIT`, `reference` (ns) and `of_reference` (percent), as known."""


class Objection(Model):
    """What speaks against a change. `gate.decide` says whether it fails."""

    severity: Severity
    acceptable: bool = True
    allowed: bool = False
    """The report's `accept_only` covers it."""


class RowCheck(Model):
    name: str
    status: Status | Literal["changed", "warning", "info"]
    """`failed` is a wrong result and `changed` a policy change; `info` fails on the base too."""
    message: str | None = None


class Waiver(Model):
    """What bench.toml needs for a failed check not to count."""

    table: str
    """The id or pattern under `[benchmarks]`."""
    skip_checks: list[str]


class RowOutcome(Model):
    """What was decided, and why."""

    id: str
    outcome: Outcome
    status: Status
    """Of the head's result check; of the base's for a removed benchmark."""
    base_status: Status | None = None
    fails: bool = False
    """This row fails the gate."""
    accepted: bool = False
    """It would have, but the change was accepted."""
    objection: Objection | None = None
    note: str | None = None
    """Why the outcome is what it is, where the figures do not say."""
    provenance: str | None = None
    """The end of `note`, where the sides did not each run the same benchmark of their own."""
    quarantine: str | None = None
    """Why it cannot fail the gate."""
    overhead_of: str | None = None
    """The benchmark whose host time or device memory it is."""
    was: str | None = None
    """Its id on the base, where it was renamed."""


class RowFigures(Model):
    """What was measured."""

    change: float | None = None
    statistic: Literal["median", "mean"] = "median"
    """What `change` is of: the mean where that shows a slowdown which the median does not."""
    interval: tuple[float, float] | None = None
    """For `change`, at 95% or more."""
    p_value: float | None = None
    tested: bool = False
    identical: bool = False
    """Both sides do the same work, so it was not compared by time."""
    rounds: int = 0
    unit: str = "ns"
    better: Literal["lower", "higher"] = "lower"
    base: Summary | None = None
    head: Summary | None = None


class RowRule(Model):
    """What it was judged by."""

    severity: Severity = "critical"
    threshold: float = DEFAULT_THRESHOLD
    """In percent, as applied."""
    own_threshold: float | None = None
    """Set where the run-to-run band widened `threshold`: what it was before."""


class RowCorrectness(Model):
    """Whether it ran, and was right."""

    checks: list[RowCheck] = []
    waiver: Waiver | None = None
    check_waived: bool = False
    is_untimed: bool = False
    """It is a function that unit tests call, which is only checked."""
    is_skipped: bool = False
    """It was not started, since the change is outside its stored reach."""
    message: str | None = None
    """What is wrong with the head, or why it is unavailable."""
    log: str | None = None
    """The head's output where it is broken, or else the base's where that is."""
    error_at: Location | None = None
    max_error: float | None = None
    cosine: float | None = None


class RowSetting(Model):
    """Where it belongs, and how it ran."""

    group: str | None = None
    label: Label | None = None
    source: Location | None = None
    device: str | None = None
    clock: Literal["device", "wall"] | None = None
    cache: Literal["warm", "cold"] | None = None
    of_peak: float | None = None
    """Percent of the device's measured limit: arithmetic or bandwidth, whichever is nearer."""


class RowCauses(Model):
    """What may explain a change."""

    launches: list[Launch] = []
    """The head's, for a regressed or improved benchmark."""
    causes: list[str] = []
    """What was seen to differ between the sides, a sentence each."""
    changed_sources: list[Location] = []
    """The head's lines whose code differs from the base's."""
    tuning: dict[str, str] = {}
    """The config that each autotuned kernel runs with on the head."""
    base_tuning: dict[str, str] = {}
    profile: CallProfile | None = None
    counts: Counts | None = None
    base_counts: Counts | None = None


class RowHistory(Model):
    history: list[float] = []
    """Its recent values on the main branch, oldest first."""
    change_points: list[int] = []
    """Indexes into `history` at which a new level starts."""


class Row(RowHistory, RowCauses, RowSetting, RowCorrectness, RowRule, RowFigures, RowOutcome):
    """One benchmark in a report. Its JSON holds its parts' fields, flat."""

    @property
    def is_blamed(self) -> bool:
        """It regressed, whatever its severity, or it fails the gate."""
        return self.outcome == "regressed" or self.fails

    @property
    def is_wrong_on_timed_inputs(self) -> bool:
        own = next((check.status for check in self.checks if check.name == "result"), self.status)
        return own == "failed"

    @property
    def is_changed(self) -> bool:
        """It computes something else than the base, which was not accepted."""
        return self.outcome == "incomparable" and bool(self.objection and self.objection.acceptable)

    @property
    def is_far_but_unchanged(self) -> bool:
        """It passes as unchanged, with figures that no reader would call so."""
        if self.outcome != "unchanged" or not (self.base and self.head):
            return False
        if self.change is not None:
            return not 1 / _FAR < 1 + self.change < _FAR
        low, high = sorted((self.base.median, self.head.median))
        return 0 < _FAR * low <= high

    @property
    def is_doubtful(self) -> bool:
        """It is inconclusive about a slowdown, and not merely about a gain."""
        ends = [slowdown(end, self.better == "higher") for end in self.interval or ()]
        is_cleared = bool(ends) and not exceeds(max(ends), self.threshold / 100)
        return self.outcome == "inconclusive" and not is_cleared

    @property
    def is_lost(self) -> bool:
        """A slowdown in it would have gone unseen. One that neither side can run has none."""
        if self.outcome == "new":
            return self.head is None and self.status != "unavailable"
        is_absent = self.status == self.base_status == "unavailable"
        return self.outcome not in COMPARED and not is_absent

    def in_words(self, change: float) -> str:
        """Its change, or an end of its interval."""
        if self.better == "higher":
            return format_change(change, "lower", "higher")
        return format_change(change, "faster" if self.unit == "ns" else "lower")

    def is_within(self, limit: float | None) -> bool:
        """Whether accepting a slowdown of this fraction covers it."""
        if limit is None or limit == math.inf:
            return limit is not None
        if self.change is None:
            return self.outcome == "unchanged"
        return not exceeds(slowdown(self.change, self.better == "higher"), limit)

    @property
    def is_from_zero(self) -> bool:
        """It regressed from 0, which allows no percentage."""
        return self.outcome == "regressed" and self.change is None

    @property
    def is_from_one_number(self) -> bool:
        """It was judged by a ratio alone."""
        has_note = self.note not in (None, self.provenance)
        return not self.tested and self.p_value is None and self.change is not None and has_note

    @property
    def is_from_one_process(self) -> bool:
        """It was tested on the samples of a single process, which understate noise."""
        sides = (self.base, self.head)
        return self.p_value is not None and any(side and len(side.medians) == 1 for side in sides)


class Term(Model):
    """A name in an expression, and its value."""

    name: str
    value: float
    unit: str = ""


class Check(Model):
    """One verify expression."""

    expr: str
    passed: bool | None = None
    """`None` when it was skipped."""
    severity: Severity = "critical"
    fails: bool = False
    accepted: bool = False
    objection: Objection | None = None
    """Acceptable where it compares with the base: a budget is moved by editing it."""
    benchmarks: list[str] = []
    """Where it is false, those that it compares with the base."""
    terms: list[Term] = []
    margin: float | None = None
    """How far from failing, as a share of the limit; negative when false."""
    note: str | None = None


class Derived(Model):
    name: str
    expr: str
    value: float | None = None
    base: float | None = None
    note: str | None = None


class PolicyChange(Model):
    subject: str
    """A benchmark's id, or an expression."""
    text: str
    """What happened to it, such as "was deleted"."""
    saved_input: str | None = None
    """The file with the inputs that show a changed result, on the machine that ran it."""
    replay: str | None = None
    """The command that shows a changed result again."""
    objection: Objection | None = None
    needs_acceptance: bool = False
    fails: bool = False


class Drift(Model):
    """The comparison with a pinned ref."""

    ref: str
    commit: str | None = None
    severity: Severity = "warning"
    benchmarks: list[Row] = []


class Report(Model):
    format: Literal["bench-action/report"] = "bench-action/report"
    format_version: int = FORMAT_VERSION
    verdict: Literal["pass", "fail"]
    reason: str
    """The verdict's reason in one plain sentence. It can hold benchmarks' names."""
    mode: Literal["none", "paired", "baseline"] = "none"
    compared: bool = False
    """At least one benchmark was compared. A pass without it is "not compared"."""
    accept: bool = False
    accept_only: list[Allowance] = []
    ignored: list[str] = []
    """The paths that changed, where `ignore` names them all and so nothing was run."""
    unfinished: list[str] | None = None
    """Set where the run was stopped, and so cannot pass: the ids that it had not decided yet."""
    benchmarks: list[Row] = []
    verify: list[Check] = []
    derived: list[Derived] = []
    policy: list[PolicyChange] = []
    drift: Drift | None = None
    warnings: list[str] = []

    created: datetime | None = None
    device: Device | None = None
    base_device: Device | None = None
    peak: Peak | None = None
    commit: str | None = None
    dirty: bool = False
    """The head has uncommitted changes on top of `commit`."""
    base_commit: str | None = None
    base_name: str | None = None
    command: str | None = None
    seconds: float | None = None

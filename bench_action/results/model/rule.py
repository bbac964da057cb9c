"""What judges a benchmark, as files hold it."""

from pydantic import Field

from bench_action.results.model.base import Frozen, Percent, Severity

DEFAULT_THRESHOLD = 5.0


class Rule(Frozen):
    """What one place says about judging a benchmark. `None` leaves it to the next."""

    threshold: Percent | None = None
    severity: Severity | None = None


class StoredRule(Frozen):
    """The rule that was in force when it was stored."""

    severity: Severity = "critical"
    threshold: Percent = DEFAULT_THRESHOLD
    quarantine: str | None = None
    skip_checks: list[str] = Field(default_factory=list)


class Verify(Frozen):
    expr: str
    severity: Severity = "critical"

"""The gate: the one place that says what fails."""

from typing import TypeVar

from bench_action.policy import Policy
from bench_action.verdict.model import COMPARED, Check, PolicyChange, Report, Row
from bench_action.verdict.reason import reason

Item = TypeVar("Item", Row, Check, PolicyChange)


def decide(report: Report, policy: Policy) -> Report:
    """The report with its verdict. Deciding again, by a stricter `fail_on`, only adds failures."""
    policy, drift = policy.but(accept=report.accept), report.drift
    rows = [ruled(row, policy) for row in report.benchmarks]
    checks = [ruled(check, policy) for check in report.verify]
    changes = [ruled(change, policy) for change in report.policy]
    drifted = [ruled(row, policy) for row in drift.benchmarks] if drift else []
    fails = any(item.fails for part in (rows, checks, changes, drifted) for item in part)
    decided = {
        "benchmarks": rows,
        "verify": checks,
        "policy": changes,
        "drift": drift and drift.model_copy(update={"benchmarks": drifted}),
        "verdict": "fail" if fails or report.unfinished is not None else "pass",
        "compared": any(row.outcome in COMPARED for row in rows),
    }
    report = report.model_copy(update=decided)
    return report.model_copy(update={"reason": reason(report)})


def ruled(item: Item, policy: Policy) -> Item:
    objection = item.objection
    if objection is None or not policy.gates(objection.severity):
        return item
    accepted = (policy.accept or objection.allowed) and objection.acceptable
    marks = {"needs_acceptance": True} if isinstance(item, PolicyChange) else {"accepted": accepted}
    return item.model_copy(update={"fails": not accepted, **marks})

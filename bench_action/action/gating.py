"""Applies the `fail-on` input to a report."""

from bench_action.action.inputs import FailOn
from bench_action.action.stored import Verdict
from bench_action.verdict.judge import conclude
from bench_action.verdict.model import Report


def tighten(report: Report, fail_on: FailOn) -> Report:
    """With `warning`, what has that severity fails as if it were critical."""
    if fail_on != "warning":
        return report
    for row in report.benchmarks:
        if row.outcome == "regressed" and row.severity == "warning" and not row.fails:
            row.accepted, row.fails = report.accept, not report.accept
    for check in report.verify:
        if check.passed is False and check.severity == "warning":
            check.accepted = report.accept and any(t.name.startswith("base.") for t in check.terms)
            check.fails = not check.accepted
    return conclude(report)


def apply(verdict: Verdict, fail_on: FailOn) -> None:
    for report in verdict.reports.values():
        tighten(report, fail_on)
    if fail_on == "never":
        verdict.advisory = list(verdict.reports)

"""Timings that were taken in different ways are never compared."""

import pytest

from bench_action.results.model import Method
from bench_action.verdict.judge import judge
from tests.support import evidence_of, measured, noisy_runs


def row_of(old, new, mode):
    base = measured("a", noisy_runs(100), clock="wall", method=old)
    head = measured("a", noisy_runs(1000), clock="wall", method=new)
    report = judge(evidence_of([base], [head], mode))
    return report, report.benchmarks[0]


@pytest.mark.parametrize(
    "method",
    [Method(gc=True), Method(timer="cpu"), Method(call_by_call=True), Method(reads_result=True)],
)
def test_a_baseline_from_before_the_way_of_timing_changed_is_incomparable(method):
    report, row = row_of(None, method, "baseline")

    assert row.outcome == "incomparable" and "earlier version" in row.note
    assert not row.fails and not report.policy


@pytest.mark.parametrize(
    ("old", "new"),
    [(None, Method()), (Method(), Method(call_by_call=True, reads_result=True))],
    ids=["as it was always timed", "the change adds a set-up and makes it async"],
)
def test_others_are_still_compared(old, new):
    assert row_of(old, new, "baseline")[1].outcome == "regressed"


@pytest.mark.parametrize(
    ("new", "words"), [(Method(gc=True), "garbage collector"), (Method(timer="cpu"), "timer")]
)
def test_another_timer_or_collector_is_a_policy_change(new, words):
    report, row = row_of(Method(), new, "paired")

    assert row.outcome == "incomparable" and words in str(report.policy)

"""The headline accounts for every benchmark."""

import pytest

from bench_action.report import render
from bench_action.report.view import View
from bench_action.results.model import Workload
from bench_action.verdict.judge import judge
from tests.support import evidence_of, judge_with, measured, noisy_runs

RUNS = noisy_runs(100)
MISSING = None


def report_of(base, head, level=100, accept=False, **fields):
    """One benchmark that compares, and `other` as each side has it."""
    sides = []
    for time, other in ((100, base), (level, head)):
        sides.append([measured("fine", noisy_runs(time))])
        if other is not MISSING:
            sides[-1].append(measured("other", **{"runs": RUNS, "source": None} | other))
    return judge_with(evidence_of(*sides, **fields), accept=accept)


BROKEN = {"runs": [], "status": "error", "message": "it crashed", "log": "no such file: data.bin"}
UNAVAILABLE = {"runs": [], "status": "unavailable", "message": "needs a GPU"}
LOSSES = {
    "missing from the head": ({}, MISSING),
    "the base is broken: it crashed": (BROKEN, {}),
    "the base is unavailable": (UNAVAILABLE, {}),
    "it is unavailable": ({}, UNAVAILABLE),
    "the head has no usable samples": ({}, {"runs": []}),
    "it has no samples": (MISSING, {"runs": []}),
    "a percentage needs values above 0": ({}, {"runs": [[0.0]] * 13}),
    "it had its unit changed": ({}, {"unit": "B"}),
    "it was resized": tuple({"workload": Workload(params={"n": n})} for n in "12"),
}


@pytest.mark.parametrize("why", LOSSES)
def test_what_was_lost_is_counted_and_named_with_its_reason(why):
    passing, failing = (report_of(*LOSSES[why], level) for level in (100, 150))
    assert (View(passing).status, failing.verdict) == ("warned", "fail")
    for report in (passing, failing):
        assert f"1 not compared (other: {why}" in report.reason
        assert "no regressions" not in report.reason


@pytest.mark.parametrize(
    ("base", "head", "words"),
    [(MISSING, {}, "1 new (other)"), (UNAVAILABLE, UNAVAILABLE, "1 unavailable (other)")],
)
def test_what_could_not_have_regressed_is_named_and_no_loss(base, head, words):
    report = report_of(base, head)
    assert report.reason == f"no regressions in 1 benchmark; {words}"
    assert View(report).status == "passed"


def test_an_accepted_deletion_is_named_and_needs_no_more_attention():
    report = report_of({}, MISSING, accept=True)
    assert "1 not compared" in report.reason and View(report).status == "passed"


def test_many_losses_for_many_reasons_still_make_one_sentence():
    broken = [measured(f"b{i}", **BROKEN | {"message": f"{i} " * 500}) for i in range(20)]
    head = [measured(f"b{i}", RUNS) for i in range(21)]
    reason = judge(evidence_of([*broken, head[-1]], head)).reason
    assert "20 not compared" in reason and "17 for other reasons" in reason and len(reason) < 500


@pytest.mark.parametrize("format", ["terminal", "github-summary", "html", "json"])
@pytest.mark.parametrize("others", [0, 1])
def test_a_broken_bases_log_is_shown(format, others):
    fine = [measured("fine", RUNS)] * others
    base, head = ([*fine, measured("k", **fields)] for fields in (BROKEN, {"runs": RUNS}))
    report = judge(evidence_of(base, head))
    assert BROKEN["log"] in render(report, format) and "k: the base is broken" in report.reason


def test_a_gross_slowdown_that_stays_unproven_is_named():
    report = report_of({"runs": [[100], [100]]}, {"runs": [[102], [1000]]})
    assert report.reason == "1 of 2 benchmarks inconclusive; other may be twice as slow or worse"


@pytest.mark.parametrize("files", [None, "lent"])
def test_a_base_whose_own_benchmarks_fail_to_load_is_not_said_to_lack_them(files):
    head = measured("k", RUNS)
    unloaded = measured(head.source.file, **BROKEN, lent=True, files=files)
    report = judge(evidence_of([unloaded], [head]))
    assert "it crashed" in report.benchmarks[0].note
    assert ("has no such benchmarks" in report.reason) == (files == "lent")
    assert (BROKEN["log"] in render(report, "terminal")) == (files != "lent")

"""Verdicts that other tools have got wrong."""

import pytest

from bench_action.errors import UserError
from bench_action.results.model import HistoryEntry, Results, Verify, Workload
from bench_action.verdict.judge import judge
from tests.support import (
    CPU,
    GPU,
    evidence_of,
    judge_with,
    measured,
    noisy_runs,
    with_base,
    with_head,
)


def pair(base_runs, head_runs, **fields):
    report = judge(evidence_of([measured("k", base_runs)], [measured("k", head_runs)], **fields))
    return report, report.benchmarks[0]


def history(values):
    created = Results().created
    return [HistoryEntry(created=created, device=CPU, values={"k": value}) for value in values]


@pytest.mark.parametrize("mode", ["paired", "baseline"])
def test_the_same_code_measured_twice_passes(mode):
    report, row = pair(noisy_runs(100, seed=1), noisy_runs(100, seed=2), mode=mode)
    assert (report.verdict, row.outcome) == ("pass", "unchanged")


def test_a_slowdown_fails_with_its_size_and_interval():
    report, row = pair(noisy_runs(100, seed=1), noisy_runs(112, seed=2))
    assert (report.verdict, row.outcome) == ("fail", "regressed")
    assert row.interval[0] < 0.12 < row.interval[1]
    assert row.p_value == pytest.approx(2 / 2**13)


@pytest.mark.parametrize("severity", ["warning", "info"])
def test_a_minor_benchmarks_slowdown_is_reported_and_passes(severity):
    base, head = ([measured("k", noisy_runs(t), severity=severity)] for t in (100, 150))
    report = judge(evidence_of(base, head))
    assert (report.verdict, report.benchmarks[0].outcome) == ("pass", "regressed")
    assert "no regressions" not in report.reason


def test_nothing_to_compare_does_not_pass():
    with pytest.raises(UserError, match=r"nothing to compare.*'old'.*'new'"):
        judge(evidence_of([measured("old", noisy_runs(1))], [measured("new", noisy_runs(1))]))


def test_a_subset_of_the_baseline_is_compared_and_the_rest_listed():
    base = [measured(id, noisy_runs(100)) for id in ("a", "b")]
    evidence = evidence_of(base, base[:1], mode="baseline")
    evidence = with_head(evidence, deselected=["b"])
    report = judge(evidence)
    assert (report.verdict, [row.id for row in report.benchmarks]) == ("pass", ["a"])
    assert any("not compared: b" in warning for warning in report.warnings)


@pytest.mark.parametrize(("budget", "verdict"), [(200, "pass"), (50, "fail")])
def test_with_no_baseline_budgets_still_gate(budget, verdict):
    evidence = evidence_of(None, [measured("k", noisy_runs(100))], mode="baseline")
    evidence = with_head(evidence, verify=[Verify(expr=f"k < {budget}")])
    report = judge(evidence)
    assert (report.verdict, report.compared) == (verdict, False)
    assert "no regressions" not in report.reason


def test_other_hardware_is_incomparable_and_both_are_named():
    evidence = evidence_of([measured("k", noisy_runs(1))], [measured("k", noisy_runs(9))])
    evidence = evidence.but(mode="baseline")
    evidence = with_base(evidence, device=GPU)
    report = judge(evidence)
    assert (report.verdict, report.benchmarks[0].outcome) == ("pass", "incomparable")
    assert report.reason.startswith("not compared")
    assert any(CPU.name in warning and GPU.name in warning for warning in report.warnings)


def test_a_gpu_in_another_slot_is_the_same_device():
    evidence = evidence_of([measured("k", noisy_runs(1))], [measured("k", noisy_runs(9))])
    evidence = evidence.but(mode="baseline")
    evidence = with_base(evidence, device=GPU.but(slot="1a"))
    evidence = with_head(evidence, device=GPU.but(slot="3b"))
    assert judge(evidence).verdict == "fail"


def test_three_samples_a_side_are_inconclusive_and_it_says_how_many_would_do():
    report, row = pair([[100, 101, 102]], [[120, 121, 122]], mode="baseline", device=None)
    assert (report.verdict, row.outcome) == ("pass", "inconclusive")
    assert "5 a side" in row.note


@pytest.mark.parametrize("mode", ["paired", "baseline"])
def test_different_sample_counts_compare_normally(mode):
    _, row = pair(noisy_runs(100, samples=4), noisy_runs(190, samples=30), mode=mode)
    assert row.outcome == "regressed"


def test_a_base_of_zero_gives_no_percentage():
    report, row = pair([[0.0] * 5] * 9, noisy_runs(100, rounds=9))
    assert (row.outcome, row.change) == ("incomparable", None)
    assert "no regressions" not in report.reason


@pytest.mark.parametrize(
    ("status", "verdict"),
    [("unavailable", "pass"), ("error", "fail"), ("failed", "fail"), ("unchecked", "fail")],
)
def test_only_a_skipped_benchmark_may_pass_without_a_right_result(status, verdict):
    head = [measured("k", noisy_runs(1)), measured("other", [], status=status, severity="info")]
    assert judge_with(evidence_of(None, head, mode="none"), accept=True).verdict == verdict


def test_a_wrong_result_that_is_faster_fails():
    head = [measured("k", noisy_runs(1), status="failed")]
    report = judge(evidence_of([measured("k", noisy_runs(100))], head))
    assert (report.verdict, report.reason) == ("fail", "k gives a wrong result")


@pytest.mark.parametrize("rounds", [2, 3, 5])
def test_a_gross_slowdown_does_not_pass_for_want_of_rounds(rounds):
    assert pair(noisy_runs(100, rounds), noisy_runs(300, rounds))[0].verdict == "fail"


def test_undecided_with_the_whole_interval_above_the_threshold_fails():
    report, row = pair(noisy_runs(100, 8, seed=1), noisy_runs(130, 8, seed=2), family=500)
    assert (report.verdict, row.outcome) == ("fail", "inconclusive")


def test_otherwise_undecided_passes_as_inconclusive():
    report, row = pair(noisy_runs(100, spread=0.3, seed=1), noisy_runs(100, spread=0.3, seed=2))
    assert (report.verdict, row.outcome) == ("pass", "inconclusive")
    assert "no regressions" not in report.reason


@pytest.mark.parametrize(("level", "verdict"), [(140, "pass"), (200, "fail")])
def test_with_no_history_the_band_is_cautious_but_a_doubling_fails(level, verdict):
    report, _ = pair(noisy_runs(100), noisy_runs(level), mode="baseline")
    assert report.verdict == verdict
    assert any("under about 60% cannot be detected" in warning for warning in report.warnings)


def test_a_steady_history_narrows_the_band_and_a_wild_one_never_hides_a_doubling():
    steady, wild = history([100, 101] * 5), history([100, 180] * 5)
    assert pair(noisy_runs(100), noisy_runs(115), mode="baseline", history=steady)[1].fails
    assert not pair(noisy_runs(100), noisy_runs(180), mode="baseline", history=wild)[1].fails
    assert pair(noisy_runs(100), noisy_runs(200), mode="baseline", history=wild)[1].fails


def test_the_control_kernel_shows_that_the_machine_moved():
    base, head = ([measured("k", noisy_runs(level))] for level in (100, 130))
    evidence = evidence_of(base, head, mode="baseline", history=history([100, 101] * 5))
    evidence = with_base(evidence, control=[10.0] * 8)
    evidence = with_head(evidence, control=[13.0] * 8)
    report = judge(evidence)
    assert report.verdict == "pass"
    assert any("the machine moved" in warning for warning in report.warnings)


def test_an_overridden_size_is_never_compared_with_another():
    base = measured("k", noisy_runs(1), workload=Workload(params={"n": "8"}))
    head = measured("k", noisy_runs(9), workload=Workload(params={"n": "64"}, overridden=True))
    report = judge(evidence_of([base], [head], mode="baseline"))
    assert (report.verdict, report.benchmarks[0].outcome) == ("pass", "incomparable")


def test_a_run_that_needed_no_opencl_is_on_the_same_machine():
    evidence = evidence_of([measured("k", noisy_runs(1))], [measured("k", noisy_runs(9))])
    evidence = evidence.but(mode="baseline")
    evidence = with_head(evidence, device=CPU.model_copy(update={"runtime": None}))
    assert judge(evidence).verdict == "fail"

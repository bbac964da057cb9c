"""A pull request does not judge itself."""

import pytest

from bench_action.results.model import Verify, Workload
from bench_action.verdict.judge import judge
from tests.support import GPU, evidence_of, judge_with, measured, noisy_runs, with_base, with_head

KEPT = measured("kept", noisy_runs(100))
BASE = measured("k", noisy_runs(100), workload=Workload(params={"n": "64"}), cache="cold")

ESCAPES = {
    "was deleted": None,
    "was resized": {"workload": Workload(params={"n": "8"})},
    "became unavailable": {"status": "unavailable", "runs": []},
    "opted out": {"status": "unchecked", "check_waived": True},
    "cache changed": {"cache": "warm"},
}


@pytest.mark.parametrize("words", ESCAPES)
def test_escaping_the_gate_fails_until_it_is_accepted(words):
    head = [KEPT] + ([BASE.model_copy(update=ESCAPES[words])] if ESCAPES[words] else [])
    report = judge(evidence_of([KEPT, BASE], head))
    assert report.verdict == "fail"
    assert words in report.policy[0].text
    assert judge_with(evidence_of([KEPT, BASE], head), accept=True).verdict == "pass"


def test_deleting_a_minor_benchmark_is_only_listed():
    report = judge(evidence_of([KEPT, BASE.model_copy(update={"severity": "info"})], [KEPT]))
    assert (report.verdict, report.policy[0].text) == ("pass", "was deleted")


@pytest.mark.parametrize("loosened", [{"threshold": 90.0}, {"severity": "info"}])
def test_loosening_its_own_setting_does_not_excuse_a_slowdown(loosened):
    report = judge(
        evidence_of([BASE], [BASE.model_copy(update={"runs": noisy_runs(150), **loosened})])
    )
    assert report.verdict == "fail"
    assert "the base's applies" in report.policy[0].text


def test_an_accepted_slowdown_passes_and_is_recorded():
    report = judge_with(evidence_of([KEPT], [measured("kept", noisy_runs(150))]), accept=True)
    assert (report.verdict, report.benchmarks[0].accepted) == ("pass", True)
    assert "accepted" in report.reason


def test_a_dropped_expression_still_applies():
    evidence = evidence_of([KEPT], [KEPT])
    evidence = with_base(evidence, verify=[Verify(expr="kept < 50")])
    report = judge(evidence)
    assert (report.verdict, report.policy[0].subject) == ("fail", "kept < 50")


def test_redefining_a_derived_value_does_not_get_round_an_expression():
    evidence = evidence_of([KEPT], [KEPT])
    evidence = with_base(evidence, verify=[Verify(expr="cost < 50")])
    evidence = with_head(evidence, verify=[Verify(expr="cost < 50")])
    evidence = with_base(evidence, derived={"cost": "kept"})
    evidence = with_head(evidence, derived={"cost": "kept / 10"})
    assert judge(evidence).verdict == "fail"


def test_a_minor_benchmark_with_a_critical_budget_is_guarded():
    evidence = evidence_of([KEPT, BASE.model_copy(update={"severity": "info"})], [KEPT])
    evidence = with_base(evidence, verify=[Verify(expr="k < 200")])
    assert judge(evidence).verdict == "fail"


@pytest.mark.parametrize("words", ["was deleted", "opted out"])
def test_an_overridden_size_excuses_nothing_else(words):
    base = BASE.model_copy(update={"workload": Workload(overridden=True)})
    head = [KEPT] + ([base.model_copy(update=ESCAPES[words])] if ESCAPES[words] else [])
    assert judge(evidence_of([KEPT, base], head)).verdict == "fail"


def test_the_result_check_is_owed_on_other_hardware_too():
    evidence = evidence_of([BASE], [BASE.model_copy(update=ESCAPES["opted out"])], "baseline")
    evidence = with_base(evidence, device=GPU)
    assert judge(evidence).verdict == "fail"

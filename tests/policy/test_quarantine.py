"""A parked benchmark is in plain sight, and cannot fail the gate."""

import pytest

from bench_action.history.promotion import promoted
from bench_action.policy import Policy
from bench_action.report import render
from bench_action.verdict.gate import decide
from bench_action.verdict.judge import judge
from tests.policy.sides import WRONG, failing, gathered, judged, verify
from tests.support import refused

IDS = ["net_a", "b"]
PARKED = '[benchmarks."net_*"]\nquarantine = "flaky upstream"\n'


@pytest.mark.parametrize("time", [100, 300, WRONG])
def test_it_passes_whatever_it_does_and_every_format_says_why(time):
    report = judged(IDS, {"net_a": time, "b": 100}, PARKED)
    assert decide(report, Policy(fail_on="warning")).verdict == "pass"
    assert "1 quarantined (net_a)" in report.reason
    for format in ("terminal", "github-summary", "html", "csv", "json"):
        assert "flaky upstream" in " ".join(render(report, format).split())


def test_it_may_be_deleted_and_the_others_are_still_gated():
    assert failing(judged(IDS, {"b": 300}, PARKED)) == ["b"]


def test_a_head_that_adds_it_is_gated_and_cannot_have_a_wrong_result_accepted():
    report = judged(IDS, {"net_a": 300, "b": 100, "net_new": WRONG}, "", PARKED)
    assert failing(report) == ["net_a", "net_new"] and "quarantine" in report.policy[0].text
    assert failing(judged(IDS, {"net_a": WRONG, "b": 100}, "", PARKED, accept=True)) == ["net_a"]


@pytest.mark.parametrize("time", [300, WRONG])
def test_expressions_gate_the_rest_without_it(time):
    rules = ["net_a < 150", 'max(each("*")) < 150', "net_a < 150 and b < 150"]
    config = "threshold = 500\n" + PARKED + verify(*rules)
    assert failing(judged(IDS, {"net_a": time, "b": 100}, config)) == []
    assert failing(judged(IDS, {"net_a": time, "b": 200}, config)) == rules[1:]


def test_it_does_not_hold_a_baseline_back_and_the_baseline_remembers_it():
    evidence, policy = gathered(IDS, {"net_a": WRONG, "b": 100}, "", PARKED, has_landed=True)
    stored = promoted(evidence, policy, [], "")
    assert judge(evidence.but(base=stored, mode="baseline"), Policy()).verdict == "pass"


def test_it_needs_a_reason(repo):
    repo.write("bench.toml", '[benchmarks.a]\nquarantine = " "')
    refused(repo.cli("run"), "bench.toml", "quarantine", "blank")

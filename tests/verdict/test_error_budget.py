"""Whole verdicts: whatever can fail a run by timing spends from one 1%."""

import subprocess
import sys

import numpy as np
import pytest

from bench_action.policy import Pin, Policy, Rules
from bench_action.results.model import Verify
from bench_action.verdict.comparison import Comparison
from bench_action.verdict.judge import judge
from tests.support import evidence_of, measured, noisy_runs, with_head

MODES = ["paired", "baseline"]


def suite(seed, size, processes, mode, factor=1.0):
    """As two files from another tool would be: there is no device, and so no band."""
    values = 100 * np.exp(0.08 * np.random.default_rng(seed).standard_t(3, (2, size, processes, 1)))
    values[1, 0] *= factor
    base, head = ([measured(f"b{i}", r) for i, r in enumerate(side.tolist())] for side in values)
    return evidence_of(base, head, mode, device=None)


def single(base, head, mode="paired", **fields):
    sides = ([measured("k", runs, **fields)] for runs in (base, head))
    return judge(evidence_of(*sides, mode, device=None)).benchmarks[0]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("processes", [2, 5, 8])
def test_a_large_noisy_suite_passes_unchanged(mode, processes):
    assert {judge(suite(seed, 300, processes, mode)).verdict for seed in range(3)} == {"pass"}


@pytest.mark.parametrize("mode", MODES)
def test_in_such_a_suite_five_processes_show_four_times(mode):
    report = judge(suite(0, 300, 5, mode, factor=4))
    assert [row.id for row in report.benchmarks if row.fails] == ["b0"]


@pytest.mark.parametrize("factor", [3, 10, 1000])
def test_one_disturbed_round_of_two_fails_nothing(factor):
    row = single([[100, 101, 99]] * 2, [[102, 103, 102], [100 * factor] * 3])
    assert (row.outcome, row.fails) == ("inconclusive", False)


@pytest.mark.parametrize("rounds", [3, 9])
def test_a_gross_slowdown_fails_when_rounds_are_cut_short(rounds):
    base, head = ([measured("k", noisy_runs(level, rounds, seed=level))] for level in (100, 400))
    assert judge(evidence_of(base, head, sequential=True, family=20)).verdict == "fail"


@pytest.mark.parametrize("mode", MODES)
def test_a_count_needs_no_more_runs_for_having_been_taken_twice(mode):
    assert single([[10], [10]], [[12], [12]], mode, exact=True, unit="allocs/op").fails


@pytest.mark.parametrize("better", ["lower", "higher"])
@pytest.mark.parametrize(
    ("mode", "rounds", "samples"), [("paired", 14, 20), ("baseline", 8, 20), ("baseline", 1, 500)]
)
def test_every_tenth_call_fifty_times_slower_fails_by_its_mean(mode, rounds, samples, better):
    base, head = (np.array(noisy_runs(100, rounds, samples, seed=seed)) for seed in (1, 2))
    head[:, ::10] *= 50
    power = 1 if better == "lower" else -1
    row = single((base**power).tolist(), (head**power).tolist(), mode, better=better)
    assert (row.fails, row.statistic) == (True, "mean") and "the typical sample is" in row.note
    assert (1 + row.change) ** power == pytest.approx(5.9, rel=0.05)


@pytest.mark.parametrize("mode", MODES)
def test_a_slowdown_of_every_call_is_told_by_the_typical_time(mode):
    row = single(noisy_runs(100, 20, seed=1), noisy_runs(300, 20, seed=2), mode)
    assert (row.outcome, row.statistic) == ("regressed", "median") and row.interval


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("rounds", [1, 3, 12])
def test_a_throughput_that_falls_to_zero_has_regressed(mode, rounds):
    row = single(noisy_runs(100, rounds, 1), [[0.0]] * rounds, mode, unit="op/s", better="higher")
    assert (row.outcome, row.fails, row.change) == ("regressed", True, -1)


def with_limits(evidence, joiner=None):
    limits = [f"{id} <= 1.02 * base.{id}" for id in evidence.head.by_id()]
    texts = [joiner.join(limits)] if joiner else limits
    return with_head(evidence, verify=[Verify(expr=text) for text in texts])


@pytest.mark.parametrize("joiner", [None, " and "])
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("processes", [2, 5, 20])
def test_many_expressions_against_the_base_do_not_add_up_to_an_alarm(processes, mode, joiner):
    reports = (judge(with_limits(suite(seed, 20, processes, mode), joiner)) for seed in range(5))
    assert {report.verdict for report in reports} == {"pass"}


@pytest.mark.parametrize("joiner", [None, " and "])
@pytest.mark.parametrize("mode", MODES)
def test_among_them_a_gross_violation_still_fails(mode, joiner):
    first, *rest = judge(with_limits(suite(0, 20, 5, mode, factor=4), joiner)).verify
    assert first.fails and not any(check.fails for check in rest)


def test_a_limit_near_zero_does_not_make_a_small_excess_gross():
    evidence = evidence_of([measured("k", [[100], [100]])], [measured("k", [[101], [102]])])
    (check,) = judge(with_head(evidence, verify=[Verify(expr="k - base.k <= 0")])).verify
    assert check.passed and "within noise" in check.note


@pytest.mark.parametrize(
    ("texts", "pin", "family"),
    [
        (["b0 < 5 * ms"], None, 3),
        (["b0 < base.b0 and b1 < base.b1 and b2 < 1", "ratio < 2"], None, 6),
        ([], Pin(ref="v1", severity="warning"), 3),
        (["b0 < base.b0"], Pin(ref="v1", severity="critical"), 8),
    ],
)
def test_expressions_and_a_drift_that_gates_share_the_error_rate(texts, pin, family):
    rules = Rules(verify=[Verify(expr=t) for t in texts], derived={"ratio": "b0 / base.b0"})
    evidence, policy = suite(0, 3, 2, "paired"), Policy(head=rules, base=rules, pin=pin)
    assert Comparison(evidence, policy).family == family
    assert Comparison(evidence, policy.for_drift({})).family == 6


def test_a_paired_verdict_does_not_wait_for_scipy(saxpy):
    saxpy.slow_saxpy()
    script = """if True:
        import atexit, sys
        atexit.register(lambda: print("scipy.stats" in sys.modules))
        from bench_action.cli import main
        main()"""
    command = [sys.executable, "-c", script, "run", "--against", "main"]
    done = subprocess.run(command, cwd=saxpy.path, capture_output=True, text=True, timeout=600)
    assert (done.returncode, done.stdout.split()[-1]) == (1, "False"), done.stderr

"""What is claimed when a file holds one number, a few, or one process."""

import pytest

from bench_action import config
from tests.importers.support import compared, data_js, plain
from tests.support import noisy_runs


@pytest.mark.parametrize(
    ("head", "outcome"),
    [
        (190, "unchanged"),
        (200, "regressed"),
        (900, "regressed"),
        (55, "unchanged"),
        (50, "improved"),
    ],
)
def test_one_number_is_judged_by_a_doubling_and_called_untested(head, outcome):
    report, rows = compared(plain(a=[[100]]), plain(a=[[head]]))
    row = rows["a"]
    assert (row.outcome, row.tested, row.p_value, row.interval) == (outcome, False, None, None)
    assert row.note.startswith("untested") and "one number" in report.warnings[0]
    assert (report.verdict == "fail") == (outcome == "regressed")


def test_a_threshold_that_was_asked_for_replaces_the_doubling():
    sides = plain(a=[[100]], b=[[100]]), plain(a=[[120]], b=[[120]])
    assert compared(*sides, threshold=10)[1]["a"].fails
    _, rows = compared(
        *sides, config=config.Config(threshold=10, benchmarks={"a": {"threshold": 1}})
    )
    assert (rows["a"].fails, rows["b"].fails) == (True, False)


@pytest.mark.parametrize(("spread", "outcome"), [(0.01, "regressed"), (0.25, "unchanged")])
def test_one_number_is_judged_by_the_historys_band(spread, outcome):
    levels = [*(run[0] for run in noisy_runs(100, 20, 1, spread)), 100]
    history = data_js(S=("cargo", *([{"name": "a", "value": v, "unit": "ns"}] for v in levels)))
    row = compared(history, plain(a=[[130]]))[1]["a"]
    assert (row.outcome, row.tested) == (outcome, False)


def test_a_tools_own_overlapping_intervals_withhold_a_verdict():
    base = "a  time: [50 ns 100 ns 250 ns]\n"
    assert compared(base, "a  time: [200 ns 300 ns 400 ns]\n")[1]["a"].outcome == "inconclusive"
    assert compared(base, "a  time: [290 ns 300 ns 310 ns]\n")[1]["a"].outcome == "regressed"


def test_three_samples_decide_nothing_and_say_how_many_would():
    report, rows = compared(plain(a=[[100, 101, 102]]), plain(a=[[120, 121, 122]]))
    assert (report.verdict, rows["a"].outcome) == ("pass", "inconclusive")
    assert "5 a side" in rows["a"].note
    assert any("single process" in warning for warning in report.warnings)


def test_three_samples_still_catch_a_doubling():
    assert compared(plain(a=[[100, 101, 102]]), plain(a=[[300, 301, 302]]))[1]["a"].fails


@pytest.mark.parametrize(("rounds", "is_warned"), [(1, True), (12, False)])
def test_samples_of_one_process_are_tested_with_a_warning(rounds, is_warned):
    base, head = noisy_runs(100, rounds, 30), noisy_runs(120, rounds, 17, seed=1)
    report, rows = compared(plain(a=base), plain(a=head))
    assert (rows["a"].outcome, rows["a"].tested) == ("regressed", True)
    assert any("understate noise" in warning for warning in report.warnings) == is_warned


def test_a_sample_of_zero_does_not_hide_a_slowdown():
    base, head = noisy_runs(100), noisy_runs(150, seed=1)
    base[0][0] = 0
    for paired in (False, True):
        assert compared(plain(a=base), plain(a=head), paired=paired)[1]["a"].fails

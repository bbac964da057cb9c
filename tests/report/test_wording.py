"""Words and figures fit what was found."""

import numpy as np
import pytest

from bench_action.report import render
from bench_action.report.view import View
from bench_action.units import format_change
from bench_action.verdict.judge import judge
from tests.support import evidence_of, measured, noisy_runs


def view_of(base, head, **fields):
    sides = ([measured("k", runs, **fields)] for runs in (base, head))
    return View(judge(evidence_of(*sides)))


@pytest.mark.parametrize(
    ("ratio", "fields", "words"),
    [
        (1 / 17_812, {}, "17,800× faster"),
        (1 / 12.5, {}, "12.5× faster"),
        (1 / 4, {}, "-75.0%"),
        (50, {}, "+4,900%"),
        (1 / 2000, {"unit": "B"}, "2,000× lower"),
        (2000, {"unit": "op/s", "better": "higher"}, "2,000× higher"),
        (1 / 2000, {"unit": "op/s", "better": "higher"}, "2,000× lower"),
    ],
)
def test_a_large_change_is_a_factor_where_a_percentage_would_hide_it(ratio, fields, words):
    view = view_of(noisy_runs(1e6), noisy_runs(1e6 * ratio), **fields)
    assert view.lines[0].change == words
    for format in ("terminal", "github-summary", "html"):
        assert "-100%" not in render(view.report, format).split("<script>")[0]


def test_only_a_fall_to_nothing_is_minus_100_percent():
    assert (format_change(-1), format_change(-0.9999)) == ("-100%", "10,000× lower")


@pytest.mark.parametrize("fastest", [0.81, 1.03])
def test_a_large_gain_that_is_not_confirmed_is_not_called_unchanged(fastest):
    ratios = [0.34, 0.45, 0.5, 0.52, 0.6, fastest]
    view = view_of([[100]] * 6, [[100 * ratio] for ratio in ratios])
    assert (view.lines[0].verdict, view.status) == ("inconclusive (not slower)", "passed")
    assert view.report.reason == "no regressions in 1 benchmark; 1 may be better"
    assert not view.advice["timing"]


def test_the_figures_agree_with_the_change_when_the_machine_drifts():
    base = np.array([100] * 6 + [200] * 7)
    head = 1.1 * np.array([100] * 7 + [200] * 6)
    (line,) = view_of(base[:, None].tolist(), head[:, None].tolist()).lines
    assert line.row.head.median < line.row.base.median
    assert (line.base, line.head, line.change) == ("200 ns", "220 ns", "+10.0%")


def test_a_benchmark_that_fails_by_its_mean_shows_its_means():
    view = view_of([[100] * 10] * 13, [[100] * 9 + [5000]] * 13)
    (line,) = view.lines
    assert (line.base, line.head, line.change) == ("100 ns", "590 ns", "+490%")
    assert view.report.reason == "k regressed (+490% in the mean)"

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench_action.stats.steps import change_points
from tests.history.runs import series
from tests.support import SHARED, needs_shared


@pytest.mark.parametrize("each", [15, 50, 333])
def test_steps_are_found_at_their_runs(each):
    assert change_points(series(100, 110, 90, each=each)) == [each, 2 * each]


@pytest.mark.parametrize("count", [30, 1000])
def test_heavy_tailed_noise_has_almost_no_change_points(count):
    rng = np.random.default_rng(0)
    noise = 100 * np.exp(0.02 * rng.standard_t(3, (100, count)))
    assert sum(bool(change_points(values)) for values in noise) <= 2


def test_a_spike_is_no_level_but_three_runs_are():
    for start in range(400, 408):
        values = np.array(series(100, each=1000, seed=start))
        values[[0, 200, 201, 999]] *= 3
        values[start : start + 3] *= 1.5
        assert change_points(values) == [start, start + 3]


@pytest.mark.parametrize("length", [4, 5, 7, 10, 20, 45])
def test_both_ends_of_a_short_level_are_found_in_a_long_series(length):
    for seed in range(10):
        values = np.array(series(100, each=1000, seed=seed))
        values[300 : 300 + length] *= 1.2
        assert change_points(values) == [300, 300 + length]


def test_small_steps_are_left_out():
    values = series(100, 103, 120, spread=0.001)
    assert change_points(values) == [20, 40]
    assert change_points(values, smallest=0.05) == [40]


def test_exact_counts_step_even_from_zero_and_rounding_does_not():
    assert change_points([0] * 5 + [2] * 5) == [5]
    assert change_points([7, 7, 8, 7, 7, 7, 8, 7, 7, 8, 7, 7, 7, 7, 8, 7]) == []


@pytest.mark.filterwarnings("error")
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), max_size=40))
def test_any_numbers_give_ordered_indexes_within_the_series(values):
    points = change_points(values)
    assert points == sorted(set(points)) and all(0 < point < len(values) for point in points)


@needs_shared
@pytest.mark.parametrize("name", ["quality_control_1", "quality_control_2", "quality_control_5"])
def test_it_agrees_with_the_labels_of_the_turing_change_point_dataset(name):
    folder = SHARED / "peer-results/history"
    values = json.loads((folder / f"{name}.json").read_text())["series"][0]["raw"]
    marks = json.loads((folder / "annotations.json").read_text())[name].values()
    labelled = [point for points in marks for point in points]
    found = change_points(values)
    assert len(found) == bool(labelled) and set(found) <= set(labelled)


@needs_shared
def test_recorded_gpu_noise_is_level_until_a_slowdown_is_planted():
    for benchmark in json.loads((SHARED / "noise/h100-a.json").read_text())["benchmarks"]:
        values = np.median(benchmark["runs"], axis=1)
        assert change_points(values) == []
        values[60:] *= 1.3
        assert change_points(values) == [60]

"""The quick ways to describe samples agree with the plain ones."""

import statistics

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench_action.results.summary import Samples
from bench_action.units import format_number

values = st.floats(0, 1e12)
even = st.integers(0, 6).flatmap(lambda n: st.lists(st.lists(values, min_size=n, max_size=n)))


@given(even | st.lists(st.lists(values)))
def test_samples_keep_their_runs_whatever_their_shape(runs):
    samples = Samples(runs)
    assert [list(run) for run in samples.runs] == runs
    assert samples.pooled.tolist() == [value for run in runs for value in run]
    assert samples.medians == [statistics.median(run) for run in runs if run]


@pytest.mark.parametrize(
    ("value", "text"),
    [
        *((0, "0"), (0.99951, "1.00"), (1, "1.00"), (-9.996, "-10.0"), (12.34, "12.3")),
        *((99.96, "100"), (250, "250"), (998.9, "999"), (999.6, "1,000"), (12345, "12,345")),
    ],
)
def test_a_number_has_three_significant_digits(value, text):
    assert format_number(value) == text

import numpy as np
import pytest

from bench_action.outputs.tolerance import DEFAULT_LIMITS, Tolerance, compare
from bench_action.suite.dtypes import DType

REFERENCE = np.random.default_rng(0).uniform(-3, 3, 100_000)


def status(output, reference=REFERENCE, dtype="f32", **rule):
    return compare(np.asarray(output), dtype, np.asarray(reference), Tolerance(**rule)).status


@pytest.mark.parametrize("dtype", ["f16", "bf16", "f32", "f64"])
@pytest.mark.parametrize("scale", [1e-2, 1, 1e3])
def test_rounding_passes_and_five_percent_off_fails(dtype, scale):
    element, reference = DType.of(dtype), scale * REFERENCE
    assert status(element.decode(element.encode(reference)), reference, dtype) == "passed"
    assert status(element.decode(element.encode(1.05 * reference)), reference, dtype) == "failed"


@pytest.mark.parametrize(("share", "expected"), [(0.9, "passed"), (1.1, "failed")])
def test_one_element_in_the_last_chunk_counts(share, expected):
    output = REFERENCE.copy()
    output[-1] += share * DEFAULT_LIMITS["f32"] * np.abs(REFERENCE).max()
    assert status(output) == expected


@pytest.mark.parametrize(
    ("output", "reference"),
    [
        ([1.0, np.nan], [1.0, 2.0]),
        ([1.0, np.inf], [1.0, -np.inf]),
        ([np.nan], [np.nan]),
        ([1.0, 2.0], [[1.0, 2.0]]),
        ([], []),
        ([1e-9, 0.0], [0.0, 0.0]),
        ([2**62 + 1], [2**62]),
        ([1 + 1j], [1 - 1j]),
    ],
)
def test_what_must_fail(output, reference):
    assert status(output, reference) == "failed"


def test_an_expected_nan_passes_beside_real_values():
    assert status([1.0, np.nan, np.inf], [1.0, np.nan, np.inf]) == "passed"


def test_a_loose_tolerance_is_still_held_to_the_cosine():
    assert status(-REFERENCE, atol=100) == "failed"
    assert status(0 * REFERENCE, atol=100) == "failed"
    assert status(1.05 * REFERENCE, rtol=0.06) == "passed"


def test_bf16_rounds_ties_to_even():
    bf16 = DType.of("bf16")
    halfway = np.array([1 + 2**-8, 1 + 3 * 2**-8])
    assert bf16.decode(bf16.encode(halfway)).tolist() == [1, 1 + 2**-6]

"""Buffers of unknown type: rounding passes, and nothing larger does."""

import numpy as np
import pytest

from bench_action.checks.commands.buffers import agree, difference

ROUNDING = {"f32": 1e-6, "f64": 1e-14, "f16": 5e-4, "bf16": 4e-3}
DRAWS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "positive": lambda rng, n: rng.uniform(1, 7, n),
    "constant": lambda rng, n: np.full(n, rng.uniform(0.1, 90)),
    "sparse": lambda rng, n: np.maximum(rng.normal(size=n), 0),
    "whole": lambda rng, n: rng.integers(1, 200, n).astype(float),
}


def stored(values, dtype):
    if dtype == "bf16":
        return ((values.astype("f4").view("u4") + 0x8000) >> 16).astype("u2").tobytes()
    return values.astype(f"f{int(dtype[1:]) // 8}").tobytes()


@pytest.mark.parametrize("draw", DRAWS)
@pytest.mark.parametrize("dtype", ROUNDING)
def test_rounding_passes_and_one_wrong_element_does_not(dtype, draw):
    for seed in range(8):
        rng = np.random.default_rng(seed)
        values = DRAWS[draw](rng, 1000)
        rounded = values * (1 + ROUNDING[dtype] * rng.uniform(-1, 1, values.size))
        assert agree(stored(values, dtype), stored(rounded, dtype))
        wrong = values.copy()
        wrong[rng.integers(values.size)] += 0.1 * np.abs(values).max()
        assert not agree(stored(values, dtype), stored(wrong, dtype))


@pytest.mark.parametrize("draw", DRAWS)
@pytest.mark.parametrize(("dtype", "error"), [("f32", 2e-3), ("f64", 1e-6)])
def test_a_float_is_not_allowed_a_narrower_ones_error(dtype, error, draw):
    for seed in range(8):
        values = DRAWS[draw](np.random.default_rng(seed), 1000)
        assert not agree(stored(values, dtype), stored(values * (1 + error), dtype))


@pytest.mark.parametrize("dtype", ["i4", "i8", "i2"])
@pytest.mark.parametrize("span", [(0, 2), (-1, 1), (0, 1000), (-1000, 1000)])
def test_small_integers_must_be_equal(dtype, span):
    values = np.random.default_rng(0).integers(*span, 1000).astype(dtype)
    for place in range(8):
        wrong = values.copy()
        wrong[place] -= 1
        assert not agree(values.tobytes(), wrong.tobytes())


def test_a_sentinel_does_not_set_the_scale_and_a_new_nan_counts():
    values = np.random.default_rng(0).uniform(1, 2, 100).astype("f4")
    values[3] = np.finfo("f4").max
    for value in (0, np.nan, np.inf):
        wrong = values.copy()
        wrong[8] = value
        assert not agree(values.tobytes(), wrong.tobytes())


@pytest.mark.parametrize(("dtype", "name"), [("f4", "f32"), ("f8", "f64"), ("i4", "i32")])
def test_a_difference_is_told_in_the_likeliest_type(dtype, name):
    values = np.arange(1, 101).astype(dtype)
    wrong = np.where(values == 6, 60, values)
    assert difference(values.tobytes(), wrong.tobytes(), is_whole=True) == (
        f"read as {name}, 1 of 100 elements differ, and element 5 is 60 where the base has 6"
    )

import itertools

import numpy as np
import pytest

from kernels.dtypes.bench_elementwise import LARGEST, OPS
from tests.kernels.memory_cases import mapped, normalised
from tests.kernels.rig import SHAPES, built_in, definitions

IDS = list(definitions("dtypes"))
CEILINGS = {"f32": 1e-4, "f16": 1.5e-2, "bf16": 1.3e-1}
SPECIAL = [0.0, -0.0, 1.0, -1.0, 2.0, -2.0, 0.5, -0.5, 3.0, -3.0, np.inf, -np.inf, np.nan, 1.5]


@pytest.mark.parametrize("id", IDS)
def test_each_is_right_in_both_shapes_and_its_check_rejects_five_percent(oclgrind, id):
    for shape in SHAPES:
        outcome = oclgrind.passes(shape, built_in, "dtypes", id, rows=2, columns=272)
        assert outcome.rejects_five_percent


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    ("id", "rows", "columns"),
    [
        ("pow_f16", 1, 1),
        ("pow_f16", 3, 97),
        ("multiply_i8", 1, 101),
        ("add_bf16", 5, 12),
        ("row_sum_f16", 1, 1),
        ("row_sum_f16", 3, 4099),
        ("softmax_bf16", 1, 1),
        ("layer_norm_f32", 3, 131),
        ("rms_norm_f16", 2, 1028),
    ],
)
def test_awkward_sizes(oclgrind, shape, id, rows, columns):
    oclgrind.passes(shape, built_in, "dtypes", id, rows=rows, columns=columns)


@pytest.mark.parametrize("id", ["multiply_u8", "softmax_f16", "row_sum_bf16"])
def test_rows_shared_between_cores(native, id):
    assert native.passes(None, built_in, "dtypes", id, rows=67).rejects_five_percent


@pytest.mark.parametrize(("id", "rows"), [("add_f32", 53), ("add_u8", 201), ("row_sum_f32", 101)])
def test_every_piece_is_taken_again_at_the_next_launch(oclgrind, id, rows):
    oclgrind.passes("cpu", built_in, "dtypes", id, rows=rows, columns=1040)


def test_a_result_too_large_for_the_caches(native):
    assert native.passes(None, built_in, "dtypes", "add_f32", rows=347).rejects_five_percent


@pytest.mark.parametrize("op", OPS)
def test_no_result_is_larger_than_the_tolerances_assume(op):
    function, ranges = OPS[op]
    assert max(abs(function(*corner)) for corner in itertools.product(*ranges)) <= LARGEST


@pytest.mark.parametrize("dtype", CEILINGS)
def test_errors_stay_under_the_ceilings_at_the_largest_results(native, dtype):
    x = np.linspace(2.0, 3.0, 64, endpoint=False)  # exact in every dtype
    (found,) = native.passes(None, mapped, "exp", dtype, x).outputs
    assert np.abs(found - np.exp(x)).max() <= CEILINGS[dtype]


@pytest.mark.parametrize(("dtype", "step"), [("f16", 2.0**-10), ("bf16", 2.0**-7)])
def test_inputs_and_results_round_to_nearest_even(native, dtype, step):
    x = np.tile([1, 1 + step, 1 + step / 2, 1 + 3 * step / 2, np.nan, np.inf, -1, -1 - step], 2)
    y = np.tile([step / 2, step / 2, 0, 0, 1, 1, -step / 2, -step / 2], 2)
    wanted = [1, 1 + 2 * step, 1, 1 + 2 * step, np.nan, np.inf, -1, -1 - 2 * step]
    (found,) = native.passes(None, mapped, "add", dtype, x, y).outputs
    assert np.array_equal(found, np.tile(wanted, 2), equal_nan=True)


def test_pow_has_the_special_cases_of_c(native):
    x, y = np.array(list(itertools.product([*SPECIAL, 4.0, -4.0], SPECIAL))).T
    native.passes(None, mapped, "pow", "f32", x, y)


@pytest.mark.parametrize(("op", "extremes"), [("exp", [1e3, -1e3]), ("log", [1e-30, 3e38])])
def test_exp_and_log_at_their_limits(native, op, extremes):
    native.passes(None, mapped, op, "f32", [*SPECIAL, *extremes])


def test_exp_is_right_at_every_exponent(native):
    x = np.linspace(-103, 88, 4096).astype(np.float32)
    (found,) = native.run(None, mapped, "exp", "f32", x).outputs
    assert np.allclose(found, np.exp(x, dtype=np.float64), rtol=2e-5, atol=np.finfo("f").tiny)


@pytest.mark.parametrize("shape", SHAPES)
def test_softmax_and_layer_norm_bear_a_large_offset(oclgrind, shape):
    x = 500 + np.random.default_rng(0).integers(-8, 8, (2, 64)) / 4
    oclgrind.passes(shape, normalised, "layer_norm", "f32", x, np.ones(64), np.zeros(64))
    x[0, ::3] = -np.inf  # masked, as in attention
    oclgrind.passes(shape, normalised, "softmax", "f32", x)


@pytest.mark.parametrize(
    ("id", "changes", "reason"),
    [
        ("softmax_f32", {"columns": 40_000}, "32,768 columns"),
        ("add_u8", {"op": "exp"}, "for floats"),
    ],
)
def test_what_a_kernel_cannot_do_is_refused_with_a_reason(native, id, changes, reason):
    outcome = native.run(None, built_in, "dtypes", id, **changes)
    assert outcome.status == "unavailable" and reason in outcome.message

"""The figures that a variation is judged by, and the rule that weighs them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench_action.checks import sanitizers
from bench_action.checks.inputs import Inputs
from bench_action.outputs import accuracy
from bench_action.outputs.tolerance import Tolerance
from bench_action.recipes.recipe import FLOATS, Recipe
from bench_action.results.model import CheckResult
from bench_action.suite.dtypes import DType
from bench_action.suite.guards import BAND, Guarded
from bench_action.verdict import checks


def ruling(old, new, reference, terms, luck=1.0):
    def outcome(values):
        errors = accuracy.errors(np.asarray(values), "f32", np.asarray(reference), terms, luck)
        return CheckResult(name="seed", status="passed", errors=errors)

    return checks.weigh(outcome(old), outcome(new)).ruling


def with_bits(x, kept):
    """Rounded to the nearest, as TF32 does with 10."""
    half = np.uint32(1 << 22 - kept)
    return ((x.view(np.uint32) + half) >> 23 - kept << 23 - kept).view(np.float32)


@pytest.mark.parametrize("low", [0, -1])
@pytest.mark.parametrize("shape", [(1, 1 << 20), (200, 4096), (20_000, 16)])
def test_a_sum_in_any_order_passes(low, shape):
    for seed in range(5):
        x = np.random.default_rng(seed).uniform(low, 1, shape).astype("f4")
        luck = 10 if low and shape[0] == 1 else 1
        exact, in_order = x.sum(1, "f8"), x.cumsum(1)[:, -1]
        assert ruling(x.sum(1), in_order, exact, shape[1], luck) == "passed"
        assert ruling(exact.astype("f4"), in_order, exact, shape[1], luck) == "passed"


@pytest.mark.parametrize("depth", [8, 256, 4096])
def test_tf32_in_place_of_f32_does_not(depth):
    rng = np.random.default_rng(depth)
    a, b = (rng.uniform(-1, 1, shape).astype("f4") for shape in ((64, depth), (depth, 64)))
    exact = a.astype("f8") @ b
    assert ruling(a @ b, with_bits(a, 10) @ with_bits(b, 10), exact, depth) == "changed"


def test_a_product_that_is_no_longer_fused_passes_though_it_cancels():
    a, x, y = np.random.default_rng(0).uniform(-1, 1, (3, 100_000)).astype("f4")
    exact = a.astype("f8") * x + y
    assert ruling(exact.astype("f4"), a * x + y, exact, 1) == "passed"


@pytest.mark.parametrize(("base", "head", "expected"), [(0.9, 1.2, "info"), (0.001, 1.2, "failed")])
def test_just_over_a_tolerance_that_the_base_just_meets_is_not_blamed(base, head, expected):
    old = CheckResult(name="seed", status="passed", excess=base)
    assert checks.weigh(old, old.but(status="failed", excess=head)).ruling == expected


@pytest.mark.parametrize(("values", "excess"), [("large", 0), ("nan", np.inf)])
def test_an_element_with_no_finite_answer_counts_only_where_the_inputs_are_special(values, excess):
    output, reference = np.float32([1, 7, 7]), np.array([1, np.nan, 1e200])
    assert accuracy.deviation(output, "f32", reference, Tolerance(), values).excess == excess


def test_references_differ_by_one_element_in_a_million_and_not_by_rounding():
    def sketched(values):
        sums = accuracy.sketch(values, "f32", Tolerance())
        return CheckResult(name="timed", status="passed", reference=[sums])

    reference = np.random.default_rng(0).uniform(0, 1, 1 << 20)
    edited = reference.copy()
    edited[-1] += 1
    assert checks.same_reference(sketched(reference), sketched(reference.astype("f4")))
    assert not checks.same_reference(sketched(reference), sketched(edited))


@given(
    st.sampled_from(list(FLOATS)),
    st.sampled_from(["f32", "bf16", "i8", "u8", "i32", "u64", "bool"]),
    st.integers(0, 40),
    st.integers(1, 80),
    st.booleans(),
)
def test_a_range_is_never_empty_and_a_stated_one_is_kept_to(values, dtype, low, width, is_stated):
    element = DType.of(dtype)
    own = (low, low + width) if is_stated else (0, 100 if element.is_integer else 1)
    recipe = Recipe(1, f"{values}-integers" if element.is_integer else values)
    [(start, end)] = Inputs(ranges=[(dtype, *own, is_stated)]).spans(recipe)
    assert start < end and (not is_stated or own[0] <= start < end <= own[1])
    if element.storage.kind in "iu" and element.is_integer:
        assert np.iinfo(element.storage).min <= start < end <= np.iinfo(element.storage).max + 1


@given(
    st.lists(st.sampled_from([8, 64, 100, 1024, 1_000_000]), min_size=2, max_size=3),
    st.sampled_from(["halved", "thirds", "even", "ragged", "tiny"]),
    st.integers(0, 1023),
)
def test_other_sizes_are_unequal_and_leave_other_parameters_alone(lengths, kind, seed):
    params = {f"n{place}": [n] for place, n in enumerate(lengths)}
    found = Inputs(params | {"axis": [1]}, shapes=[tuple(lengths)]).resized(
        Recipe(seed, sizes=kind)
    )
    assert found.keys() <= params.keys()
    assert len({found.get(name, own)[0] for name, own in params.items()}) == len(lengths)


@pytest.mark.parametrize(
    ("at", "words"), [(BAND + 40, "1 element past"), (BAND - 9, "3 elements before")]
)
def test_a_guard_band_says_how_far_a_write_went(at, words):
    guarded = Guarded(np.zeros(10, "f4"), 0, 0)
    guarded.inside[:] = 1
    assert guarded.breach() is None
    guarded.block[at] = 0
    assert words in guarded.breach()


def test_compute_sanitizers_first_error_is_put_in_a_sentence():
    log = (
        "========= COMPUTE-SANITIZER\n"
        "========= Invalid __global__ read of size 4 bytes\n"
        "=========     at scale+0x70\n"
        "=========     by thread (63,0,0) in block (511,0,0)\n"
    )
    assert sanitizers.summarised(log).endswith("Invalid __global__ read of size 4 bytes at scale")
    assert sanitizers.summarised("========= COMPUTE-SANITIZER\n") is None


@pytest.mark.parametrize(
    ("command", "start"),
    [
        (
            "bench-action run --filter 'a *' --save-baseline --against main",
            "bench-action run --against main",
        ),
        (
            "cd 'a b' && bench-action run --vary=tiny:1 --save-baseline b.json",
            "cd 'a b' && bench-action run",
        ),
        ("bench-action compare a b", "bench-action run"),
    ],
)
def test_a_replay_selects_one_benchmark_and_stores_nothing(command, start):
    check = checks.Weighed("signed", "failed", replay="signed:7")
    assert (
        checks.replay_command(command, "k[1]", check)
        == f"{start} --filter 'k[[]1]' --vary signed:7"
    )

import os

import pytest

from tests.kernels.memory_cases import overrun, race
from tests.kernels.rig import SHAPES, built_in, definitions

CORE = {
    "reduce_sum_1m": ("reduce", "critical", 5, None),
    "reduce_sum_10m": ("reduce", "warning", 20, 15),
    "embedding_32k": ("embedding", "warning", 20, 20),
    "cat_10x_256x64": ("shape", "warning", 25, 20),
}


def test_only_the_core_benchmarks_are_tagged_ci():
    found = definitions("reduce", "embedding", "shape", "axis", "dtypes").values()
    assert {
        d.id: (d.group, d.severity, d.threshold, d.samples) for d in found if "ci" in d.tags
    } == CORE


@pytest.mark.parametrize("id", CORE)
def test_core_benchmarks_are_right_and_their_checks_reject_five_percent(native, id):
    assert native.passes(None, built_in, CORE[id][0], id).rejects_five_percent


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("n", [1, 3, 4099, 50_021])
def test_sum_at_awkward_sizes(oclgrind, shape, n):
    oclgrind.passes(shape, built_in, "reduce", "reduce_sum_1m", n=n)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("vocabulary", "width", "rows"), [(1, 1, 1), (7, 37, 13), (5, 132, 257)])
def test_embedding_at_awkward_sizes(oclgrind, shape, vocabulary, width, rows):
    sizes = {"vocabulary": vocabulary, "width": width, "rows": rows}
    oclgrind.passes(shape, built_in, "embedding", "embedding_32k", **sizes)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("tensors", "rows", "columns"), [(1, 1, 1), (23, 3, 7), (7, 131, 60)])
def test_cat_at_awkward_sizes(oclgrind, shape, tensors, rows, columns):
    sizes = {"tensors": tensors, "rows": rows, "columns": columns}
    oclgrind.passes(shape, built_in, "shape", "cat_10x_256x64", **sizes)


def test_a_size_beyond_32_bit_indices_is_refused(native):
    outcome = native.run(None, built_in, "reduce", "reduce_sum_1m", n=1 << 31)
    assert outcome.status == "unavailable" and "32 bits" in outcome.message


@pytest.mark.skipif("BENCH_TEST_DEVICE" in os.environ, reason="these kernels are faulty")
@pytest.mark.parametrize(("case", "complaint"), [(overrun, "Invalid read"), (race, "data race")])
def test_oclgrind_would_notice(oclgrind, case, complaint):
    with pytest.raises(AssertionError, match=complaint):
        oclgrind.run(None, case)

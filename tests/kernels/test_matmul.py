from types import SimpleNamespace

import pytest

from bench_action.suite.runtime import DeviceInfo
from kernels.matmul.tilings import GPU_TILES, Blocks, Fragments, choose
from tests.kernels.compute_cases import multiplied, on_device
from tests.kernels.rig import SHAPES, built_in


def gpu(units, items, local_memory):
    info = DeviceInfo("GPU", "", "gpu", units, items, local_memory, 1, frozenset(), None)
    return SimpleNamespace(device=info)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("dtype", ["f32", "c128"])
@pytest.mark.parametrize("sizes", [(1, 1, 1), (37, 19, 35), (6, 8, 64)])
def test_awkward_sizes_are_right_and_within_bounds(oclgrind, shape, dtype, sizes):
    assert oclgrind.passes(shape, multiplied, dtype, *sizes).rejects_five_percent


@pytest.mark.parametrize("tiles", GPU_TILES, ids=str)
def test_each_gpu_tiling_reuses_its_buffers_without_a_race(oclgrind, tiles):
    if tiles.local_bytes > 32 << 10:  # all that Oclgrind has
        tiles = tiles._replace(tile_k=tiles.tile_k // 2)
    oclgrind.passes("gpu", multiplied, "f32", tiles.tile_m - 1, 2 * tiles.tile_k + 1, 13, tiles)


def test_whole_tiles_need_no_edge_checks(oclgrind):
    tiles = min(GPU_TILES)
    oclgrind.passes("gpu", multiplied, "f32", 2 * tiles.tile_m, 48, 2 * tiles.tile_n, tiles)


@pytest.mark.parametrize("sizes", [(48, 8, 16), (35, 7, 19)])
def test_teams_add_their_complex_sums_without_a_race(oclgrind, sizes):
    oclgrind.passes("gpu", multiplied, "c128", *sizes, Fragments(48, 8, 2, 4, 2))


@pytest.mark.parametrize("lanes", [4, 8, 16])
@pytest.mark.parametrize("dtype", ["f32", "c128"])
def test_every_vector_width_accumulates_over_several_blocks(oclgrind, lanes, dtype):
    device = {"vector_width": lanes, "compute_units": 7}
    oclgrind.passes("cpu", on_device, device, multiplied, dtype, 13, 11, 41, Blocks(6, 2, 4, 32))


@pytest.mark.parametrize(("dtype", "sizes"), [("f32", (131, 1031, 521)), ("c128", (53, 263, 101))])
def test_primes_are_right_on_the_real_device(native, dtype, sizes):
    native.passes(None, multiplied, dtype, *sizes)


@pytest.mark.parametrize(
    ("family", "id"),
    [
        ("matmul", "matmul_512"),
        ("matmul", "matmul_1024"),
        ("burn", "burn_matmul"),
        ("burn", "burn_complex_matmul"),
    ],
)
def test_full_sizes_pass_and_five_percent_off_does_not(native, family, id):
    once = {"iterations": 1} if family == "burn" else {}
    assert native.passes(None, built_in, family, id, **once).rejects_five_percent


@pytest.mark.parametrize("n", [512, 1024, 1536])
def test_the_chosen_tiles_give_nearly_every_compute_unit_one_work_group(n):
    tiles = choose(gpu(132, 1024, 48 << 10), "f32", n, n, n)
    assert n * n // (tiles.tile_m * tiles.tile_n) == 128


def test_a_small_gpu_gets_tiles_that_fit_it():
    tiles = choose(gpu(8, 128, 16 << 10), "f32", 1536, 1536, 1536)
    assert tiles.items <= 128
    assert tiles.local_bytes <= 16 << 10

"""How each kind of device cuts a matrix product up. `script/tune_matmul.py` found the numbers."""

from typing import NamedTuple

from bench_action import Bench

from ..common import WARP, ceil_div, round_up


class Blocks(NamedTuple):
    """For matmul_cpu.cl. `depth` and `width` are for f32; f64 halves the width."""

    rows: int
    vectors: int
    depth: int
    width: int


class Tiles(NamedTuple):
    """For matmul_gpu.cl."""

    tile_m: int
    tile_n: int
    tile_k: int
    item_m: int
    item_n: int
    slices: int

    @property
    def items(self) -> int:
        return self.tile_m // self.item_m * (self.tile_n // self.item_n) * self.slices

    @property
    def local_bytes(self) -> int:
        buffers = 2 * self.tile_k * (self.tile_m + 4 + self.tile_n)
        return 4 * max(buffers, 2 * self.items * self.item_n if self.slices > 1 else 0)


class Fragments(NamedTuple):
    """For complex_gpu.cl."""

    warp_m: int
    warp_n: int
    warps: int
    slices: int
    unroll: int

    @property
    def items(self) -> int:
        return WARP * self.warps * self.slices


Tiling = Blocks | Tiles | Fragments

# Each with its rough speed on a full device, relative to the best. The first three won on an H100
# at 1536, 1024 and 512; the last is for small matrices and small GPUs.
GPU_TILES = {
    Tiles(96, 192, 16, 12, 8, 2): 1.0,
    Tiles(64, 128, 16, 8, 8, 2): 0.88,
    Tiles(32, 64, 32, 8, 4, 4): 0.6,
    Tiles(32, 32, 16, 4, 4, 1): 0.3,
}


def choose(b: Bench, dtype: str, m: int, k: int, n: int) -> Tiling:
    if not b.device.is_gpu:
        has_32_registers = b.device.vector_width >= 16
        return Blocks(rows=6, vectors=4 if has_32_registers else 2, depth=512, width=128)
    if dtype == "c128":
        return Fragments(48, 24, 2, 4, 2) if has_f64_tensor_cores(b) else Fragments(32, 16, 2, 1, 2)
    return _tiles(b, m, k, n)


def _tiles(b: Bench, m: int, k: int, n: int) -> Tiles:
    """The tiling with which the busiest compute unit finishes first."""
    device = b.device

    def duration(t: Tiles) -> float:
        turns = ceil_div(ceil_div(m, t.tile_m) * ceil_div(n, t.tile_n), device.compute_units)
        return turns * t.tile_m * t.tile_n * round_up(k, t.tile_k) / GPU_TILES[t]

    fitting = [
        t
        for t in GPU_TILES
        if t.items <= device.max_work_group_size and t.local_bytes <= device.local_memory
    ]
    if not fitting:
        b.skip("needs work-groups of 64 work-items and 9 KiB of local memory")
    return min(fitting, key=duration)


def has_f64_tensor_cores(b: Bench) -> bool:
    return (b.device.compute_capability or (0, 0)) >= (9, 0)

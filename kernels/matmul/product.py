"""Builds the matrix product that suits the device. The matmul and burn families share it."""

from collections.abc import Callable
from typing import NamedTuple

from bench_action import Array, Bench

from ..common import ceil_div, require_32_bit, round_up
from . import tilings


def product(b: Bench, left: Array, right: Array, out: Array) -> Callable[[], None]:
    """A function that launches `out = left @ right`: f32 matrices, or batches of c128 ones."""
    require_32_bit(b, max(left.nbytes, right.nbytes, out.nbytes) // 4)
    if not b.device.is_gpu:
        return _on_cpu(b, left, right, out)
    return (_complex_on_gpu if out.dtype == "c128" else _on_gpu)(b, left, right, out)


def _on_gpu(b: Bench, left: Array, right: Array, out: Array) -> Callable[[], None]:
    (m, k), n = left.shape, right.shape[1]
    t = tilings.tiles(b, m, n, k)
    program = b.opencl("matmul_gpu.cl", {"M": m, "N": n, "K": k} | _defines(t))
    launch = program.matmul[(ceil_div(m, t.tile_m) * t.items, ceil_div(n, t.tile_n)), (t.items, 1)]
    return lambda: launch(left, right, out)


def _complex_on_gpu(b: Bench, left: Array, right: Array, out: Array) -> Callable[[], None]:
    (batch, m, k), n = left.shape, right.shape[2]
    f = tilings.fragments(b)
    defines = {"M": m, "N": n, "K": k, "PTX": tilings.has_f64_tensor_cores(b)} | _defines(f)
    size = (ceil_div(m, f.warp_m) * f.items, ceil_div(n, f.warps * f.warp_n), batch)
    launch = b.opencl("complex_gpu.cl", defines).matmul[size, (f.items, 1, 1)]
    return lambda: launch(left, right, out)


def _on_cpu(b: Bench, left: Array, right: Array, out: Array) -> Callable[[], None]:
    is_complex = out.dtype == "c128"
    scale = 2 if is_complex else 1  # real numbers in an element, and floats' room in each
    batch = left.shape[0] if is_complex else 1
    m, k, n = left.shape[-2], scale * left.shape[-1], scale * right.shape[-1]
    lanes = min(max(b.device.vector_width, 4), 16) // scale
    most, cores = tilings.blocks(b), b.device.compute_units

    # Blocks of equal size, and enough of them for every core: by columns, then by rows.
    depth = round_up(ceil_div(k, ceil_div(k, most.depth)), scale)
    wanted = ceil_div(cores, batch)
    across = round_up(ceil_div(n * scale, most.width), wanted)
    width = round_up(ceil_div(n, across), most.vectors * lanes)
    height = round_up(ceil_div(m, ceil_div(wanted, ceil_div(n, width))), most.rows)
    tasks = min(cores, batch * ceil_div(n, width) * ceil_div(m, height))

    defines = {"BATCH": batch, "M": m, "N": n, "K": k, "HEIGHT": height, "LANES": lanes}
    defines |= _defines(most._replace(depth=depth, width=width))
    real = {"REAL": "double" if is_complex else "float", "COMPLEX": is_complex}
    scratch = b.scratch((tasks, depth, width), "f64" if is_complex else "f32")
    launch = b.opencl("matmul_cpu.cl", defines | real).matmul[tasks, 1]
    return lambda: launch(left, right, out, scratch)


def _defines(tiling: NamedTuple) -> dict[str, int]:
    return {name.upper(): value for name, value in tiling._asdict().items()}

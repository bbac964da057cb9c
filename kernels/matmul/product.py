"""Builds the matrix product that suits the device. The matmul and burn families share it."""

from collections.abc import Callable

from bench_action import Array, Bench

from ..common import ceil_div, require_32_bit, round_up
from .tilings import Blocks, Fragments, Tiles, Tiling, choose, has_f64_tensor_cores


def product(
    b: Bench, left: Array, right: Array, out: Array, tiling: Tiling | None = None
) -> Callable[[], None]:
    """A function that launches `out = left @ right`: f32 matrices, or batches of c128 ones.

    The tiling picks the kernel; by default it is the best one known for this device and shape.
    """
    require_32_bit(b, max(left.nbytes, right.nbytes, out.nbytes) // 4)
    m, k = left.shape[-2:]
    match tiling or choose(b, out.dtype, m, k, right.shape[-1]):
        case Tiles() as tiles:
            return _on_gpu(b, left, right, out, tiles)
        case Fragments() as fragments:
            return _complex_on_gpu(b, left, right, out, fragments)
        case blocks:
            return _on_cpu(b, left, right, out, blocks)


def _on_gpu(b: Bench, left: Array, right: Array, out: Array, t: Tiles) -> Callable[[], None]:
    (m, k), n = left.shape, right.shape[1]
    program = b.opencl("matmul_gpu.cl", {"M": m, "N": n, "K": k} | _defines(t))
    launch = program.matmul[(ceil_div(m, t.tile_m) * t.items, ceil_div(n, t.tile_n)), (t.items, 1)]
    return lambda: launch(left, right, out)


def _complex_on_gpu(
    b: Bench, left: Array, right: Array, out: Array, f: Fragments
) -> Callable[[], None]:
    (batch, m, k), n = left.shape, right.shape[2]
    defines = {"M": m, "N": n, "K": k, "PTX": has_f64_tensor_cores(b)} | _defines(f)
    size = (ceil_div(m, f.warp_m) * f.items, ceil_div(n, f.warps * f.warp_n), batch)
    launch = b.opencl("complex_gpu.cl", defines).matmul[size, (f.items, 1, 1)]
    return lambda: launch(left, right, out)


def _on_cpu(b: Bench, left: Array, right: Array, out: Array, most: Blocks) -> Callable[[], None]:
    is_complex = out.dtype == "c128"
    scale = 2 if is_complex else 1  # real numbers in an element, and floats' room in each
    batch = left.shape[0] if is_complex else 1
    m, k, n = left.shape[-2], scale * left.shape[-1], scale * right.shape[-1]
    lanes = min(max(b.device.vector_width, 4), 16) // scale
    cores = b.device.compute_units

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


def _defines(tiling: Tiling) -> dict[str, int]:
    return {name.upper(): value for name, value in tiling._asdict().items()}

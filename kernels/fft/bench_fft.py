"""The forward, unscaled Fourier transform of complex128 values."""

from collections.abc import Callable
from functools import partial

import numpy as np

from bench_action import Array, Bench, Case, benchmark

from ..common import ceil_div, require_32_bit

GPU_RADIX = 8
GPU_STAGE_BITS = 10  # 1,024 values fill 18 KiB of local memory; every GPU has 32


@benchmark(id="fft_1024", group="fft", tags="ci", threshold=5, params={"n": 1024}, needs="fp64")
@benchmark(
    id="fft_16384",
    group="fft",
    tags="ci",
    severity="warning",
    threshold=10,
    params={"n": 16384},
    needs="fp64",
)
def fft(b: Bench, n: int) -> Case:
    if n < 4 or n & (n - 1):
        b.skip(f"its length must be a power of two, 4 or more, not {n:,}")
    require_32_bit(b, n)
    x, out = b.random(n, "c128", -0.5, 0.5), b.output(n, "c128")
    launches = (_on_gpu if b.device.is_gpu else _on_cpu)(b, x, out)
    return Case(
        run=lambda: [launch() for launch in launches],
        output=out,
        reference=lambda: np.fft.fft(x.exact),
        flops=5 * n * _bits(n),
        bytes=2 * out.nbytes,
    )


def _on_gpu(b: Bench, x: Array, out: Array) -> list[Callable[[], None]]:
    n, roots = x.size, b.array(_roots(x.size, x.size))
    most = min(GPU_STAGE_BITS, _bits(b.device.max_work_group_size * GPU_RADIX))
    launches: list[Callable[[], None]] = []
    done = 1
    for left in range(ceil_div(_bits(n), most), 0, -1):
        length = 1 << _bits(n // done) // left
        radix = min(GPU_RADIX, length)
        defines = {"N": n, "DONE": done, "LENGTH": length} | _passes(length, radix)
        target = out if left == 1 else b.scratch(n, "c128")
        launch = b.opencl("fft_gpu.cl", defines).fft[n // radix, length // radix]
        launches.append(partial(launch, x, roots, target))
        x, done = target, done * length
    return launches


def _on_cpu(b: Bench, x: Array, out: Array) -> list[Callable[[], None]]:
    n = x.size
    lanes = min(max(b.device.vector_width // 2, 2), 8, 1 << _bits(n) // 2)
    rows, radix = n // lanes, 8 if b.device.vector_width >= 16 else 4
    turns = _roots(n, rows).reshape(-1, lanes)
    tables = b.array(_roots(rows, rows)), b.array(np.stack([turns.real, turns.imag], axis=1))
    program = b.opencl("fft_cpu.cl", {"N": n, "LANES": lanes} | _passes(rows, radix))
    return [partial(program.fft[1, 1], x, *tables, b.scratch(n, "c128"), out)]


def _passes(length: int, radix: int) -> dict[str, int]:
    return {"RADIX": radix, "PASSES": ceil_div(_bits(length), _bits(radix))}


def _roots(n: int, count: int) -> np.ndarray:
    return np.exp(-2j * np.pi / n * np.arange(count))


def _bits(n: int) -> int:
    return n.bit_length() - 1

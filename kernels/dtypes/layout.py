"""What the dtype sweeps share: sizes, and the defines that `element.h` and `pieces.h` read."""

from typing import Any

from bench_action import Array, Bench

from ..common import ceil_div, cpu_cores, has_ptx, lanes_for, require_32_bit

CACHE_LINE = 64
MOST_PIECES = 24
FLOATS = ("f32", "f16", "bf16")
# Signed types wrap like unsigned ones, bit for bit, but only unsigned overflow is defined in C.
INTEGERS = {"i32": "uint", "u32": "uint", "i8": "uchar", "u8": "uchar"}
DECLARATION: dict[str, Any] = {
    "group": "dtypes",
    "tags": "dtypes",
    "severity": "warning",
    "threshold": 10,
}


def shape_for(b: Bench, rows: int | None, columns: int) -> tuple[int, int]:
    """By default 64 Mi elements on a GPU, to outgrow its cache, and 2 Mi on a CPU, to be quick."""
    if rows is None:
        rows = max(1, (1 << (26 if b.device.is_gpu else 21)) // max(columns, 1))
    require_32_bit(b, rows * columns)
    return rows, columns


def on_cpu(b: Bench, nbytes: int, ahead: int) -> tuple[int, dict[str, object], list[Array]]:
    """The work-items, defines and last argument of a kernel that uses `pieces.h`.

    `ahead` is how many bytes ahead to prefetch a stream. AMD's cores do better left to themselves.
    """
    cores, spacing = cpu_cores(b, nbytes), 2 * CACHE_LINE // 4  # lines are fetched in pairs
    defines: dict[str, object] = {
        "PIECES": min(MOST_PIECES, ceil_div(nbytes, cores << 16)),
        "SPACING": spacing,
        "AHEAD": 0 if "AMD" in b.device.name + b.device.vendor else ahead,
    }
    return cores, defines, [b.zeros((1 + cores) * spacing, "u32")]


def element(b: Bench, dtype: str, count: int) -> tuple[int, dict[str, object]]:
    """The lanes of a vector that divides `count`, and the defines: 16 bytes at most on a GPU."""
    bits = int(dtype.lstrip("bfiu"))
    lanes = lanes_for(count, 128 // bits if b.device.is_gpu else 16)
    kind = {"DTYPE": "INTEGER", "TYPE": INTEGERS[dtype]} if dtype in INTEGERS else {}
    return lanes, {
        "DTYPE": dtype.upper(),
        **kind,
        "LANES": lanes,
        "PTX": has_ptx(b),
        "POLYNOMIALS": not b.device.is_gpu,
    }

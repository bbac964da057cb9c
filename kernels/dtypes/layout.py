"""What the dtype sweeps share: sizes, and the defines that `element.h` reads."""

from typing import Any

from bench_action import Bench

from ..common import has_ptx, lanes_for, require_32_bit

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

"""Elementwise ops in each dtype."""

import math
from functools import cache

import numpy as np

from bench_action import Array, Bench, Case, benchmark

from ..common import group_size, numpy_rival, require_among, round_up
from .layout import CACHE_LINE, DECLARATION, FLOATS, INTEGERS, element, on_cpu, shape_for

# Each op's NumPy function, and the range of each float operand. No result exceeds LARGEST.
OPS = {
    "copy": (np.positive, [(-4.4, 4.4)]),
    "add": (np.add, [(-4.4, 4.4), (-4.4, 4.4)]),
    "multiply": (np.multiply, [(-4.4, 4.4), (-4.4, 4.4)]),
    "divide": (np.divide, [(-4.4, 4.4), (0.25, 2.0)]),
    "sqrt": (np.sqrt, [(0.25, 4.4)]),
    "exp": (np.exp, [(-3.0, 3.0)]),
    "log": (np.log, [(0.25, 4.4)]),
    "pow": (np.power, [(0.25, 4.4), (0.25, 2.0)]),
}
INTEGER_OPS = ("copy", "add", "multiply")
LARGEST = 20.1
FLOOR = 0.25  # a result near 0, such as log(1.001), is allowed the error of one this large
# The error allowed at LARGEST. It shrinks with the result, so small results are checked too.
CEILINGS = {"f32": 1e-4, "f16": 1.5e-2, "bf16": 1.3e-1}

# Found with script/tune_memory.py on an H100 and a Zen 4 EPYC.
GPU = {"group": 512}
CPU = {"cached_mib": 16}


@benchmark(id="{op}_{dtype}", sweep={"op": [*OPS], "dtype": FLOATS}, **DECLARATION)
@benchmark(id="{op}_{dtype}", sweep={"op": INTEGER_OPS, "dtype": [*INTEGERS]}, **DECLARATION)
def sweep(b: Bench, op: str, dtype: str, rows: int | None = None, columns: int = 4096) -> Case:
    require_among(op=(op, OPS), dtype=(dtype, [*FLOATS, *INTEGERS]))
    shape, ranges = shape_for(b, rows, columns), OPS[op][1]
    if dtype in INTEGERS:
        if op not in INTEGER_OPS:
            b.skip(f"{op} is for floats; integers have {', '.join(INTEGER_OPS)}")
        # The type's whole range, so that every bit counts and results wrap around.
        span = 1 << int(dtype[1:])
        low = -span // 2 if dtype.startswith("i") else 0
        ranges = [(low, low + span)] * len(ranges)
    return elementwise(b, op, *(b.random(shape, dtype, *limits) for limits in ranges))


def elementwise(b: Bench, op: str, *operands: Array) -> Case:
    x, y, function = operands[0], operands[-1], OPS[op][0]
    out = b.output(x.shape, x.dtype)
    lanes, defines = element(b, x.dtype, x.size)
    count, nbytes = x.size // lanes, (len(operands) + 1) * x.nbytes
    tickets: list[Array] = []
    if b.device.is_gpu:
        group = defines["GROUP"] = group_size(b, GPU["group"])
        items = round_up(count, group)
    else:
        group, (items, sharing, tickets) = 1, on_cpu(b, x.nbytes, ahead=2048)
        per_line = CACHE_LINE * count // x.nbytes
        defines |= sharing | {
            "OPERANDS": len(operands),
            "LINE": math.gcd(count, per_line, 4),
            "BYPASS": per_line == 1 and nbytes > CPU["cached_mib"] << 20,
        }
    launch = b.opencl("elementwise.cl", defines)[f"op_{op}"][items, group]

    is_exact = op == "copy" or x.dtype in INTEGERS
    rtol = 0.0 if is_exact else CEILINGS[x.dtype] / (LARGEST + FLOOR)
    # The last is for the result: allocating it in each call would slow NumPy down.
    hosts = cache(lambda: [*(a.host for a in operands), np.zeros_like(x.host)])
    return Case(
        run=lambda: launch(x, y, count, out, *tickets),
        output=out,
        reference=lambda: function(*(a.host if is_exact else a.exact for a in operands)),
        rtol=rtol,
        atol=FLOOR * rtol,
        timed_reference=numpy_rival(b, x.dtype, lambda: function(*hosts())),
        bytes=nbytes,
        op=op,
    )

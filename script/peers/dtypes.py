"""NumPy's and torch's elementwise and row ops.

NumPy has no bf16. torch's u32 has no arithmetic, so it works on the same bits as i32.
"""

import numpy as np

from kernels.dtypes import bench_elementwise, bench_rows

_TORCH_NAMES = {"multiply": "mul", "divide": "div"}


def elementwise(lib, inputs, op, dtype, **sizes):
    function, ranges = bench_elementwise.OPS[op]
    inputs = inputs[: len(ranges)]
    if lib == "numpy":
        out = np.zeros_like(inputs[0])
        if op == "copy":
            return None if dtype == "bf16" else lambda: np.copyto(out, inputs[0])
        return None if dtype == "bf16" else lambda: function(*inputs, out=out)
    import torch

    out = torch.empty_like(inputs[0])
    if op == "copy":
        return lambda: out.copy_(inputs[0])
    function = getattr(torch, _TORCH_NAMES.get(op, op))
    return lambda: function(*inputs, out=out)


def row_sum(lib, inputs, dtype, **sizes):
    if lib == "numpy":
        return None if dtype == "bf16" else lambda: inputs[0].sum(1, np.float32)
    import torch

    return lambda: inputs[0].sum(1, dtype=torch.float32)


def normalise(lib, inputs, op, dtype, **sizes):
    inputs = inputs[: 1 + len(bench_rows.OPS[op][1])]
    if lib == "numpy":
        return None if dtype == "bf16" else lambda: bench_rows.OPS[op][0](*inputs)
    import torch

    x, *parameters = inputs
    if op == "softmax":
        return lambda: x.softmax(1)
    function = getattr(torch.nn.functional, op)
    return lambda: function(x, x.shape[1:], *parameters, eps=bench_rows.EPSILON)


PEERS = {
    **{f"{op}_[fbiu]*": elementwise for op in bench_elementwise.OPS},
    **{f"{op}_*": normalise for op in bench_rows.OPS},
    "row_sum_*": row_sum,
}

"""Row sums, softmax and norms in each float dtype."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench_action import Array, Bench, Case, benchmark

from ..common import WARP, ceil_div, group_size, numpy_rival, power_of_two, require_among
from .layout import DECLARATION, FLOATS, element, on_cpu, shape_for

EPSILON = 1e-5
LONGEST_HELD_ROW = 32_768

# Found with script/tune_memory.py on an H100: vectors for each work-item.
GPU = {"held": 2, "batch": 8}


def softmax(x: NDArray[Any]) -> NDArray[Any]:
    powers = np.exp(x - x.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


def rms_norm(x: NDArray[Any], weight: NDArray[Any]) -> NDArray[Any]:
    return x / np.sqrt(np.mean(x * x, axis=1, keepdims=True) + EPSILON) * weight


def layer_norm(x: NDArray[Any], weight: NDArray[Any], bias: NDArray[Any]) -> NDArray[Any]:
    return rms_norm(x - x.mean(axis=1, keepdims=True), weight) + bias


# Each op's NumPy function, and the range of each of its vectors of parameters.
OPS: dict[str, tuple[Callable[..., NDArray[Any]], list[tuple[float, float]]]] = {
    "softmax": (softmax, []),
    "rms_norm": (rms_norm, [(0.5, 1.5)]),
    "layer_norm": (layer_norm, [(0.5, 1.5), (-1, 1)]),
}


@benchmark(id="row_sum_{dtype}", sweep={"dtype": FLOATS}, **DECLARATION)
def row_sum(b: Bench, dtype: str, rows: int | None = None, columns: int = 16_384) -> Case:
    require_among(dtype=(dtype, FLOATS))
    x = b.random(shape_for(b, rows, columns), dtype)
    out = b.output(x.shape[0])
    launch = _kernel(b, x, "row_sum", out)
    return Case(
        run=lambda: launch(x),
        output=out,
        reference=lambda: x.host.sum(axis=1, dtype=np.float64),
        # Every dtype is summed in f32, and so is held to its standard.
        atol=1e-3,
        rtol=1e-6,
        timed_reference=numpy_rival(b, dtype, lambda: x.host.sum(axis=1, dtype=np.float32)),
        bytes=x.nbytes + out.nbytes,
        op="row_sum",
    )


@benchmark(id="{op}_{dtype}", sweep={"op": [*OPS], "dtype": FLOATS}, **DECLARATION)
def sweep(b: Bench, op: str, dtype: str, rows: int | None = None, columns: int = 4096) -> Case:
    require_among(op=(op, OPS), dtype=(dtype, FLOATS))
    if columns > LONGEST_HELD_ROW:
        b.skip(f"its kernel holds a row on chip: {LONGEST_HELD_ROW:,} columns at most")
    # Off centre, so that a layer norm that forgets the mean is wrong.
    x = b.random(shape_for(b, rows, columns), dtype, 0.25, 4.4)
    return normalise(b, op, x, *(b.random(columns, dtype, *limits) for limits in OPS[op][1]))


def normalise(b: Bench, op: str, x: Array, *parameters: Array) -> Case:
    out, function, inputs = b.output(x.shape, x.dtype), OPS[op][0], (x, *parameters)
    launch = _kernel(b, x, op, out)
    scalars = [EPSILON] if parameters else []
    return Case(
        run=lambda: launch(*inputs, *scalars),
        output=out,
        reference=lambda: function(*(array.exact for array in inputs)),
        timed_reference=numpy_rival(b, x.dtype, lambda: function(*(a.host for a in inputs))),
        bytes=sum(array.nbytes for array in (*inputs, out)),
        op=op,
    )


def _kernel(b: Bench, x: Array, name: str, out: Array) -> Callable[..., None]:
    """A kernel of `rows.cl`, to be launched with the arguments that come before `rows`."""
    rows, columns = x.shape
    lanes, defines = element(b, x.dtype, columns)
    width, is_sum = columns // lanes, name == "row_sum"
    tickets: list[Array] = []
    if b.device.is_gpu:
        wanted = width // GPU["batch" if is_sum else "held"]
        group = group_size(b, min(max(WARP, power_of_two(wanted)), 256 if is_sum else 1024))
        items = rows * group
    else:
        group, (items, sharing, tickets) = 1, on_cpu(b, x.nbytes, ahead=4096)
        defines |= sharing
    defines |= {"GROUP": group, "BATCH": GPU["batch"] if b.device.is_gpu else 16}
    if not is_sum:
        defines["HELD"] = ceil_div(width, group)
    launch = b.opencl("rows.cl", defines)[name][items, group]
    return lambda *arguments: launch(*arguments, rows, width, out, *tickets)

"""Each operator gets worse in one way with CHANGED."""

import time

import cupy
import torch
import triton
import triton.language as tl

CHANGED = False

STEPS = """
__constant__ int steps;
extern "C" __global__ void settle(const float *x, float *out) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    float value = 0;
    for (int step = 0; step < steps; step++)
        value = 0.5f * value + x[i];
    out[i] = value / 2;
}"""


@triton.jit
def _centre(x, out, WIDTH: tl.constexpr):
    at = tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)
    row = tl.load(x + at)
    tl.store(out + at, row - tl.sum(row) / WIDTH)


def untouched(x, out, warps=8):
    _centre[(len(x),)](x, out, x.shape[1], num_warps=warps)


def spilling(x, out):
    untouched(x, out, 1 if CHANGED else 8)


def copying(x, out):
    untouched(x.clone() if CHANGED else x, out)


def waiting(x, out):
    untouched(x, out)
    if CHANGED:
        torch.cuda.synchronize()


def hoarding(x, out):
    room = x.new_empty(1 << 28 if CHANGED else 1)
    untouched(x, out)
    del room


def dawdling(x, out):
    if CHANGED:
        time.sleep(0.002)
    untouched(x, out)


def striding(x, out):
    """The same kernel and grid either way: only the strides in a structure differ."""
    ones = x.new_ones(2).as_strided(x.shape[:1], (0,))[:, None]
    torch.mul(x - x.mean(1, keepdim=True), ones.clone() if CHANGED else ones, out=out)


def settling():
    module = cupy.RawModule(code=STEPS)
    cupy.ndarray(1, "i4", module.get_global("steps"))[...] = 400 if CHANGED else 40
    return module.get_function("settle")

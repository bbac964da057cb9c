"""Elementwise activations, autotuned."""

import torch
import triton
import triton.language as tl

CONFIGS = [triton.Config({"BLOCK": b}, num_warps=w) for b in (1024, 4096) for w in (4, 8)]


def _for_each_element(kernel, *arrays):
    n = arrays[0].numel()
    kernel[lambda config: (triton.cdiv(n, config["BLOCK"]),)](*arrays, n)


@triton.autotune(CONFIGS, key=["n"], cache_results=True)
@triton.jit
def _swiglu_forward(gate, up, y, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    g = tl.load(gate + at, at < n).to(tl.float32)
    tl.store(y + at, g * tl.sigmoid(g) * tl.load(up + at, at < n), at < n)


@triton.autotune(CONFIGS, key=["n"], cache_results=True)
@triton.jit
def _swiglu_backward(gate, up, dy, dgate, dup, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    g, slope = tl.load(gate + at, at < n).to(tl.float32), tl.load(dy + at, at < n).to(tl.float32)
    s = tl.sigmoid(g)
    tl.store(dgate + at, slope * tl.load(up + at, at < n) * s * (1 + g * (1 - s)), at < n)
    tl.store(dup + at, slope * g * s, at < n)


class SwiGlu(torch.autograd.Function):
    @staticmethod
    def forward(context, gate, up):
        context.save_for_backward(gate, up)
        _for_each_element(_swiglu_forward, gate, up, y := torch.empty_like(gate))
        return y

    @staticmethod
    def backward(context, dy):
        gradients = torch.empty_like(dy), torch.empty_like(dy)
        _for_each_element(_swiglu_backward, *context.saved_tensors, dy, *gradients)
        return gradients


@triton.autotune(CONFIGS, key=["n"])
@triton.jit
def _gelu_forward(x, y, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    v = tl.load(x + at, at < n).to(tl.float32)
    tl.store(y + at, v * 0.5 * (1 + tl.erf(v * 0.7071067812)), at < n)


@triton.autotune(CONFIGS, key=["n"])
@triton.jit
def _gelu_backward(x, dy, dx, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    v = tl.load(x + at, at < n).to(tl.float32)
    slope = 0.5 * (1 + tl.erf(v * 0.7071067812)) + v * tl.exp(-0.5 * v * v) * 0.3989422804
    tl.store(dx + at, slope * tl.load(dy + at, at < n), at < n)


class Gelu(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        context.save_for_backward(x)
        _for_each_element(_gelu_forward, x, y := torch.empty_like(x))
        return y

    @staticmethod
    def backward(context, dy):
        _for_each_element(_gelu_backward, *context.saved_tensors, dy, dx := torch.empty_like(dy))
        return dx

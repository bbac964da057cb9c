"""Operators that hold one row on chip."""

import torch
import triton
import triton.language as tl


def _for_each_row(kernel, x, *others):
    block = triton.next_power_of_2(x.shape[1])
    kernel[(len(x),)](x, *others, x.shape[1], BLOCK=block, num_warps=max(1, min(16, block // 512)))


@triton.jit
def _row(pointer, n, fill, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    return tl.load(pointer + tl.program_id(0) * n + at, at < n, fill).to(tl.float32)


@triton.jit
def _put(pointer, values, n, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    tl.store(pointer + tl.program_id(0) * n + at, values, at < n)


@triton.jit
def _rms_forward(x, y, n, BLOCK: tl.constexpr):
    row = _row(x, n, 0.0, BLOCK)
    _put(y, row * tl.rsqrt(tl.sum(row * row) / n + 1e-6), n, BLOCK)


@triton.jit
def _rms_backward(x, dy, dx, n, BLOCK: tl.constexpr):
    row, slope = _row(x, n, 0.0, BLOCK), _row(dy, n, 0.0, BLOCK)
    scale = tl.rsqrt(tl.sum(row * row) / n + 1e-6)
    _put(dx, scale * (slope - row * scale * scale * tl.sum(slope * row) / n), n, BLOCK)


class RmsNorm(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        context.save_for_backward(x)
        _for_each_row(_rms_forward, x, y := torch.empty_like(x))
        return y

    @staticmethod
    def backward(context, dy):
        _for_each_row(_rms_backward, *context.saved_tensors, dy, dx := torch.empty_like(dy))
        return dx


@triton.jit
def _shares(x, n, BLOCK: tl.constexpr):
    row = _row(x, n, float("-inf"), BLOCK)
    powers = tl.exp(row - tl.max(row))
    return powers / tl.sum(powers)


@triton.jit
def _softmax_forward(x, y, n, BLOCK: tl.constexpr):
    _put(y, _shares(x, n, BLOCK), n, BLOCK)


@triton.jit
def _softmax_backward(x, dy, dx, n, BLOCK: tl.constexpr):
    shares, slope = _shares(x, n, BLOCK), _row(dy, n, 0.0, BLOCK)
    _put(dx, shares * (slope - tl.sum(shares * slope)), n, BLOCK)


class Softmax(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        context.save_for_backward(x)
        _for_each_row(_softmax_forward, x, y := torch.empty_like(x))
        return y

    @staticmethod
    def backward(context, dy):
        _for_each_row(_softmax_backward, *context.saved_tensors, dy, dx := torch.empty_like(dy))
        return dx


@triton.jit
def _log_sum_forward(x, y, n, BLOCK: tl.constexpr):
    row = _row(x, n, float("-inf"), BLOCK)
    top = tl.max(row)
    tl.store(y + tl.program_id(0), top + tl.log(tl.sum(tl.exp(row - top))))


@triton.jit
def _log_sum_backward(x, dy, dx, n, BLOCK: tl.constexpr):
    _put(dx, _shares(x, n, BLOCK) * tl.load(dy + tl.program_id(0)), n, BLOCK)


class LogSumExp(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        context.save_for_backward(x)
        _for_each_row(_log_sum_forward, x, y := x.new_empty(len(x)))
        return y

    @staticmethod
    def backward(context, dy):
        (x,) = context.saved_tensors
        _for_each_row(_log_sum_backward, x, dy.contiguous(), dx := torch.empty_like(x))
        return dx

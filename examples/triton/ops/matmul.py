"""A matrix product for any strides, autotuned."""

import torch
import triton
import triton.language as tl

TILES = [
    triton.Config({"M": 128, "N": 128}, num_warps=8, num_stages=3),
    triton.Config({"M": 128, "N": 64}, num_warps=4, num_stages=4),
    triton.Config({"M": 64, "N": 64}, num_warps=4, num_stages=4),
]


@triton.autotune(TILES, key=["m", "n", "k"])
@triton.jit
def _multiply(a, b, c, m, n, k, a_row, a_step, b_step, b_column, M: tl.constexpr, N: tl.constexpr):
    rows = (tl.program_id(0) * M + tl.arange(0, M))[:, None]
    columns = (tl.program_id(1) * N + tl.arange(0, N))[None, :]
    total = tl.zeros((M, N), tl.float32)
    for start in range(0, k, 64):
        across, down = (start + tl.arange(0, 64))[None, :], (start + tl.arange(0, 64))[:, None]
        left = tl.load(a + rows * a_row + across * a_step, (rows < m) & (across < k), 0.0)
        right = tl.load(b + down * b_step + columns * b_column, (down < k) & (columns < n), 0.0)
        total = tl.dot(left, right, total)
    tl.store(c + rows * n + columns, total, (rows < m) & (columns < n))


def _product(a, b):
    (m, k), n = a.shape, b.shape[1]
    c = a.new_empty(m, n)
    launch = _multiply[lambda tile: (triton.cdiv(m, tile["M"]), triton.cdiv(n, tile["N"]))]
    launch(a, b, c, m, n, k, *a.stride(), *b.stride())
    return c


class Matmul(torch.autograd.Function):
    @staticmethod
    def forward(context, a, b):
        context.save_for_backward(a, b)
        return _product(a, b)

    @staticmethod
    def backward(context, dc):
        a, b = context.saved_tensors
        return _product(dc, b.T), _product(a.T, dc)

"""The right results of the axis reductions."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .launch import Problem

_BLOCK = 1 << 17  # elements ranked at once, so that they stay in cache


def best(x: NDArray[Any], problem: Problem, k: int, largest: bool) -> NDArray[np.uint32]:
    """The indices, as [outer, k, inner], that `k` rounds of NumPy's argmax or argmin pick.

    So a NaN comes first, and of equal elements the earlier one. A stable sort of the whole axis
    would take ten times as long.
    """
    x = x.reshape(problem.outer, problem.length, problem.inner)
    found = np.empty((problem.outer, k, problem.inner), np.uint32)
    lines = max(1, _BLOCK // problem.length)
    columns, rows = min(lines, problem.inner), max(1, lines // problem.inner)
    for row in range(0, problem.outer, rows):
        for column in range(0, problem.inner, columns):
            where = np.s_[row : row + rows, :, column : column + columns]
            block = np.ascontiguousarray(x[where]).swapaxes(1, 2).astype(np.float64, order="C")
            if not largest:
                np.negative(block, out=block)
            np.maximum(block, -1e300, out=block)  # -inf now marks only what has been picked
            for rank in range(k):
                picked = block.argmax(axis=2, keepdims=True)
                found[where][:, rank] = picked[..., 0]
                np.put_along_axis(block, picked, -np.inf, axis=2)
    return found

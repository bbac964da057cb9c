"""Answers that differ from the reference, and are as right."""

import contextlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

_SLACK = 8  # times as far as a nudge moves the reference


def untied(
    output: NDArray[Any], reference: NDArray[Any], data: Sequence[NDArray[Any]]
) -> NDArray[Any]:
    """`output`, with the reference's indexes where both pick equal extremes of one of `data`."""
    if output.dtype.kind not in "iu" or output.shape != reference.shape:
        return output
    for array in (*data, *(array.reshape(-1) for array in data)):
        for axis in range(array.ndim if array.ndim - output.ndim in (0, 1) else 0):
            got, want = (
                x if x.ndim == array.ndim else np.expand_dims(x, axis) for x in (output, reference)
            )
            with contextlib.suppress(IndexError, TypeError, ValueError):
                ours, theirs = (np.take_along_axis(array, x, axis) for x in (got, want))
                is_distinct = got.min() >= 0 and np.diff(np.sort(got, axis), axis=axis).all()
                if is_distinct and _are_extremes(theirs, array, axis):
                    is_tied = (ours == theirs) | np.isnan(array).any(axis, keepdims=True)
                    return np.where(is_tied, want, got).reshape(output.shape)
    return output


def _are_extremes(picked: NDArray[Any], array: NDArray[Any], axis: int) -> bool:
    """A NaN may rank first or last."""
    for rank in (np.inf, -np.inf):
        ranked = (np.where(np.isnan(x), rank, x) for x in (picked, array))
        some, every = (np.sort(x, axis).swapaxes(0, axis) for x in ranked)
        if (some == every[: len(some)]).all() or (some == every[-len(some) :]).all():
            return True
    return False


def nudge(rng: np.random.Generator, shape: Sequence[int], dtype: str, sign: int) -> NDArray[Any]:
    """Factors that move each element by a few roundings."""
    is_double = dtype.endswith(("f64", "c128", "float64", "complex128"))
    return 1 + sign * rng.uniform(-1, 1, tuple(shape)) * 2.0 ** (-50 if is_double else -21)


def settled(
    output: NDArray[Any],
    reference: NDArray[Any],
    nudged: Sequence[NDArray[Any]],
    most: float,
    is_huge: bool = False,
) -> NDArray[Any]:
    """`output`, with the reference's elements where a nudge explains an error of up to `most`.

    Inputs that are huge round by more than 1, so an element may have no digit that a nudge leaves.
    """
    kinds = {output.dtype.kind, reference.dtype.kind}
    if not kinds <= set("iubfc") or any(x.size != reference.size for x in (output, *nudged)):
        return output
    want = reference.reshape(output.shape)
    wide = want.astype(np.result_type(want.dtype, np.float64))
    moved = np.max([np.abs(x.reshape(output.shape) - wide) for x in nudged], axis=0)
    error = np.abs(output - wide)
    is_open = (output.dtype.kind in "iub") | (is_huge & (2 * moved > np.abs(wide)))
    slack = np.where(is_open, np.inf, _SLACK * moved)
    return np.where((moved > 0) & (error <= np.minimum(slack, most)), want, output)

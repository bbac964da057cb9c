"""What a call's recorded arrays have that no random draw would give, and other arrays with that."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench_action.checks.recorded.arrays import StoredArray, epsilon
from bench_action.checks.recorded.call import Call

_UNEVEN = ("ties", "sparse", "zero-row")


def with_contracts(call: Call) -> Call:
    found = (replace(a, contract=_contract(a, call)) if a.name else a for a in call.arrays)
    return replace(call, arrays=tuple(found))


def redrawn(array: StoredArray, structure: str, rng: np.random.Generator) -> NDArray[Any]:
    """Other values for one that is as even as set-up code makes them, which hides most mistakes.

    Those are ones and zeros for weights, a full mask, equal lengths and tables in order.
    """
    values = array.values
    if values.size < 2:
        return values
    is_constant = bool((values == values.flat[0]).all())
    if epsilon(array.dtype):
        if not is_constant or "mask" in array.name:
            return values
        return np.asarray(values + rng.uniform(-0.5, 0.5, values.shape), values.dtype)
    if structure not in _UNEVEN:
        return values
    if values.dtype.kind == "b":
        kept = rng.random(values.shape) < (0.25 if structure == "sparse" else 0.75)
        kept[::3] &= structure != "zero-row"
        return np.asarray(kept)
    if is_constant and values.flat[0] > 1:
        return rng.integers(1, values.flat[0], values.shape, values.dtype, endpoint=True)
    if array.contract != "exact":
        return values
    if np.array_equal(np.sort(values, None), np.arange(values.size)):
        is_table = values.ndim > 1 or bool((np.diff(values) < 0).any())
        return rng.permutation(values.ravel()).reshape(values.shape) if is_table else values
    if values.ndim > 1 or values[0] or (np.diff(values) < 0).any():
        return values
    cuts = np.sort(rng.integers(0, values[-1], values.size, values.dtype, endpoint=True))
    cuts[0], cuts[-2 if structure == "sparse" else -1 :] = 0, values[-1]  # offsets keep their ends
    return cuts


def bound(array: StoredArray, call: Call, lengths: Sequence[int], slack: int = 0) -> int:
    """The length that whole numbers seem to be indexes into, or 0."""
    if array.values.dtype.kind not in "iu" or not array.values.size or len(call.arrays) < 2:
        return 0
    if np.unique(array.values[array.values < 0]).size > 1:  # one may mark something
        return 0
    return min((n for n in lengths if n + slack > int(array.values.max())), default=0)


def _contract(array: StoredArray, call: Call) -> str:
    """What no random draw would give, so that the function may rely on it."""
    values = array.values
    if values.size < 3 or values.dtype.kind not in "iuf":
        return ""
    is_sorted = values.shape[-1] > 2 and bool((values[..., 1:] >= values[..., :-1]).all())
    is_sorted = is_sorted and bool((values[..., 0] < values[..., -1]).all())
    if values.dtype.kind != "f":
        is_dense = 2 * values.size > int(values.max()) and np.unique(values).size == values.size
        if len(call.arrays) > 1 and (is_sorted or is_dense):  # offsets, or a permutation
            return "exact"
        return "sorted" if is_sorted else ""
    is_square = values.ndim > 1 and values.shape[-1] == values.shape[-2] > 1
    # Its corner comes first, since all of a large one takes seconds.
    is_special = is_square and all(map(_is_triangular_or_symmetric, (values[..., :8, :8], values)))
    if is_special and np.ptp(values) > 0:
        return "exact"
    if values.min() >= 0 and np.allclose(values.sum(-1), 1, atol=max(epsilon(array.dtype), 1e-4)):
        return "shares"
    is_mask = all(np.isin(part, (0, 1, -np.inf)).all() for part in (values.flat[:8], values))
    if is_mask and not (array.is_parameter or np.ptp(values) == 0):
        return "mask"
    return "sorted" if is_sorted else ""


def _is_triangular_or_symmetric(values: NDArray[Any]) -> bool:
    mirrored = values.swapaxes(-1, -2)
    is_triangular = not (np.triu(values, 1).any() and np.triu(mirrored, 1).any())
    return is_triangular or np.allclose(values, mirrored, atol=0)

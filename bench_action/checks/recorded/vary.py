"""Makes other calls of a recorded one, and keeps what looks like a contract of its arguments."""

import ast
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench_action.checks.recorded.arrays import StoredArray, epsilon
from bench_action.checks.recorded.call import Call
from bench_action.recipes import arrays, sizes
from bench_action.recipes.recipe import Recipe
from bench_action.recipes.scalars import other_scalars

Shape = tuple[int, ...]

ARRAYS = "arrays"
"""As a scalar of a recipe, the dtype that a call's floats get."""

_FEWEST_ROWS = 8
_NEARLY_ONE = 0.997
_OTHER_DTYPES = {"float32": ["float64", "float16"], "float64": ["float32"]}
_OTHER_DTYPES |= {"float16": ["float32"], "bfloat16": ["float32"]}
_WIDER = {"float16": "float32", "bfloat16": "float32", "float32": "float64"}
_WIDER |= {"complex64": "complex128"}


def cut_lengths(free: Sequence[Shape], held: Sequence[Shape], most: int) -> dict[int, int]:
    """Shorter axes, the leading ones first, with which no array has over `most` elements."""
    fixed, lengths = {n for shape in held for n in shape}, dict[int, int]()
    for shape in sorted(free, key=math.prod, reverse=True):
        for n in (n for n in shape if n not in fixed):
            while math.prod(lengths.get(m, m) for m in shape) > most:
                if lengths.get(n, n) < 2 * _FEWEST_ROWS:
                    break
                lengths[n] = lengths.get(n, n) // 2
    return lengths


def following(call: Call, lengths: dict[int, int], before: Sequence[int], old: Call) -> Call:
    """Indexes and sizes among the arguments follow the axes, which had the lengths `before`."""

    def within_bounds(array: StoredArray, was: StoredArray) -> StoredArray:
        first = _bound(was, old, before)
        bound = min((lengths[n] for n in lengths if 0 < first <= n > lengths[n]), default=None)
        if not array.name or bound is None:
            return array
        values = np.where(array.values > 0, array.values % max(bound, 1), array.values)
        return replace(array, values=values.astype(array.values.dtype))

    resized = {k: lengths[v] for k, v in call.scalars.items() if type(v) is int and v in lengths}
    return replace(
        call,
        arrays=tuple(map(within_bounds, call.arrays, old.arrays)),
        scalars=call.scalars | resized,
        replaced=call.replaced | resized,
    )


def with_contracts(call: Call) -> Call:
    found = (replace(a, contract=_contract(a, call)) if a.name else a for a in call.arrays)
    return replace(call, arrays=tuple(found))


def other_arguments(call: Call, source: str) -> Iterator[str]:
    """Each as `name=value`. A whole number that is the length of an axis follows that axis."""
    lengths = [length for length in lengths_of(call) if length > 4]
    for name, value in call.scalars.items():
        if not (type(value) is int and value in lengths):
            yield from (f"{name}={other}" for other in other_scalars(name, value, source))
    floats = {array.dtype for array in call.arrays if epsilon(array.dtype)}
    if len(floats) == 1 and all(array.name for array in call.arrays):
        yield from (f"{ARRAYS}={dtype}" for dtype in _OTHER_DTYPES.get(floats.pop(), ()))


def varied(call: Call, recipe: Recipe, with_parameters: bool) -> Call:
    """Arrays inside objects stay, since other attributes may follow from them; but for weights."""
    if recipe.seed is None:
        return call
    before = lengths_of(call)
    fixed = set()
    for array in call.arrays:
        if array.contract == "exact" or not array.name:
            fixed |= {*array.values.shape, _bound(array, call, before, slack=1)}
    free = [n for n in before if n not in fixed] if recipe.sizes != "past-2g" else []
    shapes = [array.values.shape for array in call.arrays if array.name]
    lengths = dict(zip(free, sizes.resized(free, shapes, recipe), strict=True))

    def other(place: int, array: StoredArray) -> StoredArray:
        rng, contract = np.random.default_rng([recipe.seed or 0, place]), array.contract
        is_weight = array.is_parameter and (array.name or with_parameters)
        if is_weight and epsilon(array.dtype) and (array.values == array.values.flat[:1]).all():
            noise = rng.uniform(-0.5, 0.5, array.values.shape)  # ones and zeros hide mistakes
            array = replace(array, values=np.asarray(array.values + noise, array.values.dtype))
        if not array.name or contract == "exact":
            return array
        values = _resized(array.values, lengths, contract, rng)
        own = {"": recipe, "sorted": replace(recipe, structure="")}.get(contract, Recipe())
        is_whole = values.dtype.kind in "iu"
        is_index = bool(_bound(array, call, before))
        is_stated = is_index or (is_whole and values.itemsize > 2 and not own.values)
        span = (0, int(values.max(initial=0)) + 1) if is_index else None
        new = arrays.varied(values, own, place, span, is_stated)
        values = np.where(values < 0, values, new) if is_index else new  # those mark something
        return replace(array, values=np.sort(values) if contract == "sorted" else values)

    others = map(other, range(1, len(call.arrays) + 1), call.arrays)
    call = following(replace(call, arrays=tuple(others)), lengths, before, call)
    if dtype := dict(recipe.scalars).get(ARRAYS):
        call = _retyped(call, lambda array: dtype if epsilon(array.dtype) else None)
        # Their last digits are filled, or a detour through the narrower dtype would lose none.
        filled = (
            replace(a, values=a.values * _NEARLY_ONE) if a.dtype == dtype and not a.contract else a
            for a in call.arrays
        )
        call = replace(call, arrays=tuple(filled))
    chosen = {
        name: text if isinstance(call.scalars[name], str) else ast.literal_eval(text)
        for name, text in recipe.scalars
        if name in call.scalars
    }
    return replace(call, replaced=call.replaced | chosen)


def nudged(call: Call, number: int) -> Call:
    """Each float moves by about one ulp, or stays. Runs 2k and 2k+1 move it opposite ways."""

    def nudge(place: int, array: StoredArray) -> StoredArray:
        if not (eps := epsilon(array.dtype)):
            return array
        values, rng = array.values, np.random.default_rng([number // 2, place])
        steps = rng.integers(-1, 2, values.shape, np.int8) * (-1) ** number
        size = np.where(np.isfinite(values), np.abs(values) * eps, 0)
        moved = values + steps * np.maximum(size, np.finfo(values.dtype).tiny)
        return replace(array, values=np.asarray(moved, values.dtype))

    return replace(call, arrays=tuple(map(nudge, range(len(call.arrays)), call.arrays)))


def widened(call: Call, for_ties: bool = False) -> Call:
    """`for_ties`: whole numbers and infinities become floats that a nudge can move."""
    if not for_ties:
        return _retyped(call, lambda array: _WIDER.get(array.dtype))
    call = _retyped(call, lambda a: "float64" if a.values.dtype.kind in "iuf" else None)
    finite = (
        replace(a, values=a.values.clip(-1e300, 1e300)) if a.dtype == "float64" else a
        for a in call.arrays
    )
    return replace(call, arrays=tuple(finite))


def _retyped(call: Call, dtype_for: Callable[[StoredArray], str | None]) -> Call:
    def retype(array: StoredArray) -> StoredArray:
        dtype = dtype_for(array)
        return replace(array, dtype=dtype, values=array.values.astype(dtype)) if dtype else array

    return replace(call, arrays=tuple(map(retype, call.arrays)))


def lengths_of(call: Call) -> list[int]:
    """Axes of one length are taken to belong together."""
    return list(dict.fromkeys(n for array in call.arrays for n in array.values.shape))


def _bound(array: StoredArray, call: Call, lengths: Sequence[int], slack: int = 0) -> int:
    """The length that whole numbers seem to be indexes into, or 0."""
    if array.values.dtype.kind not in "iu" or not array.values.size or len(call.arrays) < 2:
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
    if values.ndim > 1 and values.shape[-1] == values.shape[-2] > 1 and np.ptp(values) > 0:
        mirrored = values.swapaxes(-1, -2)
        is_triangular = not (np.triu(values, 1).any() and np.triu(mirrored, 1).any())
        if is_triangular or np.allclose(values, mirrored, atol=0):
            return "exact"
    if values.min() >= 0 and np.allclose(values.sum(-1), 1, atol=max(epsilon(array.dtype), 1e-4)):
        return "shares"
    if np.isin(values, (0, 1, -np.inf)).all() and not (array.is_parameter or np.ptp(values) == 0):
        return "mask"
    return "sorted" if is_sorted else ""


def _resized(
    values: NDArray[Any], lengths: dict[int, int], contract: str, rng: np.random.Generator
) -> NDArray[Any]:
    shape = tuple(lengths.get(n, int(n)) for n in values.shape)
    if shape == values.shape:
        return values
    finite = values[np.isfinite(values)]
    if values.dtype.kind != "f" or contract == "mask" or not finite.size:
        return rng.choice(values.ravel(), shape) if values.size else np.zeros(shape, values.dtype)
    drawn = rng.uniform(float(finite.min()), float(finite.max()), shape)
    drawn = drawn / drawn.sum(-1, keepdims=True) if contract == "shares" else drawn
    return drawn.astype(values.dtype)

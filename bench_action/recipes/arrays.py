"""A recipe's values, structure and layout, applied to one NumPy array or torch tensor."""

import math
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench_action.recipes.recipe import LAYOUTS, NOT_FINITE, OUTSIDE, Recipe, split

Range = tuple[float, float]

_FLOATS: dict[str, Range] = {
    "signed": (-1, 1),
    "negative": (-1, -1e-3),
    "large": (-300, 300),
    "large-negative": (-300, -110),  # where exp gives 0 in single precision
    "offset": (100, 101),
    "small": (0, 1e-4),
    "outside": (-1, 1),
    "far-outside": (-300, 300),
    "far-below": (-3000, -1100),  # exp gives 0 even after a usual scale
}
_INTEGERS: dict[str, Range] = {
    "signed-integers": (-100, 100),
    "negative-integers": (-100, 0),
    "large-integers": (-(10**6), 10**6),
    "large-negative-integers": (-(10**6), -(10**5)),
    "offset-integers": (1 << 24, 1 << 30),  # more than a single holds exactly
}
_LEVELS = 8


def varied(
    array: Any, recipe: Recipe, place: int = 1, own: Range | None = None, is_stated: bool = False
) -> Any:
    """A new array of the same kind, with the recipe's values and structure.

    `own` is the range that it was drawn from, by default its extremes. A stated one is kept to,
    as indexes must be. New values keep the order of floats; a structure does not.
    """
    if not (recipe.values or recipe.structure) or not recipe.reaches(place):
        return array
    values, is_torch = array, _is_torch(array)
    if is_torch:
        plain = array.detach().cpu()
        values = (plain.double() if array.is_floating_point() else plain).numpy(force=True)
    if values.dtype.kind not in "iuf" or not (finite := values[np.isfinite(values)]).size:
        return array
    is_float = values.dtype.kind == "f"
    largest = sys.modules["torch"].finfo(array.dtype).max if is_torch and is_float else None
    own = own or (finite.min().item(), finite.max().item() + (0 if is_float else 1))
    span = range_of(recipe, values.dtype, own, is_stated, largest)
    rng = np.random.default_rng([recipe.seed or 0, place, 1])
    if span != own and is_float:
        share = (values.astype(np.float64) - own[0]) / (own[1] - own[0] or 1)
        values = (span[0] + share * (span[1] - span[0])).astype(values.dtype)
    elif span != own:
        values = rng.integers(int(span[0]), int(span[1]), values.shape, values.dtype)
    if recipe.structure and values.ndim:
        is_bounded = is_stated and recipe.values not in OUTSIDE
        values = _structured(np.array(values, order="C"), recipe.structure, span, is_bounded, rng)
    if not is_torch:
        return np.asarray(values)
    tensor = sys.modules["torch"].from_numpy(np.asarray(values)).to(array.device, array.dtype)
    return tensor.requires_grad_(array.requires_grad)


def range_of(
    recipe: Recipe, dtype: np.dtype[Any], own: Range, is_stated: bool, largest: float | None = None
) -> Range:
    """What the recipe's values make of the range `own`. `largest` is by default the dtype's."""
    name, (low, high), is_float = recipe.values, own, dtype.kind == "f"
    if dtype.kind not in "iuf" or is_float == name.endswith("-integers"):
        return own
    if is_stated and name not in OUTSIDE:
        tenth = (high - low) / 10 if is_float else max(1, (high - low) // 10)
        return {
            "negative": (low, min(high, 0)) if low < 0 else own,
            "large-negative": (low, low + tenth),
            "offset": (high - tenth, high),
            "small": (0, high * 1e-4) if low <= 0 < high else own,
        }.get(name.removesuffix("-integers"), own)
    if is_float:
        huge = float(f"{(largest or _extremes(dtype)[1]) ** 0.65:.0e}")  # its square overflows
        return (_FLOATS | {"huge": (-huge, huge), "minute": (0, 1 / huge)}).get(name, own)
    low, high = _INTEGERS.get(name, own)
    least, most = _extremes(dtype)
    if name not in _INTEGERS or (high <= 0 and least == 0):
        return own
    return max(least, min(low, most // 2)), max(least // 2, min(high, most + 1))


def laid_out(array: Any, layout: str) -> Any:
    """The same values in other memory. What lies between them is NaN, or 1 for integers."""
    shape = tuple(array.shape)
    if not layout or not shape or 0 in shape or (layout == "transposed" and len(shape) < 2):
        return array
    is_torch, count = _is_torch(array), int(np.prod(shape))
    if layout not in LAYOUTS:
        step = -1 if layout == "reversed" and not is_torch else 1  # torch has no negative strides
        unused = {"newaxis": 0, "column-major": 2}.get(layout, 1)  # any is right for a length of 1
        faster = (
            shape[:k] if layout == "column-major" else shape[k + 1 :] for k in range(len(shape))
        )
        pairs = zip(shape, faster, strict=True)
        return with_strides(array, [step * math.prod(f) if n > 1 else unused for n, f in pairs])
    source = array.detach() if is_torch else array
    filling = np.nan if "float" in str(array.dtype) else 1

    def room(*dims: int) -> Any:
        return (
            source.new_full(dims, filling)
            if is_torch
            else np.full_like(source, filling, order="C", shape=dims)
        )

    if layout == "strided":
        view = room(*shape[:-1], 2 * shape[-1])[..., ::2]
    elif layout == "padded":
        view = room(*shape[:-1], shape[-1] + 16)[..., : shape[-1]]
    elif layout == "transposed":
        view = room(*shape[:-2], shape[-1], shape[-2]).swapaxes(-1, -2)
    else:
        view = room(count + 1)[1:].reshape(shape)
    view[...] = source
    return view.detach().requires_grad_(array.requires_grad) if is_torch else view


def with_strides(array: Any, strides: Sequence[int]) -> Any:
    """A copy, of NumPy's or torch's. Code that steps wrongly reads the same on every run."""
    spans = [(n - 1) * stride for n, stride in zip(array.shape, strides, strict=True)]
    span = 1 + sum(map(abs, spans))
    margin = 64 * min(span // 32 + 1, 1 << 12)
    size, start = span + 2 * margin, margin - sum(min(part, 0) for part in spans)
    if _is_torch(array):
        view = array.new_ones(size).as_strided(array.shape, strides, start).copy_(array.detach())
        return view.detach().requires_grad_(array.requires_grad)
    if not isinstance(array, np.ndarray):
        return array
    steps = [stride * array.itemsize for stride in strides]
    view = np.lib.stride_tricks.as_strided(np.ones(size, array.dtype)[start:], array.shape, steps)
    view[...] = array
    return view


def _structured(
    values: NDArray[Any], choice: str, span: Range, is_bounded: bool, rng: np.random.Generator
) -> NDArray[Any]:
    """Contents that no uniform draw gives. A row is the last axis."""
    (name, number), is_float = split(choice), values.dtype.kind == "f"
    rows, kind = values.reshape(-1, values.shape[-1]), values.dtype.type
    (count, length), low = rows.shape, span[0]
    top = float(np.nextafter(kind(span[1]), kind(low))) if is_float else int(span[1]) - 1
    some = rng.random(rows.shape) < 0.25
    some.flat[rng.integers(some.size)] = True

    def put(where: Any, value: float) -> None:
        least, most = (low, top) if is_bounded else _extremes(values.dtype)
        rows[where] = min(max(value, least), most)

    if name == "ties" and is_float:
        rows[...] = low + rng.integers(_LEVELS, size=rows.shape) * ((span[1] - low) / _LEVELS)
    elif name == "ties":
        rows[...] = rng.choice(rng.choice(rows.ravel(), _LEVELS), rows.shape)
    elif name == "constant":
        rows[...] = rows[:, :1].copy()
    elif name in ("sorted", "descending"):
        if is_float:  # strictly, which sorting a long draw would not be
            rows[...] = low + (np.arange(length) + rng.random(rows.shape) / 2) / length * (
                top - low
            )
        rows[...] = np.sort(rows)[:, :: 1 if name == "sorted" else -1]
    elif name == "zero-row":
        put(np.s_[rng.integers(count) % 3 :: 3], 0)
    elif name == "sparse" or (name == "dominant" and not is_float):
        put(~some, 0)
    elif name == "dominant":
        columns = np.where(np.arange(count) % 2, rng.integers(length, size=count), 0)
        rest = float(np.median(np.logaddexp.reduce(rows, axis=1, dtype=float)))
        put((np.arange(count), columns), max(top, rest) + 7)  # softmax gives it 0.999
    elif name == "ends" and (is_bounded or not is_float):
        put(some, -np.inf)
        put(np.roll(some, 1), np.inf)
    elif name == "value":
        for where, factor in ((np.roll(some, 1), 1.01), (np.roll(some, 2), -1), (some, 1)):
            put(where, number * factor)
    elif name == "masked" and is_float:  # each row keeps its last element
        rows[np.arange(length) < rng.integers(length // 2, length, (count, 1))] = -np.inf
    elif name == "masked-row" and is_float:
        rows[rng.integers(count)] = -np.inf
    elif name in NOT_FINITE and is_float:
        places = rng.integers(rows.size, size=1 + rows.size // 2000)
        if name == "nan":  # two in a row would tie for an index, and no nudge shows that
            places = places[np.unique(places // length, return_index=True)[1]]
        rows.flat[places] = np.nan if name == "nan" else rng.choice([np.inf, -np.inf], places.size)
    return values


def _extremes(dtype: np.dtype[Any]) -> Range:
    if dtype.kind == "f":
        return float(np.finfo(dtype).min), float(np.finfo(dtype).max)
    return int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)


def _is_torch(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))

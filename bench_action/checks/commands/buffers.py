"""Whether two buffers hold the same but for rounding, where nothing tells their type.

They do if they are equal, or close when read as a kind of float that the base's values look like.
Neighbouring floats are alike in magnitude, and the two halves of a wider float are not.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench_action.outputs.tolerance import DEFAULT_LIMITS

_WORDS = {"f16": "u2", "bf16": "u2", "f32": "u4", "f64": "u8"}
_SMALLEST = {"f16": 2.0**-14, "bf16": 2.0**-126, "f32": 2.0**-126, "f64": 2.0**-1022}
_HUGE = 1e20
_FEW = 0.1
_ALIKE, _NARROW = 3, 5  # powers of two: between neighbours' quartiles, and from first to third
_TELLING = 32  # distinct values; fewer may be alike by chance
_ORDINARY = 40  # powers of two, either way from 1
_LOOKED_AT = 1 << 12


@np.errstate(all="ignore")
def agree(base: bytes, head: bytes) -> bool:
    if base == head or len(base) != len(head):
        return base == head
    return any(not _off(base, head, dtype).any() for dtype in _possible(base))


@np.errstate(all="ignore")
def difference(base: bytes, head: bytes, is_whole: bool) -> str:
    """In words, for two of one length that do not agree."""
    dtype = _likeliest(base)
    old, new = _values(base, dtype), _values(head, dtype)
    off = _off(base, head, dtype) if dtype in _WORDS else old != new
    at, digits = int(off.argmax()), ".13g" if dtype in ("f64", "i32") else ".7g"
    which, sampled = (f"element {at:,}", "") if is_whole else ("one", " sampled")
    return (
        f"read as {dtype}, {int(off.sum()):,} of {off.size:,}{sampled} elements differ, and "
        f"{which} is {new[at]:{digits}} where the base has {old[at]:{digits}}"
    )


def _possible(data: bytes) -> Iterator[str]:
    """The narrowest first. A wider one would take every second value for another's last digits."""
    if len(data) % 2:
        return
    halves = _lanes(data, "f16")
    if (is_narrow := _are_alike(halves)) or len(data) % 4:
        yield "f16"
        first, _, third = _quartiles(np.concatenate(_lanes(data, "bf16")))
        if third - first < _NARROW and first > -_ORDINARY:
            yield "bf16"
    distinct = np.unique(np.concatenate(halves)).size
    if len(data) % 4 or (is_narrow and (distinct == 1 or distinct >= _TELLING)):
        return
    yield "f32"
    if len(data) % 8 == 0 and not _are_singles(data):
        yield "f64"


def _likeliest(data: bytes) -> str:
    possible = list(_possible(data))
    if "f32" not in possible:
        return possible[-1] if possible else "u8"
    singles = _values(data, "f32")
    if _is_integer(singles, "f32").sum() * 2 > np.flatnonzero(singles).size:
        return "i32"
    return "f64" if "f64" in possible and singles[1::2].any() else "f32"


def _are_singles(data: bytes) -> bool:
    """The low halves of doubles are the same throughout, or random bits."""
    lanes = _lanes(data, "f32")
    sizes = np.log2(np.abs(lanes[0][lanes[0] != 0]))
    is_ordinary = np.unique(sizes.round(1)).size > 2 and np.abs(sizes).max() < _ORDINARY
    is_one_double = sizes.size > 1 and np.ptp(sizes) < 1e-3 and lanes[0][0] != lanes[1][0]
    return bool(is_ordinary) or (_are_alike(lanes) and not is_one_double)


def _lanes(data: bytes, dtype: str) -> list[NDArray[Any]]:
    """Some of the values, by their place in a double."""
    width = math.gcd(len(data), 8) // int(_WORDS[dtype][1])
    rows = _values(data, dtype).reshape(-1, width)
    return list(rows[:: len(rows) // _LOOKED_AT + 1].T)


def _are_alike(lanes: list[NDArray[Any]]) -> bool:
    return bool(np.ptp([_quartiles(lane) for lane in lanes], axis=0).max() < _ALIKE)


def _quartiles(values: NDArray[Any]) -> NDArray[Any]:
    """Of the magnitudes, in powers of two."""
    sizes = np.log2(np.abs(values))
    sizes = sizes[np.isfinite(sizes)]
    return np.percentile(sizes, (25, 50, 75)) if sizes.size else np.full(3, np.nan)


def _values(data: bytes, dtype: str) -> NDArray[Any]:
    if dtype == "bf16":
        return np.asarray(np.frombuffer(data, "u2").astype("u4") << 16).view("f4")
    values = np.frombuffer(data, f"{dtype[0]}{int(dtype[1:]) // 8}")
    return values.astype("f4") if dtype == "f16" else values


def _off(base: bytes, head: bytes, dtype: str) -> NDArray[np.bool_]:
    differs = np.frombuffer(base, _WORDS[dtype]) != np.frombuffer(head, _WORDS[dtype])
    old, new = _values(base, dtype), _values(head, dtype)
    scale = np.maximum(np.abs(old), _scale(old, dtype))
    if dtype == "f32" and _likeliest(base) == "f64":  # its low halves may be tiny as singles
        scale[::2] = np.maximum(np.abs(old[::2]), _scale(old[::2], dtype))
    is_close = np.abs(new - old) <= DEFAULT_LIMITS[dtype] * scale
    is_close = (is_close & np.isfinite(old)) | (np.isnan(old) & np.isnan(new))
    if (is_integer := _is_integer(old, dtype)).sum() > _FEW * np.flatnonzero(old).size:
        is_close &= ~(is_integer | _is_integer(new, dtype))
    return np.asarray(differs & ~is_close)


def _scale(values: NDArray[Any], dtype: str) -> float:
    """The largest, as with a reference, but for sentinels. Random bits have none."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0) & ~_is_integer(values, dtype)])
    usual = sizes[sizes < _HUGE]
    return float(usual.max()) if usual.size > (1 - _FEW) * sizes.size else 0.0


def _is_integer(values: NDArray[Any], dtype: str) -> NDArray[np.bool_]:
    """Read as a float, a small integer is subnormal, and a small negative one is NaN."""
    return np.asarray(np.isnan(values) | ((values != 0) & (np.abs(values) < _SMALLEST[dtype])))

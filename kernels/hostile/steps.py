"""One step of each chain in chains.cl, in NumPy."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

_ACROSS, _DOWN = np.uint32(0x9E3779B1), np.uint32(0x85EBCA77)


class Step(NamedTuple):
    function: Callable[[np.ndarray], np.ndarray]
    dtype: str = "f32"
    operations: int = 1
    """What a step costs. The additions that keep a chain of one costly operation going are free."""


def _hashed(point: np.ndarray) -> np.ndarray:
    return ((point ^ point >> 15) * np.uint32(0x2C1B3C6D) >> 8) * 2.0**-24


def _octave(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    left, top = np.floor(x), np.floor(y)
    column, row = (edge.astype(np.int32).view(np.uint32) for edge in (left, top))
    point = column * _ACROSS + row * _DOWN
    u, v = (t * t * (3 - 2 * t) for t in (x - left, y - top))
    upper, lower = (_hashed(p) * (1 - u) + _hashed(p + _ACROSS) * u for p in (point, point + _DOWN))
    return upper + (lower - upper) * v


def _noise(x: np.ndarray) -> np.ndarray:
    y = 7 - 0.7 * x
    return x + 0.02 * (sum(_octave(x * s, y * s) * (0.5 / s) for s in (1, 2, 4, 8)) + 0.25)


STEPS = {
    "divide": Step(lambda x: x + 0.004 / x),
    "square_root": Step(lambda x: x + 0.002 * np.sqrt(x)),
    "integer_divide": Step(lambda x: x * np.uint32(1664525) + x // ((x & 0xFFF) + 3) + 1, "u32"),
    "sine": Step(lambda x: x + 0.01 * (np.sin(x) + 1.5)),
    # An octave: 12 to find the corners, 20 to hash them, 8 to smooth, 9 to blend, 5 to scale.
    "noise": Step(_noise, operations=4 * 54 + 5),
}

"""Finds the elements that a call leaves unwritten, as in the padding of an `empty` array.

Left to chance they would be blamed on the head, or be taken for noise that excuses any error. So
glibc fills new memory with one byte on both sides, and with another in a further run of the base.
"""

import contextlib
import ctypes
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

USUAL, OTHER = 0x3F, 0x41  # as floats of any width, numbers of an ordinary size
_M_PERTURB = -6
_KEPT_BY_NUMPY = range(4, 1024, 4)  # sizes in bytes


@contextlib.contextmanager
def filled_with(byte: int) -> Iterator[None]:
    mallopt = getattr(ctypes.CDLL(None), "mallopt", lambda *_: None)
    mallopt(_M_PERTURB, byte ^ 0xFF)
    try:
        yield
    finally:
        mallopt(_M_PERTURB, 0)


def fill_small_buffers(byte: int) -> None:
    """NumPy keeps those that are freed, and hands them out again without asking glibc."""
    filled = np.full(_KEPT_BY_NUMPY.stop, byte, np.uint8)
    [filled[:size].copy() for size in _KEPT_BY_NUMPY for _ in range(3)]


def elements(base: NDArray[Any], runs: Sequence[NDArray[Any]]) -> NDArray[np.bool_]:
    """`runs` are the base's further ones."""
    found = np.zeros(base.shape, bool)
    if (candidates := _holds(base, USUAL)).any():
        for run in runs:
            found |= candidates & _holds(run, OTHER)
    return found


def _holds(values: NDArray[Any], byte: int) -> NDArray[np.bool_]:
    """By the two highest bytes, which are all that a bfloat16 has."""
    raw = np.frombuffer(values.tobytes(), np.uint8).reshape(*values.shape, values.itemsize)
    return np.asarray((raw[..., -2:] == byte).all(-1))

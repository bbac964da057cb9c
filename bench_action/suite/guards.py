"""Bands around an array. A write shows in them, and a read of them spoils the result."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

BAND = 1 << 16
"""Bytes at each end; a multiple of every device's alignment."""

# The upper byte of each 16 bits: NaN, a huge number and a plain one, at every width of float.
# None shows every mistake: a maximum ignores NaN, and adding 1 leaves a huge number as it is.
_FILLINGS = (0xFF, 0x7B, 0x3F)


class Guarded:
    """`block` holds a band, the array and a band. Whoever copies it elsewhere sets `fetch`."""

    def __init__(self, contents: NDArray[Any], filling: int, number: int) -> None:
        # Each array's differs, or copying past the end of one into another's would not show.
        pair = np.array([0xC0 + number % 64, _FILLINGS[filling % len(_FILLINGS)]], np.uint8)
        self._band = np.tile(pair, BAND // 2)
        self._itemsize = contents.itemsize
        self.block = np.empty(2 * BAND + contents.nbytes, np.uint8)
        self.block[:BAND] = self.block[-BAND:] = self._band
        self.inside = self.block[BAND:-BAND].view(contents.dtype).reshape(contents.shape)
        self.inside[...] = contents
        self.fetch: Callable[[int], NDArray[np.uint8]] = lambda start: self.block[
            start : start + BAND
        ]

    def breach(self) -> str | None:
        """Where a band was written to."""
        before, after = (self.fetch(start) != self._band for start in (0, self.block.size - BAND))
        for changed, where in ((after, "past the end"), (before[::-1], "before the start")):
            if changed.any():
                reach = int(np.flatnonzero(changed)[-1]) // self._itemsize + 1
                return f"up to {reach:,} element{'s' * (reach > 1)} {where}"
        return None

"""The same benchmark on other inputs: which values `Bench` draws for it."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from bench_action.suite.dtypes import DType

Range = tuple[float, float]

FLOATS: dict[str, Range] = {
    "signed": (-1, 1),
    "negative": (-1, -1e-3),
    "large": (-300, 300),
    "large-negative": (-300, -110),  # where exp gives 0 in single precision
    "offset": (100, 101),
    "small": (0, 1e-4),
}
"""In place of a range that the benchmark does not state."""
INTEGERS: dict[str, Range] = {
    "signed": (-100, 100),
    "negative": (-100, 0),
    "large": (-(10**6), 10**6),
    "large-negative": (-(10**6), -(10**5)),
    "offset": (1 << 24, 1 << 30),  # more than a single holds exactly
}
OUTSIDE: dict[str, Range] = {"outside": (-1, 1), "far-outside": (-300, 300)}
"""In place of any range of floats, stated or not."""
SPECIAL = {"nan": (np.nan,), "infinity": (np.inf, -np.inf)}
TIES = "ties"
MAGNIFYING = ("large", "large-negative", "offset", "far-outside")
"""Inputs in the hundreds magnify the rounding errors of any formula."""

_LEVELS = 8
_SPECIAL_SHARE = 1 / 2000
_SHORTEST_STRETCHED = 8


@dataclass(frozen=True)
class Variation:
    """It is checked, and never timed."""

    seed: int | None = None
    """`None` keeps the timed inputs."""
    values: str = ""
    """A name from above, or nothing for the benchmark's own ranges."""
    of: Literal["floats", "integers"] = "floats"
    """Apart, since whole numbers are often indexes, which most other values would break."""
    params: dict[str, str] = field(default_factory=dict)
    stretches: bool = False
    """Lengthen every long axis a little: a benchmark without parameters has no other sizes."""
    guard: int | None = 0
    """Which filling the bands around each array get, if there are any."""

    def dims(self, dims: tuple[int, ...]) -> tuple[int, ...]:
        if not self.stretches:
            return dims
        turn = (self.seed or 0) % 7
        return tuple(d + (d >= _SHORTEST_STRETCHED) * (1 + 2 * ((d + turn) % 7)) for d in dims)

    def range(self, element: DType, own: Range, is_stated: bool) -> Range:
        """Inside a stated range, but for the variations that are there to leave it."""
        if not self._touches(element):
            return own
        if not element.is_integer and self.values in OUTSIDE:
            return OUTSIDE[self.values]
        low, high = own
        if is_stated:
            tenth = max(1, (high - low) // 10) if element.is_integer else (high - low) / 10
            has_zero = low <= 0 < high and not element.is_integer
            return {
                "negative": (low, min(high, 0)) if low < 0 else own,
                "large-negative": (low, low + tenth),
                "offset": (high - tenth, high),
                "small": (0, high * 1e-4) if has_zero else own,
            }.get(self.values, own)
        if not element.is_integer:
            return FLOATS.get(self.values, own)
        if element.storage.kind == "b":
            return own
        low, high = INTEGERS.get(self.values, own)
        least, most = (
            int(end) for end in (np.iinfo(element.storage).min, np.iinfo(element.storage).max)
        )
        if high <= 0 and least == 0:
            return own
        return max(least, min(low, most // 2)), max(least // 2, min(high, most + 1))

    @property
    def is_finished(self) -> bool:
        """Whether `finish` changes anything."""
        return self.of == "floats" and self.values in (TIES, *SPECIAL)

    def finish(self, values: NDArray[Any], span: Range, rng: "np.random.Generator") -> NDArray[Any]:
        """Floats as drawn, with what no uniform draw gives."""
        if self.of == "floats" and self.values == TIES:
            step = (span[1] - span[0]) / _LEVELS
            return np.asarray(
                span[0] + np.floor((values - span[0]) / step).clip(0, _LEVELS - 1) * step,
                values.dtype,
            )
        if self.of == "floats" and self.values in SPECIAL:
            count = 1 + int(values.size * _SPECIAL_SHARE)
            values.flat[rng.integers(values.size, size=count)] = rng.choice(
                SPECIAL[self.values], count
            )
        return values

    def _touches(self, element: DType) -> bool:
        return (self.of == "integers") == element.is_integer


class VariedGenerator(np.random.Generator):
    """`b.rng`. The draws that state no range are varied as those of `b.random` are."""

    def __init__(self, seed: int, variation: Variation) -> None:
        super().__init__(np.random.PCG64(seed))
        self._variation = variation

    def random(self, *arguments: Any, **options: Any) -> Any:
        values = super().random(*arguments, **options)
        if np.size(values) < 2 or self._variation.values in OUTSIDE:
            return values  # one number is more likely a choice than data
        low, high = span = self._variation.range(DType.of("f64"), (0, 1), is_stated=False)
        values[...] = self._variation.finish(low + (high - low) * values, span, self)
        return values

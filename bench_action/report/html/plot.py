"""Axes and marks, as SVG that takes its colours from the page."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from markupsafe import Markup, escape

_LARGEST = 1e100
_FLAT = 1e-6


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: Sequence[float]
    text: Callable[[float], str]
    is_log: bool = False

    @classmethod
    def linear(cls, values: Iterable[float], text: Callable[[float], str]) -> "Axis":
        """It spans at least 4% of the level, so that three digits tell its ticks apart."""
        usable = [value for value in values if abs(value) < _LARGEST] or [0.0]
        middle = (min(usable) + max(usable)) / 2
        half = max(0.56 * (max(usable) - min(usable)), 0.02 * abs(middle), _FLAT)
        low, high = middle - half, middle + half
        if min(usable) >= 0:
            low = max(low, 0.0)
        power = 10 ** math.floor(math.log10((high - low) / 4))
        step = next(m * power for m in (1, 2, 5, 10, 20) if (high - low) / (m * power) <= 4.5)
        ticks = [i * step for i in range(math.ceil(low / step), math.floor(high / step) + 1)]
        return cls(low, high, ticks, text)

    @classmethod
    def logarithmic(cls, values: Iterable[float], text: Callable[[float], str]) -> "Axis":
        powers = [math.log10(value) for value in values if 1 / _LARGEST < value < _LARGEST] or [0.0]
        low, high = math.floor(min(powers) - 0.05), math.ceil(max(powers) + 0.05)
        ticks = [10.0**power for power in range(low, high + 1, (high - low) // 8 + 1)]
        return cls(10.0**low, 10.0**high, ticks, text, is_log=True)

    def share(self, value: float) -> float:
        """Where a value lies, from 0 to 1. One beyond the ends stays at the edge."""
        value = min(self.high, max(self.low, value))
        if self.is_log:
            return math.log(value / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)


class Plot:
    """Marks are given in the axes' units, and styled by class."""

    def __init__(self, x: Axis, y: Axis, width: int = 360, height: int = 150) -> None:
        self._x, self._y = x, y
        self._size = width, height
        self._left, self._right, self._top, self._bottom = 58, width - 22, 8, height - 22
        self._parts: list[str] = []
        for tick in y.ticks:
            self.line([(x.low, tick), (x.high, tick)], "grid")
            self.label(x.low, tick, y.text(tick), "end", dx=-6, dy=4)
        for tick in x.ticks:
            self.line([(tick, y.low), (tick, y.high)], "grid")
            self.label(tick, y.low, x.text(tick), "middle", dy=16)

    def line(self, points: Iterable[tuple[float, float]], style: str) -> None:
        path = " ".join("{:.1f},{:.1f}".format(*self._at(*point)) for point in points)
        self._parts.append(f'<polyline class="{style}" points="{path}"/>')

    def box(self, one: tuple[float, float], other: tuple[float, float], style: str) -> None:
        (left, bottom), (right, top) = self._at(*one), self._at(*other)
        self._parts.append(
            f'<rect class="{style}" x="{left:.1f}" y="{top:.1f}" '
            f'width="{max(right - left, 1):.1f}" height="{bottom - top:.1f}"/>'
        )

    def dot(self, x: float, y: float, style: str, title: str = "", radius: float = 2.5) -> None:
        across, down = self._at(x, y)
        start = f'<circle class="{style}" cx="{across:.1f}" cy="{down:.1f}" r="{radius}"'
        self._parts.append(
            f"{start}><title>{escape(title)}</title></circle>" if title else f"{start}/>"
        )

    def label(self, x: float, y: float, text: str, anchor: str, dx: int = 0, dy: int = 0) -> None:
        across, down = self._at(x, y)
        self._parts.append(
            f'<text x="{across + dx:.0f}" y="{down + dy:.0f}" text-anchor="{anchor}">'
            f"{escape(text)}</text>"
        )

    def svg(self, description: str) -> Markup:
        return svg(*self._size, description, self._parts, "chart")

    def _at(self, x: float, y: float) -> tuple[float, float]:
        across = self._left + self._x.share(x) * (self._right - self._left)
        return across, self._bottom - self._y.share(y) * (self._bottom - self._top)


def svg(width: int, height: int, description: str, parts: Iterable[str], style: str) -> Markup:
    return Markup(
        f'<svg class="{style}" viewBox="0 0 {width} {height}" role="img" '
        f'aria-label="{escape(description)}">{"".join(parts)}</svg>'
    )

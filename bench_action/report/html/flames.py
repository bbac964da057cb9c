"""A differential flame graph: both sides' call trees on one scale, coloured by what changed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bench_action.report import safe
from bench_action.report.lines import NAME_LENGTH, place
from bench_action.results.model import CallProfile, Flame
from bench_action.units import format_value

_ROW = 20  # pixels
_SHADES = ((0.5, "most"), (0.15, "some"))  # by the share of the largest difference
_NOISE = 0.04  # of a function's own time


@dataclass(frozen=True)
class Box:
    left: float
    width: float
    """In percent."""
    top: int
    shade: str
    label: str
    tip: str


@dataclass(frozen=True)
class Graph:
    side: str
    height: int
    boxes: list[Box]


def graphs(profile: CallProfile | None) -> list[Graph]:
    flames = profile.flames if profile else []
    tops = [flame for flame in flames if not flame.depth]
    whole = max(sum(flame.base for flame in tops), sum(flame.head for flame in tops))
    sides = {side: list(_boxes(flames, side, whole)) for side in ("base", "head") if whole}
    return [
        Graph(side, _ROW + max(box.top for box in boxes), boxes)
        for side, boxes in sides.items()
        if boxes
    ]


def _boxes(flames: Sequence[Flame], side: str, whole: float) -> Iterator[Box]:
    largest = max(abs(flame.head - flame.base) for flame in flames)
    free = {0: 0.0}  # where the next box of each depth starts
    for flame in flames:
        left, width = free.get(flame.depth, 0.0), 100 * getattr(flame, side) / whole
        free |= {flame.depth: left + width, flame.depth + 1: left}
        if width >= 0.1:
            function = flame.function
            name = safe.line(function.name, NAME_LENGTH)
            state = function.state if function.state != "same" else None
            label = f"{name} ({state})" if state else name
            where = f", {place(function.source)}" if function.source else ""
            tip = f"{label}{where}: {format_value(flame.base)} → {format_value(flame.head)}"
            top = _ROW * flame.depth
            yield Box(round(left, 2), round(width, 2), top, _shade(flame, largest), label, tip)


def _shade(flame: Flame, largest: float) -> str:
    extra = flame.head - flame.base
    if abs(extra) <= _NOISE * flame.base:
        return "level"
    shade = next((name for share, name in _SHADES if abs(extra) >= share * largest), None)
    return f"{'more' if extra > 0 else 'less'} {shade}" if shade else "level"

"""The report's charts. Each is empty where there is nothing to draw."""

import math
from collections.abc import Sequence

from markupsafe import Markup

from bench_action.report import safe
from bench_action.report.html.plot import Axis, Plot, svg
from bench_action.report.lines import Line, quantity
from bench_action.results.model import Peak
from bench_action.units import format_number

_NOTHING = Markup()
_MOST_DOTS = 60
_MOST_NAMES = 12
_INTERVAL_WIDTH = 140


def interval(line: Line, reach: float) -> Markup:
    """The change and its interval over the threshold's band. `reach` is the table's largest."""
    row = line.row
    if row.change is None:
        return _NOTHING

    def x(change: float) -> float:
        share = max(-1.0, min(1.0, _stretched(change) / _stretched(reach)))
        return round(_INTERVAL_WIDTH / 2 + share * (_INTERVAL_WIDTH / 2 - 5), 1)

    left, right = x(1 / (1 + row.threshold / 100) - 1), x(row.threshold / 100)
    low, high = row.interval or (row.change, row.change)
    parts = (
        f'<path class="band" d="M{left} 0H{right}V20H{left}z"/>',
        f'<path class="zero" d="M{x(0)} 0v20"/>',
        f'<path class="range" d="M{x(low)} 10H{x(high)}M{x(low)} 6v8M{x(high)} 6v8"/>',
        f'<circle cx="{x(row.change)}" cy="10" r="3"/>',
    )
    return svg(_INTERVAL_WIDTH, 20, line.finding, parts, f"interval {line.tone}")


def reach(lines: Sequence[Line]) -> float:
    """One scale for a table's intervals, which stops at a tripling."""
    ends = [0.1]
    for row in (line.row for line in lines):
        if row.change is not None:
            ends += [1.5 * row.threshold / 100, *map(abs, row.interval or [row.change])]
    return min(2.0, max(ends))


def _stretched(change: float) -> float:
    """Magnifies the small changes near a threshold, and leaves room for gross ones."""
    return math.asinh(math.log(max(1 + change, 1e-9)) / 0.04)


def distributions(line: Line) -> Markup:
    """For each side: the quartiles as a box, 5% to 95% as a line, each process as a dot."""
    named = (("head", line.row.head), ("base", line.row.base))
    sides = [(name, side) for name, side in named if side and len(side.quantiles) == 21]
    if not any(side.samples > 1 for _, side in sides):
        return _NOTHING
    values = [
        v for _, side in sides for v in (side.quantiles[1], side.quantiles[19], *side.medians)
    ]
    lanes = Axis(-0.6, len(sides) - 0.5, range(len(sides)), lambda lane: sides[int(lane)][0])
    plot = Plot(Axis.linear(values, line.value), lanes)
    for lane, (name, side) in enumerate(sides):
        levels = side.quantiles
        plot.line([(levels[1], lane), (levels[19], lane)], f"stroke {name}")
        plot.box((levels[5], lane - 0.16), (levels[15], lane + 0.16), f"box {name}")
        plot.line([(side.median, lane - 0.22), (side.median, lane + 0.22)], f"median {name}")
        for value in side.medians[:_MOST_DOTS]:
            plot.dot(value, lane - 0.36, f"dot {name}", radius=2)
    return plot.svg("; ".join(f"{name}: {text}" for name, text in line.distributions))


def rounds(line: Line) -> Markup:
    named = (("base", line.row.base), ("head", line.row.head))
    sides = {name: side.medians for name, side in named if side and len(side.medians) > 1}
    if not sides:
        return _NOTHING
    count = max(map(len, sides.values()))
    x = Axis(0.5, count + 0.5, range(1, count + 1, count // 7 + 1), lambda i: f"{i:.0f}")
    plot = Plot(x, Axis.linear((v for values in sides.values() for v in values), line.value))
    for name, values in sides.items():
        plot.line(enumerate(values, 1), "stroke base dashed" if name == "base" else "stroke head")
        for index, value in enumerate(values if count <= _MOST_DOTS else (), 1):
            plot.dot(index, value, f"dot {name}")
    return plot.svg(f"The median of each of {count} rounds")


def history(
    values: Sequence[float], change_points: Sequence[int], unit: str, head: float | None
) -> Markup:
    """Oldest first, a rule where a new level starts, then the head."""
    count = len(values)
    if count < 2:
        return _NOTHING

    def name(index: float) -> str:
        return "head" if index == count else f"{count - index:.0f} ago"

    last = count - (head is None)
    x = Axis(-0.5, last + 0.5, sorted({0, last // 2, last}), name)
    y = Axis.linear([*values, *([] if head is None else [head])], lambda v: quantity(v, unit))
    plot = Plot(x, y)
    steps = [index for index in change_points if 0 < index < count]
    for index in steps:
        plot.line([(index - 0.5, y.low), (index - 0.5, y.high)], "step")
    plot.line(enumerate(values), "stroke base")
    if head is not None:
        plot.line([(count - 1, values[-1]), (count, head)], "stroke head dashed")
        plot.dot(count, head, "dot head", quantity(head, unit), radius=3.5)
    ends = f"from {quantity(values[0], unit)} to {quantity(values[-1], unit)}"
    return plot.svg(f"{count} runs, {ends}; change points: {len(steps)}")


def roofline(lines: Sequence[Line], peak: Peak | None) -> Markup:
    """Speed against arithmetic intensity, under the device's measured limits."""
    points = []
    for line in lines:
        rates = line.row.head.rates if line.row.head and not line.is_broken else {}
        if rates.get("gflops", 0) > 0 and rates.get("gbps", 0) > 0 and not line.row.device:
            points.append((rates["gflops"] / rates["gbps"], rates["gflops"], line))
    if not points or peak is None or min(peak.gbps, peak.gflops) <= 0:
        return _NOTHING
    x = Axis.logarithmic([peak.gflops / peak.gbps, *(p[0] for p in points)], lambda v: f"{v:,g}")
    y = Axis.logarithmic([peak.gflops, *(p[1] for p in points)], lambda v: f"{v:,g}")
    plot = Plot(x, y, width=720, height=340)
    taken: list[tuple[float, float]] = []
    start = max(x.low, y.low / peak.gbps)
    for name, top, style in (("f32", peak.gflops, "roof"), ("f64", peak.gflops_f64, "roof dashed")):
        if top:
            plot.line([(start, start * peak.gbps), (top / peak.gbps, top), (x.high, top)], style)
            plot.label(x.high, top, f"{name} {format_number(top)} GFLOPS", "end", dx=-4, dy=-4)
            taken.append((0.92, y.share(top) + 0.03))
    for intensity, speed, line in points:
        title = ", ".join(filter(None, (line.name, *line.rates, line.of_peak)))
        tone = line.tone if line.tone in ("bad", "good") else "head"
        plot.dot(intensity, speed, f"dot {tone}", title, radius=4)
        across, up = x.share(intensity), y.share(speed)
        is_clear = all(abs(across - a) > 0.22 or abs(up - u) > 0.045 for a, u in taken)
        if is_clear and len(taken) < _MOST_NAMES:
            taken.append((across, up))
            anchor, dx = ("end", -7) if across > 0.75 else ("start", 7)
            plot.label(intensity, speed, safe.shorten(line.name, 24), anchor, dx, dy=10)
    return plot.svg(f"Roofline of {len(points)} benchmarks; the table has their figures")

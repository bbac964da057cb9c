"""A history in words and figures, the same for every format."""

import hashlib
import math
import shlex
import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import quote

import numpy as np

from bench_action.history.model import Cause, Change, Direction, History, Run, Timeline, Trend
from bench_action.history.timeline import utc
from bench_action.report import safe
from bench_action.report.lines import NAME_LENGTH, Tone, quantity
from bench_action.stats.estimate import slowdown
from bench_action.stats.steps import SHORTEST_LEVEL
from bench_action.units import format_change, plural

TONES: dict[Direction, Tone] = {
    "worse": "bad",
    "better": "good",
    "steady": "plain",
    "too few runs": "quiet",
}

_BY_CODE: tuple[Cause, ...] = ("code", "driver or code", "unknown")


@dataclass(frozen=True)
class TrendLine:
    """One benchmark."""

    trend: Trend

    @property
    def name(self) -> str:
        return safe.line(self.trend.id, NAME_LENGTH)

    @property
    def tone(self) -> Tone:
        """What the code did not do is no fault of the code."""
        is_outside = self.trend.changes and not any(c.cause in _BY_CODE for c in self.trend.changes)
        tone = TONES[self.trend.direction]
        return "warn" if is_outside and tone == "bad" else tone

    @property
    def slowdown(self) -> float:
        return slowdown(self.trend.change or 0.0, self.trend.better == "higher")

    @property
    def first(self) -> str:
        return quantity(self.trend.first, self.trend.unit)

    @property
    def level(self) -> str:
        return quantity(self.trend.level, self.trend.unit)

    @property
    def change(self) -> str:
        return "" if self.trend.change is None else format_change(self.trend.change)

    @property
    def noise(self) -> str:
        return "" if self.trend.noise is None else f"±{self.trend.noise:.1%}"

    @property
    def steps(self) -> str:
        counts = Counter(change.cause for change in self.trend.changes)
        return ", ".join(f"{count} {cause}" for cause, count in counts.most_common())

    def anchor(self, timeline: int) -> str:
        """It stays the same as the history grows, so a link to it can be shared."""
        digest = hashlib.sha256(self.trend.id.encode(errors="replace")).hexdigest()
        return f"b{timeline}-{digest[:12]}"

    def profile(self, points: int) -> list[float]:
        """Its values, as the medians of at most `points` stretches."""
        values = np.array(self.trend.values, np.float64)
        values = values[~np.isnan(values)]
        size = math.ceil(len(values) / points)
        starts = np.linspace(0, len(values) - size, min(points, len(values))).round().astype(int)
        stretches = np.sort(values[starts[:, None] + np.arange(size)], axis=1)
        return list(stretches[:, size // 2].tolist())


@dataclass(frozen=True)
class Event:
    """The benchmarks that moved in one run for one cause, the largest move first."""

    run: Run
    previous: Run
    number: int
    cause: Cause
    moves: Sequence[tuple[TrendLine, Change]]

    @property
    def tone(self) -> Tone:
        if self.cause not in _BY_CODE:
            return "warn"
        return "bad" if any(change.worse for _, change in self.moves) else "good"

    @property
    def evidence(self) -> str:
        return safe.line(self.moves[0][1].evidence, 400)

    @property
    def commit(self) -> str:
        return short(self.run.commit) or f"run {self.number + 1}"

    @property
    def date(self) -> str:
        return day(self.run)

    def url(self, history: History) -> str | None:
        """All that went in since the last run at the old level."""
        old, new = self.previous.commit, self.run.commit
        if not (history.repository_url and new):
            return None
        is_range = old and old != new
        page = f"compare/{quote(old or '', safe='')}..." if is_range else "commit/"
        return f"{history.repository_url}/{page}{quote(new, safe='')}"

    @property
    def bisect(self) -> str | None:
        """Runs may be several commits apart. This command finds the one."""
        line, change = self.moves[0]
        old, new = (short(run.commit, 12) for run in (self.previous, self.run))
        if not (change.worse and "code" in self.cause and old and new and old != new):
            return None
        words = ["bench-action", "bisect", "--good", old, "--bad", new, "--filter", line.name]
        return shlex.join(words)


@dataclass(frozen=True)
class Part:
    """One timeline."""

    timeline: Timeline

    @property
    def title(self) -> str:
        devices = {device.key: device for device in self.timeline.devices}.values()
        named = " → ".join(map(str, devices))
        return safe.line(": ".join(filter(None, (self.timeline.name, named))), 400)

    @property
    def span(self) -> str:
        runs = self.timeline.runs
        days = " to ".join(dict.fromkeys((day(runs[0]), day(runs[-1]))))
        return f"{plural(len(self.lines), 'benchmark')}, {plural(len(runs), 'run')}, {days}"

    @cached_property
    def lines(self) -> list[TrendLine]:
        """Worst first."""
        order = list(TONES)
        return sorted(
            map(TrendLine, self.timeline.benchmarks),
            key=lambda line: (
                order.index(line.trend.direction),
                -abs(line.slowdown) if line.trend.direction in ("worse", "better") else 0,
                not (line.trend.changes or line.trend.note),
            ),
        )

    @cached_property
    def events(self) -> list[Event]:
        """Newest first."""
        groups: dict[tuple[int, Cause], list[tuple[TrendLine, Change]]] = defaultdict(list)
        for line in self.lines:
            for change in line.trend.changes:
                groups[change.run, change.cause].append((line, change))
        runs = self.timeline.runs
        events = []
        for (number, cause), moves in sorted(groups.items(), reverse=True):
            moves.sort(key=lambda move: (not move[1].worse, -abs(move[1].change or 0)))
            events.append(Event(runs[number], runs[moves[0][1].previous], number, cause, moves))
        return events

    @property
    def summary(self) -> str:
        counts = Counter(line.trend.direction for line in self.lines)
        if counts["too few runs"] == len(self.lines):
            return f"Too few runs for trends: a change point takes {2 * SHORTEST_LEVEL}."
        parts = [f"{counts[name]:,} {name}" for name in TONES if counts[name]]
        ratios = [1 + line.slowdown for line in self.lines if line.trend.change is not None]
        mean = ""
        if len(ratios) > 1:
            change = format_change(statistics.geometric_mean(ratios) - 1)
            mean = f" Geometric mean slowdown since the start: {change}."
        return f"{', '.join(parts).replace(' too few', ' with too few')}.{mean}"


def move(line: TrendLine, change: Change) -> str:
    levels = " → ".join(quantity(v, line.trend.unit) for v in (change.before, change.after))
    return levels if change.change is None else f"{format_change(change.change)} ({levels})"


def short(commit: str | None, length: int = 7) -> str:
    return safe.line(commit or "")[:length]


def day(run: Run) -> str:
    return f"{utc(run.created):%Y-%m-%d}"

"""One benchmark, in the words and figures that every format shows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from bench_action.report import safe
from bench_action.results.model import RECORDED, Location
from bench_action.stats import estimate
from bench_action.units import format_number, format_value, plural, punctuated
from bench_action.verdict.model import Row, Summary

Tone = Literal["bad", "warn", "good", "plain", "quiet"]

MARKS: dict[Tone, str] = {"bad": "✗", "warn": "!", "good": "✓", "plain": " ", "quiet": " "}
"""Colour is never the only sign."""
NAME_LENGTH = 200
SENTENCE_LENGTH = 600

_FAULTS = {"failed": "wrong result", "error": "error", "unchecked": "unchecked"}
_ORDER = (
    *("wrong result", "error", "unchecked", "changed", "regressed", "accepted", "inconclusive"),
    *("within threshold", "improved", "incomparable", "removed", "new", "below resolution"),
    *("not timed", "unchanged", "measured", "unavailable"),
)
_TONES: dict[str, Tone] = {
    **dict.fromkeys(("changed", "regressed", "accepted", "inconclusive"), "warn"),
    **dict.fromkeys(("unavailable", "below resolution", "not timed", "unchanged"), "quiet"),
    "improved": "good",
}
_BARS = "▁▂▃▄▅▆▇█"
_SPARK_POINTS = 12


@dataclass(frozen=True)
class Line:
    """Its strings are printable and not yet escaped; "" stands for a figure that is missing."""

    row: Row
    state: str
    """The outcome, or what overrides it: a fault, `changed`, `accepted` and the like."""

    @classmethod
    def of(cls, row: Row, has_base: bool = True) -> "Line":
        state: str = row.outcome
        if row.outcome == "removed":
            pass
        elif row.status in _FAULTS and not (row.status == "unchecked" and row.check_waived):
            state = _FAULTS[row.status]
        elif row.status == "unavailable":
            state = "unavailable"
        elif row.accepted:
            state = "accepted"
        elif row.is_changed:
            state = "changed"
        elif row.is_far_but_unchanged:
            untimed = "not timed" if row.identical else "below resolution"
            state = untimed if row.change is None else "within threshold"
        elif row.outcome == "new" and not has_base:
            state = "measured"
        return cls(row, state)

    @cached_property
    def name(self) -> str:
        return safe.line(self.row.id, NAME_LENGTH)

    @property
    def is_broken(self) -> bool:
        return self.state in _FAULTS.values()

    @property
    def tone(self) -> Tone:
        if self.state == "inconclusive" and not self.row.is_doubtful:
            return "plain"
        if self.is_broken and self.row.quarantine:
            return "warn"
        return "bad" if self.row.fails else _TONES.get(self.state, "plain")

    @cached_property
    def slowdown(self) -> float | None:
        """The change, turned so that above 0 is worse."""
        change = 0.0 if self.row.identical else self.row.change
        if change is None or not -1 < change < math.inf:
            return None
        return estimate.slowdown(change, self.row.better == "higher")

    @property
    def rank(self) -> tuple[bool, int, float]:
        """Sorts the worst first, and the best first among improvements."""
        slowdown = self.slowdown or 0.0
        size = slowdown if self.state == "improved" else -slowdown
        return not self.row.fails, _ORDER.index(self.state), size

    @property
    def verdict(self) -> str:
        """The state, and why it does not fail the gate where one might expect it to."""
        if self.row.quarantine:
            return f"{self.state} (quarantined)"
        if self.state == "regressed" and not self.row.fails:
            severity = self.row.severity
            return f"regressed ({'not gating' if severity == 'critical' else severity})"
        if self.state == "inconclusive" and not self.row.is_doubtful:
            return "inconclusive (not slower)"
        return self.state

    @property
    def counted_as(self) -> str:
        """In the headline's words."""
        if self.row.is_skipped:
            return "not run"
        if self.state == "inconclusive" and not self.row.is_doubtful:
            return "may be better"
        if self.state in ("incomparable", "removed") and self.row.is_lost:
            return "not compared"
        if self.state == "regressed" and not self.row.fails:
            return "regressed without failing"
        return self.state

    @cached_property
    def operation(self) -> str:
        """`op (sub-op)`."""
        label = self.row.label
        if label is None or not label.op:
            return ""
        return safe.line(label.op + (f" ({label.variant})" if label.variant else ""), NAME_LENGTH)

    @cached_property
    def problem(self) -> str:
        """Shape and dtype."""
        label = self.row.label
        parts = (label.shape, label.dtype) if label else ()
        return safe.line(" ".join(filter(None, parts)), NAME_LENGTH)

    @cached_property
    def levels(self) -> tuple[float | None, float | None]:
        """The base's figure and the head's.

        A paired change is free of the machine's drift and the medians are not, so side by side they
        could point opposite ways. The head's figure is therefore the base's, moved by the change.
        """
        row = self.row
        base, head = (getattr(side, row.statistic, None) for side in (row.base, row.head))
        return base, head if base is None or row.change is None else base * (1 + row.change)

    @cached_property
    def base(self) -> str:
        return "" if self.levels[0] is None else self.value(self.levels[0])

    @cached_property
    def head(self) -> str:
        return "" if self.levels[1] is None else self.value(self.levels[1])

    @cached_property
    def change(self) -> str:
        if self.row.identical:
            return "not run" if self.row.is_skipped else "same work"
        if self.row.is_from_zero:
            return "from 0"
        return "" if self.row.change is None else self.row.in_words(self.row.change)

    @cached_property
    def interval(self) -> str:
        return " to ".join(map(self.row.in_words, self.row.interval or ()))

    @cached_property
    def threshold(self) -> str:
        if self.row.change is None:
            return ""
        is_widened = self.row.own_threshold is not None
        return f"{round(self.row.threshold, 0 if is_widened and self.row.threshold > 10 else 2):g}%"

    @property
    def rate(self) -> str:
        """The one rate that says most."""
        return next(iter(self.rates), "")

    @cached_property
    def rates(self) -> list[str]:
        return _rates(self.row.head)

    @property
    def base_rate(self) -> str:
        return next(iter(_rates(self.row.base)), "")

    @property
    def of_reference(self) -> str:
        return percent(self.row.head.rates.get("of_reference") if self.row.head else None)

    @property
    def of_peak(self) -> str:
        return percent(self.row.of_peak)

    @cached_property
    def spark(self) -> str:
        """The main branch's recent values, then the head's."""
        row = self.row
        if len(row.history) < 2:
            return ""
        values = [*row.history, *([row.head.median] if row.head else [])]
        return sparkline(values[-_SPARK_POINTS:], row.threshold / 100)

    @property
    def note(self) -> str:
        row = self.row
        is_own = self.is_broken or self.state == "unavailable"
        text = (row.message if is_own else row.provenance if row.identical else row.note) or ""
        return safe.line(punctuated(text), SENTENCE_LENGTH)

    @property
    def replay(self) -> str:
        """A result that is wrong only on other inputs has this command in place of a log."""
        is_varied = self.row.status == "failed" and not self.row.is_wrong_on_timed_inputs
        return safe.block(self.row.log or "", 10, 4_000) if is_varied else ""

    @property
    def log(self) -> str:
        return "" if self.replay else self.row.log or ""

    @property
    def causes(self) -> list[str]:
        return [safe.line(cause, SENTENCE_LENGTH) for cause in self.row.causes]

    @property
    def places(self) -> list[Location]:
        """Where to look first: at the error, or else at the benchmark."""
        return list(filter(None, [self.row.error_at or self.row.source]))

    @property
    def profiled_places(self) -> set[Location]:
        """Those that its causes may quote."""
        gains = self.row.profile.gains if self.row.profile else []
        named = [f for gain in gains for f in (gain.function, gain.caller, gain.calls) if f]
        sources = {x.source for f in named for x in (f, f.uses) if x and x.source}
        return sources.union(*(gain.lines for gain in gains))

    @property
    def is_explained(self) -> bool:
        return bool(self.row.causes or self.row.changed_sources)

    @property
    def finding(self) -> str:
        """The state, with the figures that decided it."""
        if self.is_broken or self.row.change is None:
            return self.verdict
        interval = f" ({self.interval})" if self.interval else ""
        return f"{self.verdict}, {self.change}{interval} against a threshold of {self.threshold}"

    @property
    def particulars(self) -> list[str]:
        """How it was measured and checked, and every figure that a narrow table may drop."""
        row = self.row
        is_compared = any(c.name == RECORDED and c.status != "unavailable" for c in row.checks)
        found = [
            self.problem,
            self.interval and f"interval {self.interval}",
            self.threshold and f"threshold {self.threshold}",
            "" if row.own_threshold is None else f"widened from {row.own_threshold:g}%",
            row.severity,
            "higher is better" if row.better == "higher" else "",
            "" if row.p_value is None else f"p={row.p_value:.2g}",
            plural(row.rounds, "round") if row.rounds else "",
            *self.rates,
            self.of_reference and f"{self.of_reference} of reference",
            self.of_peak and f"{self.of_peak} of the device's limit",
            row.clock and f"{row.clock} clock",
            row.cache and f"{row.cache} cache",
            row.device and f"on {safe.line(row.device, 60)}",
            "" if row.max_error is None else f"largest error {row.max_error:.2g}",
            "" if row.cosine is None else f"cosine {row.cosine:.6f}",
            "result not checked" if row.check_waived and not is_compared else "",
        ]
        return [text for text in found if text]

    def histograms(self, bins: int) -> tuple[float, float, dict[str, str]]:
        """Both sides' samples as bars on one scale, and its ends. The slowest 5% are left off."""
        sides = {"base": self.row.base, "head": self.row.head}
        levels = {name: s.quantiles[:-1] for name, s in sides.items() if s and s.samples > 4}
        values = [value for quantiles in levels.values() for value in quantiles]
        low, high = min(values, default=0.0), max(values, default=0.0)
        if not 0 < high - low < math.inf:
            return low, high, {}
        bars = {}
        for name, quantiles in levels.items():
            edges = np.linspace(low, high, bins + 1)
            below = np.interp(edges, quantiles, np.linspace(0, 1, len(quantiles)))
            below[0] = 0
            shares = np.diff(below)
            heights = np.ceil(shares / shares.max() * len(_BARS)).astype(int)
            bars[name] = "".join(f" {_BARS}"[height] for height in heights)
        return low, high, bars

    @cached_property
    def distributions(self) -> list[tuple[str, str]]:
        """Each side's spread, in words."""
        found = []
        for name, side in (("base", self.row.base), ("head", self.row.head)):
            if side:
                figures = (
                    f"{key} {self.value(getattr(side, key))}"
                    for key in ("min", "median", "mean", "p95", "p99", "max")
                )
                spread = f"sd {self.value(side.std_dev)}, n={side.samples:,}"
                found.append((name, f"{', '.join(figures)}, {spread}"))
        return found

    def value(self, value: float) -> str:
        return quantity(value, self.row.unit)


def quantity(value: float, unit: str) -> str:
    return format_value(value, unit if unit == "ns" else safe.line(unit, 40))


def percent(value: float | None) -> str:
    return "" if value is None else f"{value:,.{0 if abs(value) >= 9.95 else 1}f}%"


def place(location: Location) -> str:
    return f"{safe.line(location.file, NAME_LENGTH)}:{location.line}"


def sparkline(values: Sequence[float], least_span: float = 0.05) -> str:
    """The scale spans at least twice `least_span` of the level, so that noise looks flat."""
    values = [value for value in values if math.isfinite(value)]
    low = min(values, default=0.0)
    span = max(max(values, default=0.0) - low, 2 * least_span * abs(low))
    if not 0 < span < math.inf:
        return _BARS[0] * len(values)
    return "".join(_BARS[round((value - low) / span * (len(_BARS) - 1))] for value in values)


def _rates(side: Summary | None) -> list[str]:
    rates = side.rates if side else {}
    found = [
        f"{format_value(value)}/{safe.line(name.removeprefix('ns_per_'), 40)}"
        for name, value in rates.items()
        if name.startswith("ns_per_")
    ]
    units = {"gflops": "GFLOPS", "gbps": "GB/s"}
    # Under one operation a byte, a kernel waits for memory, and bandwidth is the figure to read.
    for name in sorted(units.keys() & rates.keys(), key=lambda name: (-rates[name], name)):
        found.append(f"{format_number(rates[name])} {units[name]}")
    return found

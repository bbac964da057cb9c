"""JMH: `-rf json`. Each fork is a process."""

from typing import Any

from pydantic import TypeAdapter

from bench_action.importers.shapes import Many, Shape, first, has
from bench_action.importers.sheet import Runs, Sheet

NAME = "JMH"

_GATED = ("gc.alloc.rate.norm",)
"""Profilers' other figures, such as MB/s allocated, have no better direction."""


class _Metric(Shape):
    score: float | None
    scoreUnit: str
    rawData: Many[Many[float | None]] | None = None
    rawDataHistogram: Many[Many[Many[tuple[float, float]]]] | None = None

    def runs(self) -> Runs:
        """In sample mode an iteration is a histogram of millions of calls; its mean stands in."""
        forks = self.rawDataHistogram or ()
        means = [[_mean(iteration) for iteration in fork if iteration] for fork in forks]
        return self.rawData or means or [[self.score]]


class _Benchmark(Shape):
    benchmark: str
    mode: str = ""
    threads: int = 1
    params: dict[str, str] = {}
    primaryMetric: _Metric
    secondaryMetrics: dict[str, _Metric] = {}


def recognises(document: Any) -> bool:
    return has(first(document), "benchmark", "primaryMetric")


def name_of(benchmark: str, params: dict[str, Any]) -> str:
    return "/".join([benchmark, *(f"{key}={value}" for key, value in params.items())])


def read(document: Any, sheet: Sheet) -> None:
    for entry in TypeAdapter(Many[_Benchmark]).validate_python(document):
        name = name_of(entry.benchmark, entry.params)
        scope = entry.mode + (f", {entry.threads} threads" if entry.threads != 1 else "")
        sheet.add(name, entry.primaryMetric.runs(), entry.primaryMetric.scoreUnit, scope=scope)
        for label, figure in entry.secondaryMetrics.items():
            metric = label.replace("·", "") or "secondary"
            series = sheet.add(name, figure.runs(), figure.scoreUnit, metric=metric, scope=scope)
            if metric not in _GATED:
                series.report_only()


def _mean(histogram: list[tuple[float, float]]) -> float | None:
    calls = sum(count for _, count in histogram)
    return sum(value * count for value, count in histogram) / calls if calls else None

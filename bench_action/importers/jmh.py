"""JMH: `-rf json`. Each fork is a process."""

from typing import Any

from pydantic import TypeAdapter

from bench_action.importers import identity
from bench_action.importers.builder import Builder, Runs
from bench_action.importers.schema import Many, Schema, first, has
from bench_action.results.quantities import quantity

NAME = "JMH"

_GATED = ("gc.alloc.rate.norm",)
"""Profilers' other figures are only reported."""


class _Metric(Schema):
    score: float | None
    scoreUnit: str
    rawData: Many[Many[float | None]] | None = None
    rawDataHistogram: Many[Many[Many[tuple[float, float]]]] | None = None

    def runs(self) -> Runs:
        """In sample mode an iteration is a histogram of millions of calls; its mean is used."""
        forks = self.rawDataHistogram or ()
        means = [[_mean(iteration) for iteration in fork if iteration] for fork in forks]
        return self.rawData or means or [[self.score]]


class _Benchmark(Schema):
    benchmark: str
    mode: str = ""
    threads: int = 1
    params: dict[str, str] = {}
    primaryMetric: _Metric
    secondaryMetrics: dict[str, _Metric] = {}
    forks: int = 0
    jdkVersion: str = ""
    jvmArgs: Many[str] = []

    @property
    def runtime(self) -> str:
        return " ".join([self.jdkVersion, *self.jvmArgs]).strip()


def recognises(document: Any) -> bool:
    return has(first(document), "benchmark", "primaryMetric")


def name_of(benchmark: str, params: dict[str, Any]) -> str:
    return "/".join([benchmark, *(f"{key}={value}" for key, value in params.items())])


def scope_of(mode: str, threads: int) -> str:
    return mode + (f", {threads} threads" if threads != 1 else "")


def read(document: Any, builder: Builder) -> None:
    entries = TypeAdapter(Many[_Benchmark]).validate_python(document)
    # Files that were merged may hold a benchmark again: further forks, or another JVM's.
    cases = [
        identity.Case(name_of(e.benchmark, e.params), scope_of(e.mode, e.threads), e.runtime)
        for e in entries
    ]
    distinct = list(dict.fromkeys(cases))
    scopes = dict(zip(distinct, identity.scopes(distinct), strict=True))
    for entry, case in zip(entries, cases, strict=True):
        name, scope, runs = case.name, scopes[case], entry.primaryMetric.runs()
        builder.add(name, runs, entry.primaryMetric.scoreUnit, scope=scope)
        if entry.primaryMetric.rawData and len(runs) < entry.forks:  # it leaves out what threw
            builder.unreadable(name, scope=scope)
        for label, figure in entry.secondaryMetrics.items():
            add_secondary(name, scope, label, figure.runs(), figure.scoreUnit, builder)


def add_secondary(
    name: str, scope: str, label: str, runs: Runs, unit: str, builder: Builder
) -> None:
    metric = label.replace("·", "") or "secondary"
    series = builder.add(name, runs, unit, metric=metric, scope=scope)
    if metric.startswith("gc.") and quantity(unit).better == "higher":
        series.undirected()  # faster code allocates faster, and so does wasteful code
    elif metric not in _GATED:
        series.report_only()


def _mean(histogram: list[tuple[float, float]]) -> float | None:
    calls = sum(count for _, count in histogram)
    return sum(value * count for value, count in histogram) / calls if calls else None

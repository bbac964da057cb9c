"""Gungraun, once iai-callgrind: `--output-format=json`, or a `summary.json`."""

from typing import Any

from bench_action.importers.builder import Builder, Malformed
from bench_action.importers.schema import Many, Sample, Schema, has
from bench_action.results.quantities import Better

NAME = "Gungraun"

# As its console calls them.
_LABELS = {
    "Ir": "Instructions",
    "L1hits": "L1 Hits",
    "LLhits": "LL Hits",
    "RamHits": "RAM Hits",
    "TotalRW": "Total read+write",
    "EstimatedCycles": "Estimated Cycles",
    "TotalBytes": "Total bytes",
    "TotalBlocks": "Total blocks",
    "AtTGmaxBytes": "At t-gmax bytes",
}
_GATED = {
    "Instructions": "instructions",
    "Estimated Cycles": "cycles",
    "Total bytes": "B/op",
    "Total blocks": "allocs/op",
    "At t-gmax bytes": "B",
    "Errors": "errors",
}
"""With their units. The others, such as a few more hits in one cache, are only reported."""

Values = dict[tuple[str, str], float | None]
"""One benchmark's, by tool and label."""

_Value = dict[str, Sample]


class _Sides(Schema):
    """This run's value is the left one, and the right is from the run before."""

    Left: _Value | None = None
    Both: tuple[_Value, _Value] | None = None


class _Metric(Schema):
    metrics: _Sides


class _Total(Schema):
    summary: dict[str, dict[str, _Metric]] | str
    """A tool with no metrics has `"None"`."""


class _Summaries(Schema):
    total: _Total


class _Profile(Schema):
    tool: str
    summaries: _Summaries


class _Benchmark(Schema):
    module_path: str
    id: str | None = None
    profiles: Many[_Profile]


def recognises(document: Any) -> bool:
    return has(document, "module_path", "benchmark_exe")


def read(document: Any, builder: Builder) -> None:
    if "profiles" not in document:
        raise Malformed("its JSON is from before iai-callgrind 0.16; save the console output")
    benchmark = _Benchmark.model_validate(document)
    values: Values = {}
    for profile in benchmark.profiles:
        summary = profile.summaries.total.summary
        for metrics in () if isinstance(summary, str) else summary.values():
            for key, metric in metrics.items():
                if new := metric.metrics.Both[0] if metric.metrics.Both else metric.metrics.Left:
                    values[profile.tool.lower(), _LABELS.get(key, key)] = next(iter(new.values()))
    add(f"{benchmark.module_path} {benchmark.id or ''}", values, builder)


def add(name: str, values: Values, builder: Builder, scope: str = "") -> None:
    if not values:
        builder.unreadable(name, scope=scope, unit="instructions")
    tools: dict[str, str] = {}
    for (tool, label), value in values.items():
        metric = "" if label == "Instructions" else label
        if tools.setdefault(label, tool) != tool:
            metric = f"{tool} {label}"
        better: Better | None = "lower" if label in _GATED else None
        unit = _GATED.get(label, "")
        series = builder.add(name, [[value]], unit, metric=metric, scope=scope, better=better)
        series.counted(label in _GATED and label != "Estimated Cycles")

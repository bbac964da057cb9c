"""Gungraun, once iai-callgrind: `--output-format=json`, or a `summary.json`."""

from typing import Any

from pydantic import AliasChoices, Field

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


class _Annotated(Schema):
    """A figure of perf's."""

    value: Sample


class _Metric(Schema):
    """Up to summary 6 it has `metrics`, and from 7 `values`."""

    metrics: _Sides | None = None
    values: dict[str, Sample | _Annotated] = {}

    def new(self) -> list[float | None]:
        """This run's value, unless only the run before had one."""
        if self.metrics:
            new = self.metrics.Both[0] if self.metrics.Both else self.metrics.Left
            return list((new or {}).values())[:1]
        value = self.values.get("new")
        if isinstance(value, _Annotated):
            return [value.value]
        return [value] if "new" in self.values else []


class _Total(Schema):
    summary: dict[str, dict[str, _Metric]] | str = "None"
    """Up to summary 6, by tool. One with no metrics has `"None"`."""
    metrics: dict[str, _Metric] = {}

    def by_key(self) -> dict[str, _Metric]:
        groups = [] if isinstance(self.summary, str) else self.summary.values()
        return {key: metric for group in (*groups, self.metrics) for key, metric in group.items()}


class _Summaries(Schema):
    total: _Total


class _Profile(Schema):
    tool: str
    summaries: _Summaries = Field(validation_alias=AliasChoices("data", "summaries"))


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
        for key, metric in profile.summaries.total.by_key().items():
            for value in metric.new():
                values[profile.tool.lower(), _LABELS.get(key, key)] = value
    add(f"{benchmark.module_path} {benchmark.id or ''}", values, builder)


def add(name: str, values: Values, builder: Builder, scope: str = "") -> None:
    if not values:
        builder.unreadable(name, scope=scope, unit="instructions")
    tools: dict[str, str] = {}
    for (tool, label), value in values.items():
        metric = "" if label == "Instructions" else label
        if tools.setdefault(label, tool) != tool:
            metric = f"{tool} {label}"
        better: Better = "higher" if label.replace(" ", "").endswith("HitRate") else "lower"
        unit = _GATED.get(label, "")
        series = builder.add(name, [[value]], unit, metric=metric, scope=scope, better=better)
        series.counted(label in _GATED and label != "Estimated Cycles")
        if label not in _GATED:
            series.report_only()

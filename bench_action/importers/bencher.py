"""Bencher Metric Format. Version 0 is `{"benchmark": {"measure": {"value": 1}}}`.

In version 1 a benchmark is a list of `parameters` and `measures`, whose figures have any names.
"""

import json
import re
from collections import defaultdict
from typing import Any

from pydantic import TypeAdapter

from bench_action.importers import directions
from bench_action.importers.builder import Builder, check_count
from bench_action.importers.schema import Many, Sample, Schema, first, has
from bench_action.results.quantities import quantity

NAME = "Bencher"

_UNITS = {"latency": "ns", "throughput": "ops/s", "build-time": "s", "file-size": "B"}
"""Of its built-in measures. The format itself names no units."""
_HEAP = [f"{when}-{what}" for when in ("total", "max", "final") for what in ("bytes", "blocks")]
_TYPICAL = ("value", "median", "p50", "mean")
_STATISTIC = re.compile(r"p[\d._]++|min|max|mean|median")

_Figures = dict[str, Sample]


class _Metric(Schema):
    value: Sample


class _Entry(Schema):
    parameters: dict[str, Any] | None = None
    measures: dict[str, _Figures]


def recognises(document: Any) -> bool:
    return has(document) and (_is_version_0(document) or _is_version_1(document))


def read(document: Any, builder: Builder) -> None:
    check_count(len(document))
    benchmarks = _of_version_0(document) if _is_version_0(document) else _of_version_1(document)
    for name, measures in benchmarks.items():
        if not any(measures.values()):
            builder.unreadable(name, "it has no measure with a value")
        for measure, figures in measures.items():
            _add(name, measure, figures, builder)


def _is_version_0(document: dict[str, Any]) -> bool:
    measures = next(iter(document.values()), None)
    return isinstance(measures, dict) and has(next(iter(measures.values()), None), "value")


def _is_version_1(document: dict[str, Any]) -> bool:
    return any(has(first(entries), "measures") for entries in document.values())


def _of_version_0(document: Any) -> dict[str, dict[str, _Figures]]:
    benchmarks = TypeAdapter(dict[str, dict[str, _Metric]]).validate_python(document)
    return {
        name: {measure: {"value": metric.value} for measure, metric in measures.items()}
        for name, measures in benchmarks.items()
    }


def _of_version_1(document: Any) -> dict[str, dict[str, _Figures]]:
    """As in Bencher, entries with the same parameters are one, and the later figure counts."""
    found: dict[str, dict[str, _Figures]] = {}
    for name, entries in TypeAdapter(dict[str, Many[_Entry]]).validate_python(document).items():
        for entry in entries or [_Entry(measures={})]:
            parameters = sorted((entry.parameters or {}).items())
            id = "/".join([name, *(f"{key}={_spelt(value)}" for key, value in parameters)])
            measures = found.setdefault(id, defaultdict(dict))
            for measure, figures in entry.measures.items():
                measures[measure] |= figures
    return found


def _spelt(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return value if isinstance(value, str) else json.dumps(value)


def _add(name: str, measure: str, figures: _Figures, builder: Builder) -> None:
    slug = measure.lower().replace(" ", "-")
    unit = _UNITS.get(slug, "")
    meaning = quantity(unit or measure)
    better = directions.of_name(unit or measure) or builder.better
    better = better or ("lower" if slug in _HEAP else None)
    suffix = "" if slug == "latency" else measure
    typical = next((key for key in _TYPICAL if key in figures), None)
    for key, value in figures.items():
        if key in ("lower_value", "upper_value"):
            continue
        metric = suffix if key == typical else f"{suffix} {key}".lstrip()
        if key != typical and not _STATISTIC.fullmatch(key):  # perhaps not even in its unit
            builder.add(name, [[value]], "", metric=metric)
            continue
        series = builder.add(name, [[value]], unit, metric=metric, better=better)
        series.counted(meaning.is_count or slug in _HEAP)
        if typical and key != typical:
            series.report_only()

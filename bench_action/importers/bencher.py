"""Bencher Metric Format: `{"benchmark": {"measure": {"value": 1}}}`."""

from typing import Any

from pydantic import TypeAdapter

from bench_action.importers.builder import Builder, check_count
from bench_action.importers.schema import Sample, Schema, has
from bench_action.results.quantities import quantity

NAME = "Bencher"

_UNITS = {"latency": "ns", "throughput": "ops/s", "build-time": "s", "file-size": "B"}
"""Of its built-in measures. The format itself names no units."""
_HEAP = [f"{when}-{what}" for when in ("total", "max", "final") for what in ("bytes", "blocks")]


class _Metric(Schema):
    value: Sample


def recognises(document: Any) -> bool:
    measures = next(iter(document.values()), None) if has(document) else None
    return has(measures) and has(next(iter(measures.values()), None), "value")  # type: ignore[union-attr]


def read(document: Any, builder: Builder) -> None:
    check_count(len(document))
    benchmarks = TypeAdapter(dict[str, dict[str, _Metric]]).validate_python(document)
    for name, measures in benchmarks.items():
        for measure, metric in measures.items():
            slug = measure.lower().replace(" ", "-")
            unit = _UNITS.get(slug, "")
            meaning = quantity(unit or measure)
            better = meaning.better or builder.better or ("lower" if slug in _HEAP else None)
            suffix = "" if slug == "latency" else measure
            series = builder.add(name, [[metric.value]], unit, metric=suffix, better=better)
            series.counted(meaning.is_count or slug in _HEAP)
            if better is None:
                series.undirected()

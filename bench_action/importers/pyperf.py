"""pyperf and pyperformance: `-o FILE`."""

from typing import Any

from bench_action.importers import identity
from bench_action.importers.shapes import Many, Sample, Shape, first, has
from bench_action.importers.sheet import Sheet

NAME = "pyperf"

_UNITS = {"second": "s", "byte": "B", "integer": ""}


class _Metadata(Shape):
    name: str | None = None
    unit: str | None = None
    cpu_model_name: str | None = None
    commit_id: str | None = None


class _Run(Shape):
    values: Many[Sample] = []
    """Calibration runs have none."""
    samples: Many[Sample] = []
    """What `values` was called before version 1.0."""


class _Benchmark(Shape):
    metadata: _Metadata = _Metadata.model_construct()
    runs: Many[_Run]


class _File(Shape):
    metadata: _Metadata = _Metadata.model_construct()
    benchmarks: Many[_Benchmark]


def recognises(document: Any) -> bool:
    return has(document, "version") and has(first(first(document, "benchmarks"), "runs"))


def read(document: Any, sheet: Sheet) -> None:
    file = _File.model_validate(document)
    common = file.metadata
    sheet.commits.update(filter(None, [common.commit_id]))
    scopes = identity.scopes(identity.Case(b.metadata.name or "") for b in file.benchmarks)
    for benchmark, scope in zip(file.benchmarks, scopes, strict=True):
        own = benchmark.metadata
        unit = own.unit or common.unit or "second"
        sheet.ran_on(own.cpu_model_name or common.cpu_model_name)
        runs = [run.values or run.samples for run in benchmark.runs]
        name = own.name or common.name or ""
        better = sheet.better if unit == "integer" else None  # which may count anything
        sheet.add(name, runs, _UNITS.get(unit, unit), scope=scope, better=better)

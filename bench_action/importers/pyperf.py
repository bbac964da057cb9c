"""pyperf and pyperformance: `-o FILE`."""

from typing import Any

from bench_action.importers import identity
from bench_action.importers.builder import Builder
from bench_action.importers.schema import Many, Sample, Schema, first, has

NAME = "pyperf"

_UNITS = {"second": "s", "byte": "B", "integer": ""}


class _Metadata(Schema):
    name: str | None = None
    unit: str | None = None
    cpu_model_name: str | None = None
    commit_id: str | None = None


class _Run(Schema):
    values: Many[Sample] = []
    """Calibration runs have none."""
    samples: Many[Sample] = []
    """What `values` was called before version 1.0."""


class _Benchmark(Schema):
    metadata: _Metadata = _Metadata.model_construct()
    runs: Many[_Run]


class _File(Schema):
    metadata: _Metadata = _Metadata.model_construct()
    benchmarks: Many[_Benchmark]


def recognises(document: Any) -> bool:
    return has(document, "version") and has(first(first(document, "benchmarks"), "runs"))


def read(document: Any, builder: Builder) -> None:
    file = _File.model_validate(document)
    common = file.metadata
    builder.commits.update(filter(None, [common.commit_id]))
    scopes = identity.scopes(identity.Case(b.metadata.name or "") for b in file.benchmarks)
    for benchmark, scope in zip(file.benchmarks, scopes, strict=True):
        own = benchmark.metadata
        unit = own.unit or common.unit or "second"
        builder.add_device(own.cpu_model_name or common.cpu_model_name)
        runs = [run.values or run.samples for run in benchmark.runs]
        name = own.name or common.name or ""
        better = builder.better if unit == "integer" else None  # which may count anything
        builder.add(name, runs, _UNITS.get(unit, unit), scope=scope, better=better)

"""BenchmarkDotNet: `--exporters json` or `fulljson`. Each launch is a process."""

import re
from typing import Any

from bench_action.importers import identity
from bench_action.importers.builder import Builder, Runs
from bench_action.importers.schema import Many, Schema, first, has

NAME = "BenchmarkDotNet"

RESOLUTION = 0.5
"""In ns. It takes the time of an empty method off, and what is left varies by a cycle or so."""

_TITLE = re.compile(r"^(?:[^':]*+'.*?'|.*?)(?:: |$)", re.DOTALL)
_RANDOM_ID = re.compile(r"^Job-[A-Z]{6}(?:\((.*)\))?$")


class _Statistics(Schema):
    OriginalValues: Many[float | None] = []
    Median: float | None = None
    Mean: float | None = None


class _Iteration(Schema):
    IterationMode: str = ""
    IterationStage: str = ""
    LaunchIndex: int = 1
    Operations: float = 1
    Nanoseconds: float


class _Memory(Schema):
    BytesAllocatedPerOperation: float | None = None


class _Benchmark(Schema):
    FullName: str | None = None
    DisplayInfo: str = ""
    Namespace: str | None = None
    Type: str | None = None
    Method: str = ""
    Parameters: str | None = None
    Statistics: _Statistics | None = None
    Measurements: Many[_Iteration] | None = None
    Memory: _Memory | None = None


class _File(Schema):
    HostEnvironmentInfo: dict[str, Any] = {}
    Benchmarks: Many[_Benchmark]


def recognises(document: Any) -> bool:
    has_statistics = has(first(document, "Benchmarks"), "Statistics")
    return has_statistics or has(document, "HostEnvironmentInfo", "Benchmarks")


def read(document: Any, builder: Builder) -> None:
    file = _File.model_validate(document)
    processor = file.HostEnvironmentInfo.get("ProcessorName")
    builder.add_device(processor if isinstance(processor, str) else None)
    cases = [_case(entry) for entry in file.Benchmarks]
    for entry, case, job in zip(file.Benchmarks, cases, identity.scopes(cases), strict=True):
        name = case.name
        if entry.Statistics is None:
            builder.fail(name, "BenchmarkDotNet has no result for it", job)
            continue
        builder.add(name, _runs(entry, entry.Statistics), "ns", scope=job, resolution=RESOLUTION)
        if entry.Memory and (allocated := entry.Memory.BytesAllocatedPerOperation) is not None:
            builder.add(name, [[allocated]], "B/op", metric="allocated", scope=job)


def _case(entry: _Benchmark) -> identity.Case:
    """`DisplayInfo` is `Type.Method: Job(settings) [parameters]`. A title is in quotes."""
    path = ".".join(filter(None, (entry.Namespace, entry.Type, entry.Method)))
    name = entry.FullName or (f"{path}({entry.Parameters})" if entry.Parameters else path)
    job, _, parameters = _TITLE.sub("", entry.DisplayInfo, 1).partition(" [")
    job = _RANDOM_ID.sub(lambda match: match[1] or "", job)
    return identity.Case(name, job, entry.Parameters or parameters.removesuffix("]"))


def _runs(entry: _Benchmark, statistics: _Statistics) -> Runs:
    launches: dict[int, list[float]] = {}
    for step in entry.Measurements or ():
        if "Result" in (step.IterationStage, step.IterationMode) and step.Operations:
            launches.setdefault(step.LaunchIndex, []).append(step.Nanoseconds / step.Operations)
    if len(launches) > 1 or (launches and not statistics.OriginalValues):
        return list(launches.values())
    lone = statistics.Mean if statistics.Median is None else statistics.Median
    return [statistics.OriginalValues or [lone]]

"""pytest-benchmark: `--benchmark-json FILE`, or a run saved under `.benchmarks/`."""

from datetime import UTC
from datetime import datetime as Moment
from typing import Any

from pydantic import field_validator

from bench_action.importers import identity
from bench_action.importers.builder import Builder
from bench_action.importers.schema import Many, Sample, Schema, as_sample, first, has

NAME = "pytest-benchmark"


class _Stats(Schema):
    data: Many[Sample] = []
    median: Sample = None
    mean: Sample = None

    @field_validator("data", mode="before")
    @classmethod
    def _drop_if_abridged(cls, data: Any) -> Any:
        """People cut long lists short with "...". The median still describes all rounds."""
        return [] if isinstance(data, list) and any(isinstance(v, str) for v in data[-9:]) else data


class _Benchmark(Schema):
    name: str
    fullname: str | None = None
    group: str | None = None
    stats: _Stats
    extra_info: dict[str, Any] | None = None


class _Cpu(Schema):
    brand: str | None = None
    brand_raw: str | None = None


class _Machine(Schema):
    cpu: _Cpu = _Cpu.model_construct()


class _Commit(Schema):
    id: str | None = None


class _File(Schema):
    benchmarks: Many[_Benchmark]
    machine_info: _Machine | None = None
    commit_info: _Commit | None = None
    datetime: Moment | None = None


def recognises(document: Any) -> bool:
    return has(document, "machine_info", "benchmarks") or has(
        first(document, "benchmarks"), "stats"
    )


def read(document: Any, builder: Builder) -> None:
    file = _File.model_validate(document)
    if file.machine_info:
        builder.add_device(file.machine_info.cpu.brand_raw or file.machine_info.cpu.brand)
    if file.commit_info and file.commit_info.id not in (None, "unversioned", "unknown"):
        builder.commits.add(str(file.commit_info.id))
    if file.datetime and 1970 < file.datetime.year < 9999:
        builder.created = file.datetime.replace(tzinfo=file.datetime.tzinfo or UTC)
    cases = (identity.Case(b.fullname or b.name, detail=b.group or "") for b in file.benchmarks)
    for benchmark, scope in zip(file.benchmarks, identity.scopes(cases), strict=True):
        name, stats = benchmark.fullname or benchmark.name, benchmark.stats
        samples = stats.data or [stats.mean if stats.median is None else stats.median]
        if samples == [None]:
            builder.unreadable(name, "its `stats` have no data, median or mean", scope)
            continue
        builder.add(name, [samples], "s", scope=scope).fields["group"] = scope or benchmark.group
        for key, value in (benchmark.extra_info or {}).items():
            if key and type(value) in (int, float):
                builder.add(name, [[as_sample(value)]], "", metric=key, scope=scope).report_only()

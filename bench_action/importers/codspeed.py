"""pytest-codspeed in its `walltime` mode: the file that it writes under `.codspeed/`."""

import re
from typing import Any

from bench_action.importers import identity
from bench_action.importers.builder import Builder, Malformed
from bench_action.importers.schema import Many, Sample, Schema, first, has

NAME = "CodSpeed"

# Outside a git repository it names a test's file by its whole path.
_FOLDER = re.compile(r"^(?:[A-Za-z]:)?[/\\](?:[^:]*[/\\])?")


class _Stats(Schema):
    median_ns: Sample


class _Benchmark(Schema):
    name: str
    uri: str | None = None
    stats: _Stats


class _Instrument(Schema):
    type: str = "walltime"


class _File(Schema):
    instrument: _Instrument = _Instrument.model_construct()
    benchmarks: Many[_Benchmark] = []


def recognises(document: Any) -> bool:
    entry = first(document, "benchmarks")
    has_its_stats = has(entry, "stats") and has(entry["stats"], "median_ns")
    return has_its_stats or has(document, "creator", "instrument")


def read(document: Any, builder: Builder) -> None:
    file = _File.model_validate(document)
    if file.instrument.type != "walltime" and not file.benchmarks:
        raise Malformed(
            f"CodSpeed's '{file.instrument.type[:40]}' mode leaves its values to CodSpeed's "
            "service; use --codspeed-mode walltime"
        )
    names = [_FOLDER.sub("", benchmark.uri or benchmark.name) for benchmark in file.benchmarks]
    scopes = identity.scopes(map(identity.Case, names))
    for benchmark, name, scope in zip(file.benchmarks, names, scopes, strict=True):
        builder.add(name, [[benchmark.stats.median_ns]], "ns", scope=scope)

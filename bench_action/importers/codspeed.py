"""pytest-codspeed in its `walltime` mode: the file that it writes under `.codspeed/`."""

import re
from typing import Any

from bench_action.importers import identity
from bench_action.importers.shapes import Many, Sample, Shape, first, has
from bench_action.importers.sheet import Malformed, Sheet

NAME = "CodSpeed"

# Outside a git repository it names a test's file by its whole path.
_FOLDER = re.compile(r"^(?:[A-Za-z]:)?[/\\](?:[^:]*[/\\])?")


class _Stats(Shape):
    median_ns: Sample


class _Benchmark(Shape):
    name: str
    uri: str | None = None
    stats: _Stats


class _Instrument(Shape):
    type: str = "walltime"


class _File(Shape):
    instrument: _Instrument = _Instrument.model_construct()
    benchmarks: Many[_Benchmark] = []


def recognises(document: Any) -> bool:
    entry = first(document, "benchmarks")
    has_its_stats = has(entry, "stats") and has(entry["stats"], "median_ns")
    return has_its_stats or has(document, "creator", "instrument")


def read(document: Any, sheet: Sheet) -> None:
    file = _File.model_validate(document)
    if file.instrument.type != "walltime" and not file.benchmarks:
        raise Malformed(
            f"CodSpeed's '{file.instrument.type[:40]}' mode leaves its values to CodSpeed's "
            "service; use --codspeed-mode walltime"
        )
    names = [_FOLDER.sub("", benchmark.uri or benchmark.name) for benchmark in file.benchmarks]
    scopes = identity.scopes(map(identity.Case, names))
    for benchmark, name, scope in zip(file.benchmarks, names, scopes, strict=True):
        sheet.add(name, [[benchmark.stats.median_ns]], "ns", scope=scope)

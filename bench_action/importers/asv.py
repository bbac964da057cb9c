"""airspeed velocity: one commit's file under `results/MACHINE/`, in format 1 or 2."""

import itertools
import math
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, TypeAdapter, ValidationError

from bench_action import files
from bench_action.importers import identity
from bench_action.importers.builder import Builder, Malformed, Runs, Series, check_count
from bench_action.importers.schema import Many, Sample, Schema, has
from bench_action.results.quantities import quantity

NAME = "asv"

_UNITS = {"time": "s", "timeraw": "s", "mem": "B", "peakmem": "B"}

Milliseconds = Annotated[float, Field(ge=0, lt=1e14)]
"""Since 1970."""


class _Stats(Schema):
    ci_99: tuple[Sample, Sample] = (None, None)


class _Result(Schema):
    """Each list has an item for each combination of `params`."""

    result: Annotated[Many[Sample], BeforeValidator(lambda v: v if isinstance(v, list) else [v])]
    params: Many[Many[str]] | None = None
    version: str | None = None
    samples: Many[Many[Sample] | None] | None = None
    stats_ci_99_a: Many[Sample] | None = None
    stats_ci_99_b: Many[Sample] | None = None
    stats: Many[_Stats | None] | None = None
    """Format 1's form of the interval."""

    def bounds(self, index: int) -> tuple[float, float] | None:
        stats = _at(self.stats, index)
        ends = (_at(self.stats_ci_99_a, index), _at(self.stats_ci_99_b, index))
        low, high = stats.ci_99 if stats else ends
        return None if low is None or high is None else (low, high)


class _Machine(Schema):
    cpu: str | None = None


class _File(Schema):
    version: int = 1
    commit_hash: str
    date: Milliseconds | None = None
    params: _Machine | None = None
    result_columns: Many[str] = []
    results: dict[str, Any]
    benchmark_version: dict[str, str | None] = {}


def recognises(document: Any) -> bool:
    return has(document, "commit_hash", "results")


def read(document: Any, builder: Builder) -> None:
    file = _File.model_validate(document)
    if file.version > 2:
        raise Malformed(f"asv's format {file.version} is newer than this bench-action reads")
    builder.commits.add(file.commit_hash)
    builder.add_device(file.params.cpu if file.params else None)
    if file.date is not None:
        builder.created = datetime.fromtimestamp(file.date / 1000, UTC)
    for name, stored in file.results.items():
        if file.result_columns and isinstance(stored, list):
            stored = dict(zip(file.result_columns, stored, strict=False))
        result = _Result.model_validate(stored if isinstance(stored, dict) else {"result": stored})
        result.version = result.version or file.benchmark_version.get(name)
        _read_result(name, result, builder)


def unit_of(name: str) -> str:
    """asv tells a benchmark's kind by the start of its name."""
    return _UNITS.get(name.rpartition(".")[2].partition("_")[0], "")


def _read_result(name: str, result: _Result, builder: Builder) -> None:
    params = result.params or []
    count = 1
    for values in params:
        check_count(count := count * max(len(values), 1))
    unit = unit_of(name) or (_declared_units(builder.path).get(name, "") if builder.path else "")
    cases = itertools.product(*params)
    names = [identity.without_addresses(f"{name}({', '.join(c)})") if c else name for c in cases]
    for index, scope in enumerate(identity.scopes(map(identity.Case, names))):
        id, value = names[index], _at(result.result, index)
        if value is None:
            builder.fail(id, "asv reports that it failed", scope)
        elif math.isnan(value):
            builder.skip(id, "asv skipped it", scope)
        else:
            samples = _at(result.samples, index) or [value]
            series = add(id, [samples], unit, builder, scope, result.bounds(index))
            if result.version:
                series.set_version(result.version)


def add(
    name: str,
    runs: Runs,
    unit: str,
    builder: Builder,
    scope: str,
    bounds: tuple[float, float] | None = None,
) -> Series:
    better = quantity(unit).better or builder.better
    series = builder.add(name, runs, unit, scope=scope, better=better, bounds=bounds)
    if name.partition("(")[0].rpartition(".")[2].startswith("mem_"):  # the size of an object
        series.counted()
    return series


def _at(items: list[Any] | None, index: int) -> Any:
    return items[index] if items and index < len(items) else None


def _declared_units(result_file: Path) -> dict[str, str]:
    """Those of `track_` benchmarks stand only in the folder's benchmarks.json."""
    index = result_file.absolute().parent.parent / "benchmarks.json"
    return _read_units(index, index.stat().st_mtime_ns) if index.is_file() else {}


@lru_cache(maxsize=4)
def _read_units(index: Path, _modified: int) -> dict[str, str]:
    try:
        declared = TypeAdapter(dict[str, Any]).validate_json(files.read_text(index))
    except ValidationError:
        return {}
    units = {name: str(about["unit"]) for name, about in declared.items() if has(about, "unit")}
    return {name: unit for name, unit in units.items() if unit != "unit"}  # its placeholder

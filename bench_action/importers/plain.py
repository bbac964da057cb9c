"""The plain result file, which any script can write."""

from typing import Annotated, Any

from pydantic import Field, model_validator

from bench_action import limits
from bench_action.errors import did_you_mean
from bench_action.importers import directions
from bench_action.importers.builder import Builder, Malformed
from bench_action.importers.schema import Many, Sample, Schema, first, has
from bench_action.results.quantities import Better, quantity

NAME = "plain"

_KEYS = frozenset(("name", "unit", "better", "runs"))


class _Quoted(Schema):
    runs: Many[Many[float]]


class _Benchmark(Schema):
    name: str
    unit: str = "ns"
    better: Better | None = None
    runs: Many[Many[Sample]]

    @model_validator(mode="before")
    @classmethod
    def _help(cls, given: Any) -> Any:
        """A script may add keys of its own, but a misspelt `better` would invert the verdict."""
        if not isinstance(given, dict):
            return given
        for key in given.keys() - _KEYS:
            if hint := did_you_mean(key.lower(), _KEYS - given.keys(), cutoff=0.75):
                raise ValueError(f"unknown key '{key}'.{hint}")
        runs = given.get("runs")
        if isinstance(runs, list) and runs and not isinstance(runs[0], list):
            raise ValueError("`runs` takes one list of samples for each process: [[1, 2], [3, 4]]")
        if isinstance(first(first(runs)), str):  # shell scripts tend to put numbers in quotes
            given = given | {"runs": _Quoted.model_validate(given).runs}
        better = given.get("better")
        return given | {"better": better.strip().lower()} if isinstance(better, str) else given


class _File(Schema):
    benchmarks: Annotated[Many[_Benchmark], Field(max_length=limits.BENCHMARKS)]


def recognises(document: Any) -> bool:
    return has(document, "benchmarks") and isinstance(document["benchmarks"], list)


def read(document: Any, builder: Builder) -> None:
    seen = set()
    for benchmark in _File.model_validate(document).benchmarks:
        name, unit = benchmark.name, benchmark.unit
        if (key := (name, quantity(unit).dimension)) in seen:
            raise Malformed(f"'{name}' is listed twice; put all its processes in one `runs`")
        seen.add(key)
        better = benchmark.better or builder.better or directions.of_name(unit)
        # With no unit given, 0.05 may well be seconds, and no clock's resolution applies.
        resolution = None if "unit" in benchmark.model_fields_set else 0.0
        builder.add(name, benchmark.runs, unit, better=better or "lower", resolution=resolution)

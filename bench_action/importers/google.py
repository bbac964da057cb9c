"""Google Benchmark: `--benchmark_format=json`, or `--benchmark_out=FILE`."""

import re
from collections.abc import Mapping
from typing import Any

from pydantic import ConfigDict, TypeAdapter, with_config
from typing_extensions import Required, TypedDict  # noqa: UP035 (pydantic needs these on 3.11)

from bench_action.importers import identity
from bench_action.importers.builder import Builder, Malformed
from bench_action.importers.schema import Many, Sample, as_sample, first, has
from bench_action.results.quantities import Better, quantity

NAME = "Google Benchmark"

_AGGREGATES = ("mean", "median", "stddev", "cv", "BigO", "RMS")
AGGREGATE_ENDINGS = tuple(f"_{aggregate}" for aggregate in _AGGREGATES)
_FAULT = "no result"
_UNITS = {
    "bytes_per_second": "B/s",
    "items_per_second": "items/s",
    "allocs_per_iter": "allocs/op",
    "max_bytes_used": "B",
}
_NOT_COUNTERS = {
    *("family_index", "per_family_instance_index", "repetitions", "repetition_index", "threads"),
    *("iterations", "complexity_n", "real_time", "cpu_time"),
}

_LIST_START, _LIST_END = '\n  "benchmarks": [\n', "\n  ]\n}"
_PRINTED_ROW = re.compile(r'    \{\n      "name": .*+\n(?:      ".*+\n)++    \}')


@with_config(ConfigDict(extra="allow"))  # the counters
class Row(TypedDict, total=False):
    """Not a model, which would treble the time: each repetition is a row."""

    name: Required[str]
    family_index: int
    per_family_instance_index: int
    run_name: str
    run_type: str
    aggregate_name: str
    aggregate_unit: str
    real_time: Sample
    cpu_time: Sample
    time_unit: str
    error_occurred: bool
    error_message: str
    skipped: bool
    skip_message: str


class _File(TypedDict):
    benchmarks: Many[Row]


def recognises(document: Any) -> bool:
    row = first(document, "benchmarks")
    marks = (has(row, "real_time"), has(row, "run_type"), has(document, "context", "benchmarks"))
    return any(marks) and not has(row, "runs")


def read(document: Any, builder: Builder) -> None:
    read_rows(TypeAdapter(_File).validate_python(document)["benchmarks"], builder)


def without_logs(text: str) -> str:
    """With `--benchmark_format=json`, what benchmarks print appears between the rows."""
    head, *lists = text.split(_LIST_START) if '"context": {' in text else [text]
    repaired = [head]
    for part in lists:
        body, end, rest = part.partition(_LIST_END)
        is_clean = body.count("\n    },\n    {\n") + 1 == body.count('\n      "name": ')
        if end and not (is_clean and body.startswith("    {\n") and body.endswith("\n    }")):
            rows = _PRINTED_ROW.findall(body)
            body = ",\n".join(rows) if len(rows) == body.count('"name"') > 0 else body
        repaired.append(body + end + rest)
    return _LIST_START.join(repaired)


def read_rows(
    rows: list[Row],
    builder: Builder,
    resolutions: Mapping[str, float] = {},
    is_one_run: bool = True,
) -> None:
    """The rows of one process, or else one for each. `resolutions` are in ns, by a row's name."""
    names = {row["name"] for row in rows}
    # A name can be registered twice. Repetitions share their indices.
    found: dict[tuple[str, int, int], dict[str, list[Row]]] = {}
    for row in rows:
        name, kind = _identity(row, names)
        if row.get("error_occurred") or row.get("skipped"):
            kind = _FAULT
        if kind not in ("BigO", "RMS"):
            case = name, row.get("family_index", 0), row.get("per_family_instance_index", 0)
            found.setdefault(case, {}).setdefault(kind, []).append(row)
    scopes = identity.scopes(identity.Case(name) for name, _, _ in found)
    for ((name, _, _), kinds), scope in zip(found.items(), scopes, strict=True):
        for row in kinds.pop(_FAULT, ()):
            if row.get("error_occurred"):
                builder.fail(name, row.get("error_message", "it reported an error"), scope)
            else:
                builder.skip(name, row.get("skip_message", "it was skipped"), scope)
        # With --benchmark_report_aggregates_only there are no repetitions, only a number.
        samples = kinds.get("") or kinds.get("median") or kinds.get("mean")
        chosen = samples or next(iter(kinds.values()), [])
        for metric, unit, values in _metrics(chosen) if chosen else ():
            runs = [values] if is_one_run else [[value] for value in values]
            resolution = resolutions.get(chosen[0]["name"]) if unit == "ns" else None
            better: Better | None = "lower" if unit == "%" else None  # the spread of the times
            series = builder.add(
                name, runs, unit, metric=metric, scope=scope, better=better, resolution=resolution
            )
            # Beside a time that the benchmark took itself, as from a GPU, the CPU only waits.
            if not samples or (metric == "cpu_time" and "/manual_time" in name):
                series.report_only()


def _identity(row: Row, names: set[str]) -> tuple[str, str]:
    """The benchmark that a row belongs to, and the aggregate that it is, if any."""
    name, kind = row["name"], row.get("run_type")
    if aggregate := row.get("aggregate_name"):
        return row.get("run_name") or name.removesuffix(f"_{aggregate}"), aggregate
    # Old versions and the console mark an aggregate by its name alone.
    stem, _, suffix = name.rpartition("_")
    if stem and suffix in _AGGREGATES and kind != "iteration":
        is_marked = kind == "aggregate" or suffix in ("BigO", "RMS")
        if is_marked or f"{stem}_stddev" in names:
            return stem, suffix
    return name, ""


def _metrics(rows: list[Any]) -> list[tuple[str, str, list[float | None]]]:
    """Each metric's suffix, unit and samples."""
    is_share = rows[0].get("aggregate_unit") == "percentage"
    unit = "%" if is_share else "ns"
    real, cpu = [], []
    for row in rows:
        factor = 100 if is_share else _nanoseconds(row)
        real.append((time := row.get("real_time")) and time * factor)
        cpu.append((time := row.get("cpu_time")) and time * factor)
    found = (
        [("", unit, real), ("cpu_time", unit, cpu)] if "cpu_time" in rows[0] else [("", unit, real)]
    )
    for key, value in rows[0].items():
        if key not in _NOT_COUNTERS and type(value) in (int, float):
            found.append(
                (key or "counter", _UNITS.get(key, ""), [as_sample(r.get(key)) for r in rows])
            )
    return found


def _nanoseconds(row: Row) -> float:
    unit = quantity(row.get("time_unit", "ns"))
    if unit.dimension != "ns":
        raise Malformed(f"'{row['name'][:200]}' has a time_unit that is not one of time")
    return unit.factor

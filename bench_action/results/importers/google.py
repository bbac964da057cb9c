"""Google Benchmark: `--benchmark_format=json`, or `--benchmark_out=FILE`."""

from collections.abc import Iterator
from typing import Any

from pydantic import ConfigDict

from bench_action.results.importers.quantities import quantity
from bench_action.results.importers.shapes import Many, Sample, Shape, first, has
from bench_action.results.importers.sheet import Malformed, Sheet

NAME = "Google Benchmark"

_AGGREGATES = ("mean", "median", "stddev", "cv", "BigO", "RMS")
_RATES = {"bytes_per_second": "B/s", "items_per_second": "items/s"}
_COSTS = {"allocs_per_iter": "allocs/op", "max_bytes_used": "B"}
_BOOKKEEPING = (
    *("family_index", "per_family_instance_index", "repetitions", "repetition_index", "threads"),
    *("iterations", "complexity_n"),
)


class Row(Shape):
    model_config = ConfigDict(extra="allow")  # the counters

    name: str
    run_name: str | None = None
    run_type: str | None = None
    aggregate_name: str | None = None
    aggregate_unit: str = "time"
    real_time: Sample = None
    cpu_time: Sample = None
    time_unit: str = "ns"
    error_occurred: bool = False
    error_message: str = "it reported an error"
    skipped: bool = False
    skip_message: str = "it was skipped"


class _File(Shape):
    benchmarks: Many[Row]


def recognises(document: Any) -> bool:
    row = first(document, "benchmarks")
    marks = (has(row, "real_time"), has(row, "run_type"), has(document, "context", "benchmarks"))
    return any(marks) and not has(row, "runs")


def read(document: Any, sheet: Sheet) -> None:
    read_rows(_File.model_validate(document).benchmarks, sheet)


def read_rows(rows: list[Row], sheet: Sheet) -> None:
    """The rows of one process."""
    names = {row.name for row in rows}
    found: dict[str, dict[str, list[Row]]] = {}
    for row in rows:
        name, aggregate = _identity(row, names)
        if row.error_occurred:
            sheet.fail(name, row.error_message)
        elif row.skipped:
            sheet.skip(name, row.skip_message)
        elif aggregate not in ("BigO", "RMS"):
            found.setdefault(name, {}).setdefault(aggregate, []).append(row)
    for name, kinds in found.items():
        # With --benchmark_report_aggregates_only there are no repetitions, only a number.
        samples = kinds.get("") or kinds.get("median") or kinds.get("mean")
        shown = samples or next(iter(kinds.values()))
        metrics: dict[tuple[str, str], list[float | None]] = {}
        for row in shown:
            for metric, unit, value in _figures(row):
                metrics.setdefault((metric, unit), []).append(value)
        for (metric, unit), values in metrics.items():
            series = sheet.add(name, [values], unit, metric=metric)
            if not samples or quantity(unit).better is None:
                series.report_only()


def _identity(row: Row, names: set[str]) -> tuple[str, str]:
    """The benchmark that a row belongs to, and the aggregate that it is, if any."""
    if row.aggregate_name:
        stem = row.name.removesuffix(f"_{row.aggregate_name}")
        return row.run_name or stem, row.aggregate_name
    # Old versions and the console mark an aggregate by its name alone.
    stem, _, suffix = row.name.rpartition("_")
    if stem and suffix in _AGGREGATES and row.run_type != "iteration":
        is_marked = row.run_type == "aggregate" or suffix in ("BigO", "RMS")
        if is_marked or f"{stem}_stddev" in names:
            return stem, suffix
    return row.name, ""


def _figures(row: Row) -> Iterator[tuple[str, str, float | None]]:
    dimension, factor, _ = quantity(row.time_unit)
    if dimension != "ns":
        raise Malformed(f"'{row.name}' has the unknown time_unit '{row.time_unit}'")
    unit, factor = ("%", 100) if row.aggregate_unit == "percentage" else ("ns", factor)
    yield "", unit, None if row.real_time is None else row.real_time * factor
    if row.cpu_time is not None:
        yield "cpu_time", unit, row.cpu_time * factor
    for counter, value in (row.model_extra or {}).items():
        if type(value) in (int, float) and counter not in _BOOKKEEPING:
            yield counter, _RATES.get(counter) or _COSTS.get(counter, ""), float(str(value))

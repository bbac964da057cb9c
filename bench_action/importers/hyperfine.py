"""hyperfine 1 and 2: `--export-json FILE`. Each of its runs is a process."""

from typing import Any

from bench_action.importers import identity
from bench_action.importers.builder import Builder
from bench_action.importers.schema import Many, Sample, Schema, as_sample, first, has
from bench_action.results.quantities import quantity

NAME = "hyperfine"

_TIME = "time_wall_clock"
_METRICS = {
    _TIME: "",
    "time_user": "user",
    "time_system": "system",
    "time_cpu": "cpu",
    "memory_peak_resident": "memory",
    "peak_memory_usage": "memory",
}
_UNITS = {"second": "s", "byte": "B"}
_CPU_TIME_RESOLUTION = 10e6  # ns: how coarsely a system may count CPU time
_SHELL_RESOLUTION = 1e6  # ns: for times that subtracting the shell's start-up has left at 0

_Samples = dict[str, tuple[str, list[float | None]]]
"""Each metric's unit and values."""


class _Summary(Schema):
    unit: str | None = None
    median: Sample = None
    mean: Sample = None


class _Result(Schema):
    command: str
    name: str | None = None
    parameters: dict[str, Any] = {}
    # Version 2
    measurements: Many[dict[str, Any]] = []
    summary: dict[str, _Summary | None] = {}
    # Version 1
    times: Many[Sample] | None = None
    median: Sample = None
    mean: Sample = None
    user: Sample = None
    system: Sample = None
    memory_usage_byte: Many[Sample] | None = None
    exit_codes: Many[int | None] = []


class _File(Schema):
    primary_metric: str = _TIME
    results: Many[_Result]


def recognises(document: Any) -> bool:
    return has(first(document, "results"), "command")


def read(document: Any, builder: Builder) -> None:
    file = _File.model_validate(document)
    cases = [identity.Case(r.name or r.command, _parameters(r), r.command) for r in file.results]
    for result, scope in zip(file.results, identity.scopes(cases), strict=True):
        name = result.name or result.command
        codes = result.exit_codes or [run.get("exit_code", 0) for run in result.measurements]
        if failures := [code for code in codes if code not in (0, "0")]:
            ending = "was killed" if failures[0] is None else f"exited with status {failures[0]}"
            builder.fail(name, f"it {ending} in {len(failures)} of {len(codes)} runs", scope)
            continue
        samples = _of_version_2(result) or _of_version_1(result)
        if not samples:
            builder.unreadable(name, "it has neither `times` nor `measurements`", scope)
        for key, (unit, values) in samples.items():
            metric, resolution = _METRICS.get(key, key), None
            if unit == "s":  # converted here, which spares the builder a copy of every run
                unit, values = "ns", [value and value * 1e9 for value in values]
                resolution = (
                    _CPU_TIME_RESOLUTION if metric else _SHELL_RESOLUTION if 0 in values else None
                )
            runs = [[value] for value in values]
            series = builder.add(
                name, runs, unit, metric=metric, scope=scope, better="lower", resolution=resolution
            )
            # CPU times are coarse, and version 1's peak is over all commands so far.
            if key not in (_TIME, file.primary_metric) and not quantity(unit).is_count:
                series.report_only()


def _parameters(result: _Result) -> str:
    values = {k: v.get("value") if has(v) else v for k, v in result.parameters.items()}
    return ", ".join(f"{key}={value}" for key, value in values.items())


def _of_version_1(result: _Result) -> _Samples:
    found: _Samples = {
        _TIME: ("s", result.times or [result.mean if result.median is None else result.median]),
        "time_user": ("s", [result.user]),
        "time_system": ("s", [result.system]),
        "memory_peak_resident": ("B", result.memory_usage_byte or [None]),
    }
    return {key: metric for key, metric in found.items() if metric[1] != [None]}


def _of_version_2(result: _Result) -> _Samples:
    found: _Samples = {}
    for run in result.measurements:
        for key, figure in run.items():
            if has(figure, "value"):
                if key not in found:
                    found[key] = (_unit(key, figure.get("unit")), [])
                found[key][1].append(as_sample(figure["value"]))
    for key, summary in result.summary.items():
        if summary and key not in found:
            middle = summary.mean if summary.median is None else summary.median
            found[key] = (_unit(key, summary.unit), [middle])
    return found


def _unit(metric: str, given: object) -> str:
    """A hardware counter has none, and its name serves."""
    return _UNITS.get(given, given) if isinstance(given, str) and given else metric

"""nvbench: `--json FILE`, or `--jsonbin FILE` for raw samples."""

import array
import re
from pathlib import PurePosixPath
from typing import Any

from bench_action import limits
from bench_action.importers import identity
from bench_action.importers.builder import Builder, Malformed
from bench_action.importers.schema import Many, Schema, has

NAME = "nvbench"

_GPU_TIME, _CPU_ONLY_TIME = "nv/cold/time/gpu/mean", "nv/cpu_only/time/cpu/mean"
_METRICS = {
    "nv/batch/time/gpu/mean": ("batch", "s"),
    "nv/cold/time/cpu/mean": ("cpu_time", "s"),
    "nv/cold/bw/item_rate": ("items_per_second", "items/s"),
    "nv/cold/bw/global/bytes_per_second": ("bytes_per_second", "B/s"),
    "nv/cpu_only/bw/item_rate": ("items_per_second", "items/s"),
    "nv/cpu_only/bw/global/bytes_per_second": ("bytes_per_second", "B/s"),
}


class _Datum(Schema):
    name: str
    value: str | None = None


class _Summary(Schema):
    tag: str
    hint: str | None = None
    data: Many[_Datum] | None = None

    def get(self, name: str) -> str | None:
        return next((datum.value for datum in self.data or () if datum.name == name), None)


class _State(Schema):
    name: str
    device: int | None = None
    axis_values: Many[_Datum] | None = None
    summaries: Many[_Summary] | None = None
    is_skipped: bool = False
    skip_reason: str = "it was skipped"


class _Benchmark(Schema):
    name: str
    states: Many[_State] | None = None


class _Device(Schema):
    id: int
    name: str


class _File(Schema):
    devices: Many[_Device] | None
    benchmarks: Many[_Benchmark] | None


def recognises(document: Any) -> bool:
    return has(document, "devices", "benchmarks")


def read(document: Any, builder: Builder) -> None:
    file = _File.model_validate(document)
    # By name, since indices change from run to run.
    devices: dict[int | None, str] = {device.id: device.name for device in file.devices or ()}
    states = [(b.name, state) for b in file.benchmarks or () for state in b.states or ()]
    cases = [_case(name, state, devices.get(state.device, "")) for name, state in states]
    for (_, state), case, scope in zip(states, cases, identity.scopes(cases), strict=True):
        name = case.name
        builder.add_device(case.scope, is_gpu=True)
        if not state.is_skipped:
            _read_state(name, scope, state.summaries or [], builder)
        elif state.skip_reason.startswith("Unexpected error"):  # how it reports an exception
            builder.fail(name, state.skip_reason, scope)
        else:
            builder.skip(name, state.skip_reason, scope)


def _case(benchmark: str, state: _State, device: str) -> identity.Case:
    """A state's name rounds floats to five digits, and `axis_values` has them whole."""
    axes = re.sub(r"^Device=\d+ ?", "", state.name)
    values = " ".join(f"{axis.name}={axis.value}" for axis in state.axis_values or ())
    return identity.Case(f"{benchmark}/{axes}" if axes else benchmark, device, values)


def _read_state(name: str, scope: str, summaries: list[_Summary], builder: Builder) -> None:
    by_tag = {summary.tag: summary for summary in summaries}
    mean = by_tag.get(_GPU_TIME) or by_tag.get(_CPU_ONLY_TIME)
    raw = next((s for s in summaries if s.hint == "file/sample_times"), None)
    samples = (raw and _samples(raw, builder)) or ([_value(mean)] if mean else [])
    builder.add(name, [samples], "s", scope=scope)
    for tag, (metric, unit) in _METRICS.items():
        if tag in by_tag:
            series = builder.add(name, [[_value(by_tag[tag])]], unit, metric=metric, scope=scope)
            if metric == "cpu_time":  # mostly the launch's overhead
                series.report_only()


def _value(summary: _Summary) -> float:
    try:
        return float(summary.get("value") or "nan")
    except ValueError:
        raise Malformed(f"the value of {summary.tag} is not a number") from None


def _samples(summary: _Summary, builder: Builder) -> list[float]:
    """From `FILE-bin/N.bin`. Only that folder beside the file is read, whatever the file says."""
    parts = PurePosixPath((summary.get("filename") or "").replace("\\", "/")).parts[-2:]
    if builder.path is None or not re.fullmatch(r"[^/\0]+-bin/\d+\.bin", "/".join(parts)):
        return []
    try:
        with builder.path.parent.joinpath(*parts).open("rb") as file:
            data = file.read(4 * limits.SAMPLES + 4)
        return array.array("f", data).tolist()
    except (OSError, ValueError):
        builder.warnings.append(f"Raw samples in {parts[0]} cannot be read, so means were used.")
        return []

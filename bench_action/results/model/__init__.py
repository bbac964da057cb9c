"""Measurements as they are stored. docs/reference/formats.md describes each field."""

from bench_action.results.model.base import (
    FORMAT_VERSION,
    Frozen,
    Location,
    Many,
    Model,
    Percent,
    Sample,
    Severity,
    Status,
)
from bench_action.results.model.checks import RECORDED, CheckResult, RunStatus
from bench_action.results.model.device import Device, GpuHealth, Peak
from bench_action.results.model.evidence import Evidence, Pinned, Shard
from bench_action.results.model.measurement import Measurement, OverheadRecord
from bench_action.results.model.profile import CallProfile, Flame, Function, Gain, Line
from bench_action.results.model.reach import FileReach, Held, Reach
from bench_action.results.model.results import HistoryEntry, Results
from bench_action.results.model.rule import DEFAULT_THRESHOLD, Rule, Verify
from bench_action.results.model.series import Overhead, Series
from bench_action.results.model.spec import Placeholder, Spec
from bench_action.results.model.trace import Counts, Launch, Outline, Trace
from bench_action.results.model.workload import Label, Method, Setup, Tolerance, Workload

__all__ = [
    "DEFAULT_THRESHOLD",
    "FORMAT_VERSION",
    "RECORDED",
    "CallProfile",
    "CheckResult",
    "Counts",
    "Device",
    "Evidence",
    "FileReach",
    "Flame",
    "Frozen",
    "Function",
    "Gain",
    "GpuHealth",
    "Held",
    "HistoryEntry",
    "Label",
    "Launch",
    "Line",
    "Location",
    "Many",
    "Measurement",
    "Method",
    "Model",
    "Outline",
    "Overhead",
    "OverheadRecord",
    "Peak",
    "Percent",
    "Pinned",
    "Placeholder",
    "Reach",
    "Results",
    "Rule",
    "RunStatus",
    "Sample",
    "Series",
    "Setup",
    "Severity",
    "Shard",
    "Spec",
    "Status",
    "Tolerance",
    "Trace",
    "Verify",
    "Workload",
]

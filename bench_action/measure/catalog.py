"""Asks a worker which benchmarks a side's suites define."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bench_action import limits
from bench_action.errors import UserError
from bench_action.measure.project import Suite
from bench_action.measure.selection import Setting
from bench_action.measure.side import Side, record_fault
from bench_action.measure.worker import Fault
from bench_action.paths import shown
from bench_action.results.model import DEFAULT_THRESHOLD, Location, Measurement


@dataclass
class Entry:
    """A benchmark's record, and what a worker needs to run it."""

    record: Measurement
    file: Path
    suite: Path
    timeout: float
    samples: int | None = None
    params: Sequence[str] = ()
    overrides: dict[str, str] = field(default_factory=dict)
    known_good: str | None = None
    """The digest of an output that passed its check."""

    def apply(self, setting: Setting) -> bool:
        name = setting.target(self.record.id, self.params)
        if name is not None and name in self.params:
            self.overrides[name] = setting.value
        elif name is not None:
            if not (
                setting.value.isdecimal() and 0 < int(setting.value) <= limits.SAMPLES_PER_PROCESS
            ):
                raise UserError(
                    f"{setting.origin}: give 1 to {limits.SAMPLES_PER_PROCESS:,} samples."
                )
            self.samples = int(setting.value)
        return name is not None


def discover(side: Side) -> dict[str, Entry]:
    """A file that cannot be imported becomes one broken entry, named after the file."""
    entries: dict[str, Entry] = {}
    files = {file: suite for suite in side.project.suites for file in suite.files()}
    for file, suite in files.items():
        name = shown(file, side.project.root)
        try:
            if side.setup_fault:
                raise side.setup_fault
            found = side.worker().call("discover", file=str(file), suite=str(suite.path))
        except Fault as fault:
            record = Measurement(id=name, source=Location(file=name))
            record_fault(record, fault)
            entries[name] = Entry(record, file, suite.path, side.project.config.timeout)
            continue
        for definition in found:
            entry = _entry(side, file, suite, definition)
            if twin := entries.get(entry.record.id):
                other = shown(twin.file, side.project.root)
                message = f"{name} and {other} both define '{twin.record.id}'. Rename one."
                if side.isolation.is_working_tree:
                    raise UserError(message)
                record_fault(entry.record, Fault("error", message))
            entries[entry.record.id] = entry
        if len(entries) > limits.BENCHMARKS:
            raise UserError(
                f"{name}: takes the suite over {limits.BENCHMARKS:,} benchmarks. Split it."
            )
    return entries


def _entry(side: Side, file: Path, suite: Suite, definition: dict[str, Any]) -> Entry:
    config = side.project.config
    overrides = config.overrides_for(definition["id"])
    thresholds = (overrides.threshold, definition["threshold"], config.threshold, DEFAULT_THRESHOLD)
    record = Measurement(
        id=definition["id"],
        group=definition["group"],
        tags=definition["tags"],
        opt_in=suite.default_tag is not None and suite.default_tag not in definition["tags"],
        severity=overrides.severity or definition["severity"],
        threshold=next(value for value in thresholds if value is not None),
        source=Location(file=shown(file, side.project.root), line=definition["line"]),
        device=definition["device"],
    )
    samples = overrides.samples or definition["samples"]
    timeout = overrides.timeout or config.timeout
    return Entry(record, file, suite.path, timeout, samples, list(definition["params"]))

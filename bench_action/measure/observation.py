"""What was seen of one benchmark on one side. There is no policy in it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from bench_action.results.model import (
    CheckResult,
    Device,
    Finding,
    Measurement,
    Outline,
    Overhead,
    Rule,
    Series,
    Setup,
    Spec,
    Trace,
)
from bench_action.results.overheads import Name

TIME = ""
"""The metric that the benchmark's own id stands for. The others are reported as `ID:name`."""


@dataclass(frozen=True)
class Observation:
    spec: Spec
    metrics: Mapping[str, Series] = field(default_factory=lambda: {TIME: Series()})
    result: Finding = field(default_factory=Finding)
    checks: Sequence[CheckResult] = ()
    setup: Setup = field(default_factory=Setup)
    trace: Trace = field(default_factory=Trace)
    programs: Mapping[str, dict[str, Outline]] = field(default_factory=dict)
    overheads: Mapping[Name, Overhead] = field(default_factory=dict)
    ran_on: Device | None = None
    cost: float | None = None
    warnings: Sequence[str] = ()

    @cached_property
    def records(self) -> list[Measurement]:
        """One for each metric, the benchmark's own first. A wrong result has no samples."""
        parts = (self.spec, self.result, self.setup, self.trace)
        shared = {name: value for part in parts for name, value in vars(part).items()}
        shared |= {
            "checks": list(self.checks),
            "cost": self.cost,
            "overheads": dict(self.overheads),
        }
        records = []
        for name, series in self.metrics.items():
            record = Measurement.model_construct(**shared, **vars(series))
            if name != TIME:
                rule = Rule(threshold=record.declared.threshold, severity="warning")
                was = record.was and f"{record.was}:{name}"
                record = record.but(id=f"{record.id}:{name}", was=was, declared=rule)
            records.append(record if record.is_sound else record.but(runs=[]))
        return records

    def warned(self, warnings: Sequence[str]) -> "Observation":
        more = [warning for warning in dict.fromkeys(warnings) if warning not in self.warnings]
        return replace(self, warnings=[*self.warnings, *more]) if more else self

    @property
    def record(self) -> Measurement:
        return self.records[0]

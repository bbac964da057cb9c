"""One command on one side: its runs, and the records that they add to."""

import contextlib
from collections.abc import Collection, Sequence

from bench_action import files
from bench_action.config import Command
from bench_action.errors import UserError
from bench_action.measure.commands.invocation import Invocation, invoke
from bench_action.measure.side import Side, record_fault
from bench_action.measure.worker import Fault
from bench_action.results.model import DEFAULT_THRESHOLD, Location, Measurement, Workload
from bench_action.results.quantities import unit_factor

_MILDEST_FIRST = ("info", "warning", "critical")


class Job:
    def __init__(self, side: Side, command: Command) -> None:
        self.side = side
        self.command = command
        self.offer = _offer(side, command)
        self.records: dict[str, Measurement] = {}
        """By the id that this side's output gives each."""
        self.is_timed = command.timed
        self.fault: Fault | None = None
        self.runs: list[Invocation] = []
        """Those of the round in hand."""

    @property
    def reported(self) -> list[Measurement]:
        """What the round's first run reported."""
        return (self.runs and self.runs[0].reported) or []

    @property
    def longest_ns(self) -> int:
        return max((run.elapsed_ns for run in self.runs), default=1)

    def run(self, cpus: Sequence[int]) -> None:
        config, isolation = self.side.project.config, self.side.isolation
        own = config.overrides_for(self.offer.id).timeout or self.command.timeout
        try:
            if self.fault is None:
                timeout, read = own or config.timeout, not self.is_timed
                self.runs.append(invoke(self.command, isolation, timeout, read, cpus))
        except Fault as fault:
            self.fault = fault

    def open_records(self) -> None:
        """From the first run, learn whether it is read or timed, and which benchmarks it has."""
        self.is_timed = not self.reported
        self.records = {id: self.record(id, r) for id, r in self._readings(self.runs[0]).items()}
        # A harness runs for as long as it is told to, so its own duration shows no slowdown.
        if self.is_timed and not self.command.timed and "bench" in self.command.run.lower():
            self.side.results.warnings.append(
                f"{self.offer.id} printed no results in a known format, so the whole command was "
                "timed. If it writes them to a file, name that as `output`; else set timed = true."
            )

    def record(self, id: str, like: Measurement) -> Measurement:
        """An empty record of one of its benchmarks, under this side's config."""
        kept = {name: getattr(like, name) for name in ("unit", "better", "clock", "workload")}
        record = self.offer.model_copy(update={"id": id, "runs": [], **kept})
        overrides = self.side.project.config.overrides_for(id)
        mildest = min(record.severity, like.severity, key=_MILDEST_FIRST.index)
        record.severity = overrides.severity or mildest
        record.threshold = record.threshold if overrides.threshold is None else overrides.threshold
        return record

    def end_round(self, ids: Collection[str], cost: float) -> None:
        readings = [self._readings(run) for run in self.runs]
        self.runs = []
        for name, record in self.records.items():
            if self.fault:
                record_fault(record, self.fault)
            elif readings and record.id in ids and not record.message:
                _add_round(record, [found.get(name) for found in readings])
                record.cost = cost

    def _readings(self, run: Invocation) -> dict[str, Measurement]:
        id = self.offer.id
        if not self.is_timed:
            return {f"{id}/{reading.id}": reading for reading in run.reported or ()}
        # Another command line is other work, as another size is for a kernel.
        work = Workload(params={"its command": f"`{self.command.run}`"})
        return {
            id: Measurement(id=id, runs=[[run.elapsed_ns]], clock="wall", workload=work),
            f"{id}:memory": Measurement(
                id=id, runs=[[run.peak_bytes]], unit="B", severity="warning", workload=work
            ),
        }


def _add_round(record: Measurement, readings: Sequence[Measurement | None]) -> None:
    """A round is the unit of evidence, so all that its processes gave is one run."""
    samples: list[float] = []
    for reading in readings:
        factor = unit_factor(reading.unit, record.unit) if reading else None
        if reading is None or factor is None:
            record_fault(record, Fault("error", "its command reported it once, and then did not"))
            return
        if not reading.runs:
            record_fault(record, Fault(reading.status, reading.message or "it has no samples"))
            return
        samples += (sample * factor for run in reading.runs for sample in run)
    record.runs.append(samples)


def _offer(side: Side, command: Command) -> Measurement:
    project = side.project
    config, overrides = project.config, project.config.overrides_for(command.id)
    thresholds = (overrides.threshold, command.threshold, config.threshold, DEFAULT_THRESHOLD)
    return Measurement(
        id=command.id,
        command=command.id,
        check_waived=True,
        group=command.group,
        tags=command.tags,
        opt_in=config.default_tag is not None and config.default_tag not in command.tags,
        severity=overrides.severity or command.severity,
        threshold=next(value for value in thresholds if value is not None),
        source=Location(file=project.config_name, line=_line_of(side, command)),
    )


def _line_of(side: Side, command: Command) -> int:
    with contextlib.suppress(UserError, IndexError):
        lines = files.read_text(side.project.root / side.project.config_name).split("\n")
        tables = [n for n, line in enumerate(lines, 1) if line.lstrip().startswith("[[command]]")]
        return tables[side.project.config.command.index(command)]
    return 1

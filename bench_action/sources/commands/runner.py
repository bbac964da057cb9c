"""One command on one side: its runs, and what they read as."""

import contextlib
import itertools

from bench_action import files
from bench_action.config import Command
from bench_action.errors import UserError
from bench_action.measure import retries
from bench_action.measure.observation import TIME, Observation
from bench_action.measure.side import Side
from bench_action.processes.worker import Fault
from bench_action.results.model import (
    Location,
    Measurement,
    Placeholder,
    Series,
    Setup,
    Spec,
    Workload,
)
from bench_action.sources.commands.invocation import Invocation, Terms, invoke

_OF_ONE_RUN = {"runs", "bounds", "batch"}


class Runner:
    def __init__(self, side: Side, command: Command, offer: Observation | None = None) -> None:
        """`offer` is what the run has made of an earlier runner's."""
        self.side = side
        self.command = command
        tag = side.project.config.default_tag
        spec = Placeholder(
            id=command.id,
            command=command.id,
            group=command.group,
            tags=command.tags,
            opt_in=tag is not None and tag not in command.tags,
            source=Location(file=side.project.config_name, line=_line_of(side, command)),
        )
        self.offer = offer or Observation(spec, setup=Setup(check_waived=True))
        self.is_timed = command.timed
        self._has_reported = False
        self._warnings: list[str] = []
        """The importer's, about the first run."""
        self.fault = side.setup_fault
        self._retries = retries.Retries()
        self.has_run = False
        self.recoveries: list[str] = []
        """A warning for each fault that another try got past."""
        self.runs: list[Invocation] = []
        """Those of the round in hand."""

    @property
    def longest_ns(self) -> int:
        return max((run.elapsed_ns for run in self.runs), default=1)

    def run(self, terms: Terms) -> None:
        notes = []
        for tries in itertools.count(1):
            if self.fault:
                return
            try:
                self._run_once(terms)
                break
            except Fault as fault:
                notes.append(retries.recovered(self.command.id, self.side.name, fault))
                if not self._retries.allow(self.side.name, fault, tries, self.has_run):
                    self.fault = fault.finding
        self.has_run = True
        self.recoveries += notes

    def _run_once(self, terms: Terms) -> None:
        config, isolation = self.side.project.config, self.side.isolation
        own = config.overrides_for(self.command.id).timeout or self.command.timeout
        timeout, read = own or config.timeout, not self.is_timed
        self.runs.append(invoke(self.command, isolation, timeout, read, terms))
        if not self._has_reported:
            self._warnings = [f"{self.command.id}: {w}" for w in self.runs[0].warnings]
        self.is_timed = self.is_timed or not (self._has_reported or self.runs[0].reported)
        self._has_reported = not self.is_timed

    def reported(self, run: Invocation) -> list[Measurement]:
        own = self.command.id
        return [r.but(id=f"{own}/{r.id}", command=own) for r in run.reported or ()]

    def blank(self, like: Measurement) -> Observation:
        """One of the benchmarks that it reports, with no samples."""
        own = {"id": like.id, "was": like.was, "declared": like.declared}
        spec = Spec(**vars(self.offer.spec) | own)
        nature = {name: getattr(like, name) for name in Series.model_fields.keys() - _OF_ONE_RUN}
        setup = Setup(check_waived=True, clock=like.clock, workload=like.workload)
        return Observation(spec, {TIME: Series(**nature)}, setup=setup, warnings=self._warnings)

    def blank_whole(self) -> Observation:
        """The command as one benchmark. Another command line is other work, as another size is."""
        id, text = self.command.id, self.command.run
        work = Workload(params={"its command": f"`{text}`"})
        warning = (
            f"{id} printed no results in a known format, so the whole command was timed. A script "
            "that runs for a fixed time shows no slowdown that way. If it writes results to a "
            "file, name that as `output`; if its duration is what counts, set timed = true."
        )
        return Observation(
            Spec(**vars(self.offer.spec)),
            {TIME: Series(), "memory": Series(unit="B")},
            setup=Setup(check_waived=True, clock="wall", workload=work),
            warnings=[] if self.command.timed else [warning],
        )


def _line_of(side: Side, command: Command) -> int:
    with contextlib.suppress(UserError, IndexError):
        lines = files.read_text(side.project.root / side.project.config_name).split("\n")
        tables = [n for n, line in enumerate(lines, 1) if line.lstrip().startswith("[[command]]")]
        return tables[side.project.config.command.index(command)]
    return 1

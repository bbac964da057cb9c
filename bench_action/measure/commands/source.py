"""Builds the sides' commands and takes turns between them."""

import random
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from bench_action.measure import shell
from bench_action.measure.commands.job import Job
from bench_action.measure.side import Side, Wanted
from bench_action.measure.turns import Pace, turns
from bench_action.measure.worker import Fault
from bench_action.results.model import Measurement
from bench_action.results.quantities import unit_factor
from bench_action.worker.machine import allowed_cpus

_ROUND_NS = 500_000_000  # of runs a side, where the count is left to us
_MOST_RUNS = 10
_WARM_UP_NS = 5_000_000_000  # a longer first run is too dear to discard, and hardly colder


class Commands:
    """Implements `side.Source`."""

    def __init__(self, samples: int | None) -> None:
        self.stored: Sequence[Measurement] = ()
        """A baseline's records, which stand in for a base that is not being run."""
        self.on_benchmark: Callable[[str], None] = lambda id: None
        self._samples = samples
        self._jobs: dict[str, list[Job]] = {}
        """By command; the head's comes first."""
        self._counts: dict[str, int] = {}
        self._rng = random.Random()

    def discover(self, side: Side) -> list[Measurement]:
        jobs = [Job(side, command) for command in side.project.config.command]
        for job in jobs:
            self._jobs.setdefault(job.offer.id, []).append(job)
        return [job.offer for job in jobs]

    def build(self, announce: Callable[[str], None]) -> float:
        """Build what the sides' results hold, each build once. Returns the seconds that it took."""
        started = time.monotonic()
        built: dict[tuple[Path, str], Fault | None] = {}
        for id, jobs in list(self._jobs.items()):
            jobs[:] = [job for job in jobs if job.offer in job.side.results.benchmarks]
            if not jobs:
                del self._jobs[id]
            for job in reversed(jobs):
                side, text = job.side, job.command.build
                job.fault = side.setup_fault
                if job.fault or not text:
                    continue
                if (side.project.folder, text) not in built:
                    announce(f"Building {id} on the {side.name}")
                    failure = shell.build(text, side.project.folder, side.isolation.variables())
                    fault = failure and Fault("error", f"its build {failure[0]}", failure[1])
                    built[side.project.folder, text] = fault
                job.fault = built[side.project.folder, text]
        return time.monotonic() - started

    def survey(self, wanted: Wanted) -> None:
        for id, jobs in self._jobs.items():
            started, cpus = time.monotonic(), self._cpus(jobs)
            for job in self._rng.sample(jobs, len(jobs)):
                job.run(cpus)
            self._unfold(id, jobs)
            self._counts[id] = self._count(jobs)
            if all(job.is_timed and job.longest_ns < _WARM_UP_NS for job in jobs if job.runs):
                started = time.monotonic()
                for job in jobs:
                    job.runs.clear()
            self._round(id, {r.id for job in jobs for r in job.records.values()}, started, cpus)
            self.on_benchmark(id)

    def measure(self, ids: set[str]) -> None:
        for id, jobs in self._jobs.items():
            own = ids.intersection(record.id for record in jobs[0].records.values())
            if own:
                self._round(id, own, time.monotonic(), self._cpus(jobs))
            for benchmark in own:
                self.on_benchmark(benchmark)

    def _unfold(self, id: str, jobs: Sequence[Job]) -> None:
        """Replace each side's offer with the benchmarks that its first run showed."""
        head, base = jobs[0], jobs[-1]
        stored = [record for record in self.stored if record.command == id]
        should_report = base.reported or any(r.id.startswith(f"{id}/") for r in stored)
        if should_report and not (head.fault or head.reported or head.command.timed):
            cause = f"`{head.command.run}` printed no results, and on the base it does"
            head.fault = Fault("error", f"{cause}. To time it as a whole, set timed = true")
        for job in (job for job in jobs if not job.fault):
            job.open_records()
        _agree_on_ids(head, base)
        _agree_on_units(head, [*base.records.values(), *stored])
        # A side that failed has the other's benchmarks, broken: they are neither new nor deleted.
        known = [record for job in jobs for record in job.records.values()] or stored
        for job in jobs:
            if job.fault:
                job.records = {r.id: job.record(r.id, r) for r in known} or {id: job.offer}
            benchmarks = job.side.results.benchmarks
            at = benchmarks.index(job.offer)
            benchmarks[at : at + 1] = job.records.values()

    def _count(self, jobs: Sequence[Job]) -> int:
        """Runs in a round: the base's setting, since too few would blunt the test."""
        base, longest = jobs[-1], max(job.longest_ns for job in jobs)
        chosen = self._samples or base.side.project.config.overrides_for(base.offer.id).samples
        return chosen or max(1, min(_MOST_RUNS, round(_ROUND_NS / longest)))

    def _cpus(self, jobs: Sequence[Job]) -> list[int]:
        """One round's cores. The base says how many, or a change could hide a loss of threads."""
        allowed = allowed_cpus()
        return self._rng.sample(allowed, len(allowed))[: jobs[-1].command.cpus]

    def _round(self, id: str, ids: set[str], started: float, cpus: list[int]) -> None:
        jobs = self._jobs[id]
        count = self._counts[id] - max(len(job.runs) for job in jobs)
        for job, _ in turns(jobs, Pace(1, count, lead_in=False), self._rng):
            if not jobs[0].fault:
                job.run(cpus)
        cost = round(time.monotonic() - started, 4)
        for job in jobs:
            job.end_round(ids, cost)


def _agree_on_ids(head: Job, base: Job) -> None:
    """A Go package joins an id only while another package has a benchmark of the same name."""

    def ids(job: Job) -> dict[tuple[str, str | None], str]:
        return {r.name_and_scope: f"{job.offer.id}/{r.id}" for r in job.reported}

    on_head = ids(head)
    for key, id in ids(base).items():
        base.records[id].id = on_head.get(key, id)


def _agree_on_units(head: Job, base: Sequence[Measurement]) -> None:
    """Tools choose a unit by the size of the number: 990 MB/s may become 1.01 GB/s."""
    units = {record.id: record.unit for record in base}
    for record in head.records.values():
        if record.id in units and unit_factor(record.unit, units[record.id]):
            record.unit = units[record.id]

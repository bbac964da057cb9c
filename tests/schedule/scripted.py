"""Answers the planner's jobs from a script, with no process and no clock."""

import random
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from bench_action.checks.findings import Checked
from bench_action.config import Config
from bench_action.policy import Policy
from bench_action.results.model import Location, Measurement, RunStatus, Spec
from bench_action.schedule import facts, jobs
from bench_action.schedule.goal import Goal
from bench_action.schedule.plan import plan
from bench_action.schedule.request import Request
from bench_action.schedule.view import View
from bench_action.sources.model import Description, Offer, Outcome, Reading
from bench_action.variants.project import Project
from bench_action.variants.sides import Side
from bench_action.variants.variant import Variant
from bench_action.verdict.judge import judge
from tests.support import CPU

PASSED = RunStatus(status="passed")
SOURCE = Location(file="bench_a.py")


def side(*names):
    project = Project(Path("/"), Path("/"), Config(), "bench.toml", [])
    return Side([Variant(name, project, None) for name in names])


@dataclass
class Script:
    """`time(variant, id, run, was_shared)` gives a round's level, or a Fault."""

    ids: list
    time: object = lambda *_: 100
    sides: dict = field(
        default_factory=lambda: {"main": {"head": side("head"), "base": side("base")}}
    )
    policy: Policy = field(default_factory=Policy)
    noise: float = 0.002
    cost: float = 0.01
    device: object = CPU
    seed: int = 0
    has_host_time: bool = False

    def play(self, **request):
        pin = "v1" if "drift" in self.sides else None
        self.goal = Goal(Request(against="main", **request), self.policy, self.sides, pin_name=pin)
        self.log, self.jobs, self._rng = facts.Log(), [], random.Random(self.seed)
        while planned := plan(View(self.log, self.goal)):
            assert plan(View(self.log, self.goal)) == planned and len(self.jobs) < 1000
            self.jobs += planned
            for fact in (fact for job in planned for fact in self._answer(job)):
                self.log.add(fact)
        self.evidence = View(self.log, self.goal).evidence()
        self.report = judge(self.evidence, self.policy)
        self.rows = {row.id: row for row in self.report.benchmarks}
        return self

    @property
    def runs(self):
        return [run for job in self.jobs if isinstance(job, jobs.Round) for run in job.runs]

    def processes(self, id):
        return Counter(run.task.processes for run in self.runs if run.origin == id)

    def _answer(self, job):
        match job:
            case jobs.Discover():
                offers = [
                    Offer(Spec(id=id, source=SOURCE), job.variant, "entry") for id in self.ids
                ]
                yield facts.Found(job, offers)
            case jobs.Identify():
                yield facts.Identified(self.device)
            case jobs.Round():
                for place, run in enumerate(job.runs):
                    is_forked = self.has_host_time and not run.is_first
                    was_shared = (place > 0 or is_forked) and run.task.processes == "shared"
                    yield facts.Measured(run, self._outcome(run, was_shared), self.cost)
                yield facts.RoundEnded()
            case jobs.CheckResults():
                yield Checked()
            case jobs.Explain():
                yield facts.Explained()

    def _outcome(self, run, was_shared):
        readings, faults, descriptions = {}, {}, {}
        for role, offer in run.task.offers.items():
            level = self.time(offer.variant.name, run.origin, run, was_shared)
            if isinstance(level, Exception):
                faults[role], reading = level, Reading(level.finding)
            else:
                level *= self._rng.lognormvariate(0, self.noise)
                samples = [level * self._rng.lognormvariate(0, self.noise) for _ in range(3)]
                reading = Reading(PASSED, samples)
            readings[role] = {run.origin: reading}
            if run.is_first:
                record = Measurement.of(offer.spec, reading.result)
                descriptions[role] = Description([record], self.device)
        return Outcome(
            readings, faults, descriptions, "state", self.cost, was_shared, True, self.has_host_time
        )

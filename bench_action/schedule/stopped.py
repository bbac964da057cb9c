"""The evidence of a run that was stopped before its end."""

import contextlib

from bench_action.checks.findings import Checked
from bench_action.errors import UserError
from bench_action.results.model import Evidence, Results
from bench_action.schedule import placement, rounds
from bench_action.schedule.facts import Log
from bench_action.schedule.goal import Goal
from bench_action.schedule.view import View


def evidence(log: Log, goal: Goal | None) -> Evidence:
    """What has had no round is named as unfinished, and has no record on either side."""
    with contextlib.suppress(UserError):  # as where no benchmark has been found yet
        if goal:
            return _so_far(View(log, goal))
    return Evidence(head=Results(), unfinished=[])


def _so_far(view: View) -> Evidence:
    found, benchmarks = view.evidence(), view.benchmarks("main")
    unrun = {o for o, b in benchmarks.items() if placement.runnable(b.placed) and not b.final_runs}
    if not view.log.has_runs("main"):  # the head's files may not all have been read
        return Evidence(head=Results(), unfinished=sorted(unrun))
    left = {r.id for r in found.head.benchmarks if r.is_sound}  # until they have been checked
    if view.log.last(Checked):
        planned = rounds.rest_of_stage(view.log) or rounds.next_stage(view)
        left = {id for job in planned for run in job.runs if run.stage for id in run.stage.ids}

    def without_unrun(side: Results) -> Results:
        return side.but(benchmarks=[r for r in side.benchmarks if r.origin not in unrun])

    return found.but(
        head=without_unrun(found.head).but(deselected=[*found.head.deselected, *sorted(unrun)]),
        base=found.base and without_unrun(found.base),
        unfinished=sorted(left | unrun),
    )

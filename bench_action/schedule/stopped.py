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
    found, histories = view.evidence(), view.histories("main")
    heads = [history for history in histories.values() if "head" in history.placed]
    unrun = {h.origin for h in heads if placement.runnable(h.placed) and not h.standing}
    left = {r.id for r in found.head.benchmarks if r.is_sound}  # until they have been checked
    if view.log.last(Checked):
        planned = rounds.rest_of_stage(view.log) or rounds.next_stage(view)
        left = {id for job in planned for run in job.runs if run.stage for id in run.stage.ids}

    def without_unrun(side: Results) -> Results:
        ran = (r for r in side.benchmarks if r.origin not in unrun and r.origin in histories)
        return side.but(benchmarks=[r for r in ran if "head" in histories[r.origin].placed])

    return found.but(
        head=without_unrun(found.head).but(deselected=[*found.head.deselected, *sorted(unrun)]),
        base=found.base and without_unrun(found.base),
        unfinished=sorted(left | unrun),
    )

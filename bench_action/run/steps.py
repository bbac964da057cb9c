"""The loop: plan, run the jobs, add their facts to the log, until nothing is left to plan."""

import contextlib
from collections.abc import Callable, Sequence

from bench_action.processes.pool import Pool
from bench_action.results.model import Results
from bench_action.run.executor import Executor
from bench_action.run.observer import Observer
from bench_action.schedule import extras
from bench_action.schedule.facts import Found, Identified, Log, Recorded
from bench_action.schedule.goal import Goal
from bench_action.schedule.jobs import Explain, Job, Round
from bench_action.schedule.plan import plan, plan_listing
from bench_action.schedule.view import View
from bench_action.variants.workspace import Workspace
from bench_action.verdict import gate, rows


def follow(
    log: Log,
    goal: Goal,
    workspace: Workspace,
    pool: Pool,
    observer: Observer,
    planner: Callable[[View], Sequence[Job]] = plan,
) -> View:
    """The workers end before the device's lock is given up."""
    with contextlib.ExitStack() as stack, contextlib.closing(pool):
        executor, announced = Executor(goal, workspace, pool, observer, stack), set[str]()
        while jobs := planner(view := View(log, goal)):
            _announce_finished(jobs, view, observer, announced)
            for fact in executor.run(jobs):
                log.add(fact)
    return view


def for_listing(goal: Goal, workspace: Workspace, pool: Pool, observer: Observer) -> Results:
    log = Log()
    try:
        view = follow(log, goal, workspace, pool, observer, plan_listing)
    except KeyboardInterrupt:  # the scripts that have run may have taken minutes
        if any(found.reach for found in log.all(Found)):
            follow(log, goal, workspace, pool, Observer(), extras.recording)
        raise
    return Results(
        commit=goal.head.commit,
        device=identified.device if (identified := log.last(Identified)) else None,
        benchmarks=[r for found in view.benchmarks("main").values() for r in found.records("head")],
        reach=[record for fact in log.all(Recorded) for record in fact.reach],
    )


def _announce_finished(
    jobs: Sequence[Job], view: View, observer: Observer, announced: set[str]
) -> None:
    """As a stage begins or the last has ended, the benchmarks that need no more rounds."""
    job = jobs[0]
    if isinstance(job, Round) and job.title and not job.is_first:
        stages = (run.stage for run in job.runs if run.comparison == "main")
        going_on = {id for stage in stages if stage for id in stage.ids}
    elif isinstance(job, Explain):
        going_on = set()
    else:
        return
    comparison = view.comparison("main")
    run = (id for id, record in comparison.head.items() if not record.is_skipped)
    for id in (id for id in run if id not in going_on and id not in announced):
        announced.add(id)
        observer.finished(gate.ruled(rows.row(comparison, comparison.pairs[id]), comparison.policy))

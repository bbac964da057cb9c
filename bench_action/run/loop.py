"""A run from its request to its evidence."""

import contextlib
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from bench_action.policy import Policy
from bench_action.processes.pool import Pool
from bench_action.results import baseline
from bench_action.results.model import Evidence, Results
from bench_action.run import changed_lines, first_workers
from bench_action.run import goal as goals
from bench_action.run.observer import Observer
from bench_action.schedule.goal import Goal
from bench_action.schedule.request import Request
from bench_action.variants.project import Address
from bench_action.variants.workspace import Workspace


def gather(
    request: Request,
    observer: Observer | None = None,
    workspace: Workspace | None = None,
    on_stop: Callable[[Evidence, Policy], None] | None = None,
    make_pool: Callable[[str], Pool] | None = None,
) -> tuple[Evidence, Policy]:
    """Runs that are given one `workspace` build each commit once.

    A run that is interrupted calls `on_stop` with what it has found, before it cleans up.
    `make_pool` is given the device's selector.
    """
    observer, started = observer or Observer(), time.monotonic()
    stored, goal, log = baseline.read_all(request.baselines or ()), None, None
    observer.stage("Finding benchmarks")

    def timed(evidence: Evidence) -> Evidence:
        return evidence.but(seconds=round(time.monotonic() - started, 2))

    with contextlib.ExitStack() as stack:
        try:
            workspace = workspace or stack.enter_context(open_workspace(request, observer))
            goal = goals.of(request, workspace, stored)
            with _started(goal, workspace, make_pool) as pool:
                from bench_action.run import steps  # loads while the workers start
                from bench_action.schedule.facts import Log

                view = steps.follow(log := Log(), goal, workspace, pool, observer)
            evidence = _with_changed_lines(view.evidence(), goal)
        except KeyboardInterrupt:
            if on_stop:
                from bench_action.schedule import facts, stopped

                found = stopped.evidence(log or facts.Log(), goal)
                on_stop(timed(found), goal.policy if goal else request.flags)
            raise
    return timed(evidence), goal.policy


def listing(request: Request, observer: Observer | None = None) -> Results:
    """What a run would measure, each with its rule, and the reach that this has shown."""
    with open_workspace(request, Observer()) as workspace:
        goal = goals.of(request, workspace)
        with _started(goal, workspace) as pool:
            from bench_action.run import steps

            listed = steps.for_listing(goal, workspace, pool, observer or Observer())
    return goal.policy.head.written_into(listed)


def open_workspace(
    request: Request, observer: Observer
) -> contextlib.AbstractContextManager[Workspace]:
    return Workspace.opened(Address.of(request.cwd, request.suites, request.config), observer)


@contextlib.contextmanager
def _started(
    goal: Goal, workspace: Workspace, make_pool: Callable[[str], Pool] | None = None
) -> Iterator[Pool]:
    """Leaves no process behind."""
    scratch = tempfile.TemporaryDirectory(dir=workspace.scratch, ignore_cleanup_errors=True)
    device = goal.request.device or goal.policy.device or "auto"
    pool = make_pool(device) if make_pool else Pool(Path(scratch.name), device)
    with scratch, contextlib.closing(pool):
        first_workers.start(pool, goal, workspace)
        yield pool


def _with_changed_lines(evidence: Evidence, goal: Goal) -> Evidence:
    """While the checkouts still exist."""
    if goal.base is None:
        return evidence
    roots = goal.base.project.root, goal.head.project.root
    found = changed_lines.find(evidence.head.benchmarks, goal.head.own[0].diff, *roots)
    return evidence.but(changed_lines=found)

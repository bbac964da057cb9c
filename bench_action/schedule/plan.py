"""The planner: from the facts so far to the next jobs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from bench_action.checks.findings import Checked
from bench_action.schedule import extras, lineup, missing_files, placement, rounds
from bench_action.schedule.facts import Explained, Found, Identified
from bench_action.schedule.goal import ComparisonName
from bench_action.schedule.jobs import Discover, Identify, Job
from bench_action.schedule.retries import may_be_from_neighbours
from bench_action.schedule.view import COMPARISONS, View
from bench_action.sources.functions.discovery import refuse_idle_settings


def plan(view: View) -> Sequence[Job]:
    """Nothing once the run is over. Raises UserError where it cannot give a verdict."""
    if view.log.last(Explained):
        return []
    return rounds.rest_of_stage(view.log) or next(filter(None, _steps(view)))


def plan_listing(view: View) -> Sequence[Job]:
    """Only as far as is needed to say what a run would measure."""
    if not (jobs := _discoveries(view, "main")):
        lineup.refuse_unknown(view.goal, view.offers("main", "head"))
    return [replace(job, only_names=True) for job in jobs] or extras.recording(view)


def _steps(view: View) -> Iterator[Sequence[Job]]:
    """A run from start to end. Each step is empty once it is done."""
    log, goal = view.log, view.goal
    if not log.last(Checked):
        yield extras.skipping(view)
        yield _discoveries(view, "main")
        yield [] if log.last(Identified) else [Identify()]
        yield view.placement("main")[1]
        if not log.has_runs("main"):
            _refuse_unknown_names(view)
        yield rounds.first(view, "main")
        yield missing_files.jobs(view)
        if goal.head.project.config.command:
            ids = view.comparison("main").evidence.head.known_ids()
            lineup.refuse_unknown(goal, view.offers("main", "head"), ids)
        yield [extras.checks(view)]
    if not log.has_stages():
        others: dict[ComparisonName, set[str]] = {
            "drift": view.for_drift,
            "base_version": view.for_base_version,
        }
        for name in (name for name, origins in others.items() if origins):
            yield _discoveries(view, name) if name == "drift" else []
            yield view.placement(name)[1]
            yield rounds.first(view, name)
        for name in filter(log.has_runs, COMPARISONS):
            yield extras.proofs(view, name)
    yield rounds.next_stage(view)
    yield extras.recording(view)
    yield [extras.explanation(view)]


def _discoveries(view: View, name: ComparisonName) -> Sequence[Discover]:
    """Until each side's own benchmarks are known."""
    log, goal, sides = view.log, view.goal, view.goal.sides[name]
    if goal.whole_suite and log.has_asked(goal.head.own[0]) and not log.has_asked(goal.whole_suite):
        return [Discover(goal.head, goal.whole_suite)]
    loaded = {o.file for s in sides.values() for o in log.offers(s.own[0]).values() if o.entry}
    known = {(record.file, record.fault) for record in goal.reach}
    faults = (found.offers[0] for found in log.all(Found) if may_be_from_neighbours(found))
    shared = {(o.variant, o.file) for o in faults if (o.file, o.result.message) not in known}
    for side in sides.values():
        # The other side, or another script, may hold a port or a lock from the moment that its
        # file is loaded, or the memory that this one needs.
        variant = side.own[0]
        files = {
            o.file
            for o in log.offers(variant).values()
            if o.is_unloaded_file
            if o.file in loaded or o.result.is_out_of_memory or (variant, o.file) in shared
        }
        if files := {file for file in files if not log.has_asked(variant, file, alone=True)}:
            return [Discover(side, variant, files, is_alone=True)]
    return [job for side in sides.values() for job in placement.own_offers(log, side)[1]]


def _refuse_unknown_names(view: View) -> None:
    lineup.refuse_unknown(view.goal, view.offers("main", "head"))
    placed = (benchmark.placed for benchmark in view.benchmarks("main").values())
    refuse_idle_settings([o for offers in placed for o in offers.values()], view.goal.settings)

"""Builds one comparison's evidence from the log. Nothing else does."""

import re
from collections.abc import Iterator, Mapping, Sequence

from bench_action.checks.findings import Checked
from bench_action.profiles import control, health
from bench_action.results import baseline, renames
from bench_action.results.model import (
    Device,
    Evidence,
    Measurement,
    Results,
    RunStatus,
    Setup,
    Spec,
)
from bench_action.schedule.facts import (
    Explained,
    Identified,
    Log,
    Recorded,
    RoundEnded,
    Skipped,
    Unreached,
)
from bench_action.schedule.goal import ComparisonName, Goal
from bench_action.schedule.lineup import Lineup
from bench_action.schedule.placement import runnable
from bench_action.schedule.records import Benchmark
from bench_action.selection import Selection
from bench_action.units import some_of
from bench_action.verdict import budget


def of(
    log: Log, goal: Goal, name: ComparisonName, benchmarks: Mapping[str, Benchmark], lineup: Lineup
) -> Evidence:
    request, policy = goal.request, goal.policy
    sides = {role: _results(log, goal, name, role, benchmarks) for role in goal.sides[name]}
    head = sides["head"].but(deselected=lineup.deselected)
    base = sides.get("base")
    device = _device(log, benchmarks)
    found = baseline.choose(goal.baselines, device) if device and name == "main" else None
    base_name = goal.pin_name if name == "drift" else request.against
    if found and not base:
        base, base_name = renames.base_with_new_ids(policy.renames, found[1], head), found[0].name
    if all(benchmark.final_runs for benchmark in benchmarks.values() if runnable(benchmark.placed)):
        others = base.benchmarks if base else []
        lineup = lineup.with_reported(goal, head.benchmarks, others, is_strict=name == "main")

    def selected(side: Results) -> Results:
        left_out = set(lineup.deselected)
        records = [record for record in side.benchmarks if record.id not in left_out]
        return side.but(benchmarks=records, device=device)

    head = selected(head).but(dormant=lineup.dormant, deselected=lineup.deselected)
    if base:
        everything = [results for _, results in goal.baselines]
        base = selected(base) if "base" in sides else without_retired(base, head, everything)
    evidence = Evidence(
        head=head,
        base=base,
        mode="paired" if "base" in sides else "none" if request.baselines is None else "baseline",
        base_name=base_name,
        measure_all=goal.measures_all if name == "main" else request.measure_all,
        filtered=request.selection != Selection(),
        command=request.command,
        family=lineup.family and budget.family(lineup.family, policy, policy.base),
    )
    if name != "main":
        return evidence
    ends, explained = log.all(RoundEnded), log.last(Explained) or Explained()
    times, gpu = [end.control for end in ends if end.control], ends[-1].gpu if ends else None
    checked = [warning for fact in log.all(Checked) for warning in fact.warnings]
    if log.cleared.edits and not (benchmarks or goal.head.project.unit_tests):
        edits = some_of(log.cleared.edits, 10)
        checked.append(f"Changed, and not run by any benchmark or check: {edits}.")
    reach = [record for fact in log.all(Recorded) for record in fact.reach if request.for_baseline]
    return evidence.but(
        head=head.but(control=times, gpu=gpu, peak=explained.peak, reach=reach),
        shard=lineup.shard,
        is_replay=request.replay is not None,
        history=baseline.timeline(found[1]) if found else [],
        warnings=[
            *goal.warnings,
            *lineup.warnings,
            *_fallbacks(log, goal, benchmarks),
            *control.warnings(times),
            *health.warnings(gpu),
            *checked,
            *explained.warnings,
        ],
    )


def without_retired(stored: Results, head: Results, baselines: Sequence[Results]) -> Results:
    """What a newer baseline, from another device, no longer knows was not deleted by the head."""
    newest, records = max(baselines, key=lambda results: results.created), stored.benchmarks
    if newest.created > stored.created:
        known = {*newest.known_ids(), *head.known_ids()}
        records = [b for b in records if {b.id, b.origin} & known]
    return stored.but(benchmarks=records, history=[])


def with_dropped(main: Evidence, base_version: Evidence) -> Evidence:
    """With what the base's own files report, and the head's `benchmark_files` no longer do."""
    assert main.base and base_version.base
    known = main.known_ids()
    dropped = [record for record in base_version.base.benchmarks if record.id not in known]
    return main.but(base=main.base.but(benchmarks=[*main.base.benchmarks, *dropped]))


def _results(
    log: Log, goal: Goal, name: ComparisonName, role: str, benchmarks: Mapping[str, Benchmark]
) -> Results:
    own = [benchmark for benchmark in benchmarks.values() if role in benchmark.placed]
    records = [record for benchmark in own for record in benchmark.records(role)]
    for fact in (fact for fact in log.all(Unreached) if fact.comparison == name):
        records = [r.but(twin=fact.token) if r.id in fact.ids else r for r in records]
    if name == "main":
        if skipped := log.last(Skipped):
            records += (_not_run(spec, skipped) for spec in skipped.cleared.benchmarks)
        records += (record for checked in log.all(Checked) for record in checked.untimed)
        excused = {record.id: record for record in _old_faults(log, goal, benchmarks)}
        records = [_with_findings(log, role, r) for r in records if r.id not in excused]
        records += excused.values()
    side, programs = goal.sides[name][role], (b.description(role).programs for b in own)
    return Results(
        commit=side.commit,
        dirty=side.dirty,
        benchmarks=records,
        programs={digest: files for found in programs for digest, files in found.items()},
        warnings=list(
            dict.fromkeys(text for benchmark in own for text in benchmark.warnings(role))
        ),
    )


def _old_faults(log: Log, goal: Goal, benchmarks: Mapping[str, Benchmark]) -> Iterator[Measurement]:
    """A script that failed so on main, and still does on the base, is not the change's to mend."""
    head, bases = goal.head.own[0], log.offers(goal.base.own[0]) if goal.base else {}
    for id, fault in ((record.file, record.fault) for record in goal.reach if record.fault):
        offer, on_base = log.offers(head).get(id), bases.get(id)
        if not (offer and on_base and id in benchmarks and offer.result.message == fault):
            continue
        if _fail_alike(offer.result, on_base.result) and id not in head.diff:
            message = f"it fails, as it does on the base: {fault}"
            result = RunStatus(status="unavailable", message=message)
            yield Measurement.of(offer.spec, result, Setup(check_waived=True))


def _fail_alike(*results: RunStatus) -> bool:
    """In the same lines of code, whose numbers an edit may move."""
    return len({(result.message, re.sub(r"\d+", "", result.log or "")) for result in results}) == 1


def _not_run(spec: Spec, skipped: Skipped) -> Measurement:
    record = Measurement.of(spec, Setup(check_waived=True, is_skipped=True))
    if isinstance(fault := skipped.cleared.files.get(spec.id), RunStatus):
        return record.but(**vars(fault))
    return record.but(twin=skipped.token)


def _with_findings(log: Log, role: str, record: Measurement) -> Measurement:
    key = role, record.id
    for checked in log.all(Checked):
        if key in checked.results or key in checked.codes:
            checks = [*record.checks, *checked.results.get(key, ())]
            record = record.but(checks=checks, code=checked.codes.get(key, record.code))
    if explained := log.last(Explained):
        if key in explained.counters:
            record = record.but(counters=explained.counters[key])
        if key in explained.counts:
            record = record.but(counts=explained.counts[key])
        if role == "head" and record.id in explained.profiles:
            record = record.but(profile=explained.profiles[record.id])
    return record


def _device(log: Log, benchmarks: Mapping[str, Benchmark]) -> Device | None:
    """Benchmarks that use no OpenCL device ran on another one than the selector picked."""
    heads = (b for b in benchmarks.values() if "head" in b.placed)
    used = (b.description("head").device for b in heads if not b.placed["head"].spec.device)
    identified = log.last(Identified)
    picked = identified.device if identified else None
    return min(filter(None, used), key=baseline.precedence, default=picked)


def _fallbacks(log: Log, goal: Goal, benchmarks: Mapping[str, Benchmark]) -> list[str]:
    """One benchmark of a new function must not cost a command's others their comparison."""
    found = []
    for id in goal.base.for_commands if goal.base else ():
        runs, benchmark = log.runs("main", id), benchmarks.get(id)
        if benchmark and benchmark.final_runs and benchmark.final_runs[0].is_sound("base"):
            fault = runs[0].outcome.faults.get("base")
            if (
                fault
                and runs[0].job.task.offers["base"].variant is not benchmark.placed["base"].variant
            ):
                found.append(
                    f"The head's benchmark_files of {id} do not run on the base's code, so the "
                    f"base ran its own: {str(fault).rstrip('.')}."
                )
    return found

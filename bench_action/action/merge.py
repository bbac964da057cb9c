"""Merges the verdicts of a matrix: shards into suites, and suites into one verdict."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from bench_action import files
from bench_action.action.baselines import store
from bench_action.action.stored import Verdict
from bench_action.errors import UserError
from bench_action.results import storage
from bench_action.units import some_of
from bench_action.verdict import shards
from bench_action.verdict.judge import judge
from bench_action.verdict.model import Report

_VERDICT, _REPORT = "bench-action/verdict", "bench-action/report"


def read(places: Sequence[Path]) -> list[Verdict]:
    """The verdicts in these files and below these folders; where there are none, JSON reports."""
    found: list[Verdict] = []
    for place in places:
        paths = sorted(place.rglob("*.json")) if place.is_dir() else [place]
        formats = {path: _format(files.read_text(path)) for path in paths}
        for path, format in formats.items():
            if format == _REPORT and _VERDICT not in formats.values():
                label = path.resolve().parent.name if path.stem == "report" else path.stem
                reports = {label: storage.load(Report, path)}
                found.append(Verdict(key=f"file-{len(found)}", label=label, reports=reports))
            elif path == place or format in (_VERDICT, None):
                found.append(storage.load(Verdict, path))
    return found


def into(
    verdict: Verdict, parts: Sequence[Verdict], expect: Sequence[str], baselines: Path | None
) -> None:
    """Adds the parts to `verdict`. Sharded suites' baselines go to `baselines`, if given."""
    jobs: dict[str, list[Verdict]] = defaultdict(list)
    for part in sorted(parts, key=lambda part: (part.label, part.key, part.shard or (0, 0))):
        jobs[part.key].append(part)
    if not parts:
        verdict.failures.append(
            "No job left a verdict. Check that the jobs ran, and that this one `needs` them."
        )
    present = {word for part in parts for word in (part.name, part.label)}
    if missing := [name for name in expect if name not in present]:
        verdict.failures.append(f"No verdict came from {some_of(missing)}. See that job's log.")

    for group in jobs.values():
        job = group[0].label or "benchmarks"
        verdict.failures += dict.fromkeys(f"{job}: {f}" for part in group for f in part.failures)
        try:
            reports = _suite(group, verdict, baselines) if group[0].shard else group[0].reports
        except UserError as error:
            verdict.failures.append(f"{job}: {error}")
            reports = {
                f"{job} {p.shard[0]}/{p.shard[1]}": r
                for p in group
                if p.shard
                for r in p.reports.values()
            }
        is_advisory = all(part.advisory for part in group)
        for name, report in reports.items():
            unique = _unused(name or job, verdict)
            verdict.reports[unique] = report
            if is_advisory and (group[0].shard or name in group[0].advisory):
                verdict.advisory.append(unique)


def note_cancelled(verdict: Verdict, jobs: Sequence[str], expect: Sequence[str]) -> None:
    """A cancelled job may be a part, unless every part that is expected has reported."""
    if jobs and (verdict.failures or not expect):
        verdict.is_cancelled = True
        remedy = "" if expect else " If it measures nothing, name the jobs that do in `expect`."
        verdict.failures.insert(
            0,
            f"{some_of(list(jobs))}: cancelled or out of time, so there is no verdict and nothing "
            f"is posted. Re-run it.{remedy}",
        )


def as_one(verdict: Verdict) -> Report:
    """For the `report` output. With several jobs, each row's `device` is its job."""
    reports = verdict.reports
    if len(reports) == 1 and not verdict.failures:
        return next(iter(reports.values()))
    failed = {job: report for job, report in reports.items() if report.verdict == "fail"}
    reasons = [f"{job}: {report.reason}" for job, report in (failed or reports).items()]
    return Report(
        verdict="pass" if verdict.passed else "fail",
        reason="; ".join(verdict.failures or reasons),
        mode=next((report.mode for report in reports.values()), "none"),
        compared=any(report.compared for report in reports.values()),
        benchmarks=[
            row.model_copy(update={"device": job})
            for job, report in reports.items()
            for row in report.benchmarks
        ],
        ignored=min((report.ignored for report in reports.values()), key=len, default=[]),
        verify=[check for report in reports.values() for check in report.verify],
        policy=[change for report in reports.values() for change in report.policy],
        warnings=[f"{job}: {text}" for job, report in reports.items() for text in report.warnings],
    )


def _suite(group: Sequence[Verdict], verdict: Verdict, baselines: Path | None) -> dict[str, Report]:
    places = Counter(part.shard for part in group if part.shard)
    count = max(count for _, count in places)
    if max(places.values()) > 1 or any(total != count for _, total in places):
        raise UserError("the shards do not fit together. Give each suite a `name`, and one n.")
    unrun = [report for part in group for report in part.reports.values() if report.ignored]
    if len(unrun) == count:
        return {group[0].label: unrun[0]}
    pieces = {part.shard[0]: part.piece for part in group if part.shard and part.piece}
    if missing := [f"{i}/{count}" for i in range(1, min(count, 1000) + 1) if i not in pieces]:
        raise UserError(f"shard {some_of(missing)} left no results. See its log, and re-run it.")
    evidence = [piece.evidence for piece in pieces.values()]
    whole, first = shards.joined(evidence), pieces[1]
    policy = first.policy
    if baselines and shards.is_uniform(evidence):
        whole = store(whole, policy, first.previous, group[0].name, verdict, baselines)
    return {group[0].label: judge(whole, policy, evidence)}


def _unused(name: str, verdict: Verdict) -> str:
    candidates = [name, *(f"{name} ({n})" for n in range(2, len(verdict.reports) + 2))]
    return next(candidate for candidate in candidates if candidate not in verdict.reports)


def _format(text: str) -> str | None:
    """What a file says that it is; `None` if it is damaged."""
    try:
        data = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return str(data.get("format")) if isinstance(data, dict) else ""

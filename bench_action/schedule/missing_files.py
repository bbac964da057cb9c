"""Tells a side that is broken from one that only lacks what its checkout could not have.

A base that is really broken is only not compared, so that its repair can land. One that lacks a
file would be so for every later change too, and each would pass.
"""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from bench_action.errors import UserError
from bench_action.hooks import imports, watch
from bench_action.results.model import Measurement
from bench_action.schedule.jobs import Job, Round, Run
from bench_action.schedule.placement import Placer
from bench_action.schedule.records import Benchmark
from bench_action.schedule.view import View
from bench_action.sources.model import FirstRound, Task
from bench_action.units import some_of
from bench_action.variants.sides import Side

_LOG_LINES = 8
_BUILT = re.compile(r"\.(so|dylib|o|a)\b|\b(build|target|dist|bin)\b")  # never to be shared
_BESIDE = re.compile(r"(?<![\w./])\.\./[\w.-]+")


def jobs(view: View) -> Sequence[Job]:
    """After the first round. Raises UserError where the checkouts are at fault."""
    goal, benchmarks = view.goal, view.benchmarks("main")
    if not (goal.base and goal.request.against) or goal.request.head:
        return []
    heads, bases = _lost(view, "head"), _lost(view, "base")
    # Many a suite has something unavailable, which is not worth another build in every run.
    is_built = goal.head.project.config.is_built
    on_both = {
        id: record
        for id, record in heads.items()
        if id in bases or ("base" not in benchmarks[id].placed and record.status != "failed")
        if record.status != "unavailable" or not is_built
    }
    for record in (*heads.values(), *bases.values()):
        if any(
            sign in f"{record.message} {record.log}" for sign in (imports.MIXED, watch.NOT_ITS_OWN)
        ):
            raise UserError(f"{record.id}: {_told(record)}")
    for record in on_both.values():
        text = f"{record.message} {record.log}"
        if named := [name for name in _BESIDE.findall(text) if name in goal.head.beside]:
            raise UserError(f"{record.id} needs {named[0]}: {_told(record)}\n{_share(named)}")
    if found := _with_data(view, goal.head, "head", on_both):
        return found
    if goal.policy.trusts_head:
        return []
    on_base = {
        id: record
        for id, record in bases.items()
        if "head" in benchmarks[id].placed and id not in heads and not record.lent
    }
    if goal.base.missing and on_base:
        record = next(iter(on_base.values()))
        raise UserError(
            f"the base was checked out without {some_of(goal.base.missing)}, whose pinned commits "
            f"are not here, and {record.id} does not run on it: {_told(record)}\nFetch those "
            "submodules' history; if it is gone, accept the change."
        )
    return _with_data(view, goal.base, "base", on_base)


def _lost(view: View, role: str) -> dict[str, Measurement]:
    """By origin: what did not come through its first round, and is not known to be flaky."""

    def is_lost(benchmark: Benchmark) -> bool:
        return not (benchmark.final_runs and benchmark.final_runs[0].is_sound(role))

    lost = (b for b in view.benchmarks("main").values() if role in b.placed and is_lost(b))
    records = {benchmark.origin: benchmark.records(role)[0] for benchmark in lost}
    return {id: r for id, r in records.items() if not view.goal.policy.rule(None, r).quarantine}


def _with_data(view: View, side: Side, role: str, lost: Mapping[str, Measurement]) -> Sequence[Job]:
    """One short round of these, with copies of the files that the side lacks."""
    if not (lost and (variant := side.with_data)):
        return []
    log, placer = view.log, Placer(view.log, "data", role, side)
    runs = []
    for id, record in lost.items():
        wanted = view.benchmarks("main")[id].placed[role]
        offer = placer.place_in(wanted, variant)
        if wanted.is_unloaded_file:  # any of its benchmarks stands for it
            offer = next((o for o in log.offers(variant).values() if o.file == id), None)
        if offer and offer.entry is not None:
            tries = (
                r for r in log.runs("data", id) if r.job.task.offers["head"].variant is variant
            )
            if not (last := next(tries, None)):
                task = Task({"head": offer}, view.goal.policy, FirstRound(), "fresh", samples=1)
                runs.append(Run("data", id, task))
            elif last.is_sound("head"):
                raise UserError(_needs(record, role, variant.loan.copied))
    title = f"Trying the {role} with the files that git does not track"
    return placer.jobs or ([Round(runs, title=title)] if runs else [])


def _needs(record: Measurement, role: str, data: Sequence[str]) -> str:
    text = f"{record.message} {record.log}"
    named = [n for n in data if Path(n).name + ("/" if n.endswith("/") else "") in text] or data
    where, remedy = "only with files that git ignores", _share(named)
    if role == "base":
        where = "on the base only with files that git does not track"
        remedy += " If they are part of this change, `git add` them."
    return (
        f"{record.id} runs {where} ({some_of(named)}), so no change could be compared: "
        f"{_told(record)}\n{remedy}"
    )


def _share(names: Sequence[str]) -> str:
    example = next((name for name in names if not _BUILT.search(name)), "data/")
    return (
        f'Give data to both sides with shared = ["{example}"] in bench.toml; have `setup` or '
        "`build` make whatever is built."
    )


def _told(record: Measurement) -> str:
    log = (record.log or "").splitlines()[-_LOG_LINES:]
    return "\n    ".join([str(record.message), *log])

"""Plans the untimed jobs: checks on other inputs, proofs of the same work, and explanations."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Literal, TypeVar

from bench_action.checks.commands.run import Subject as CommandSubject
from bench_action.paths import shown
from bench_action.processes.worker import Hang
from bench_action.results.model import FileReach, Reach
from bench_action.results.summary import typical
from bench_action.schedule import commands
from bench_action.schedule.facts import Found, Identified, Recorded, Skipped, Unreached
from bench_action.schedule.goal import ComparisonName
from bench_action.schedule.jobs import (
    CheckResults,
    Explain,
    Identify,
    Job,
    ProveSameCommands,
    ProveUnreached,
    RecordReach,
    SkipUnreached,
)
from bench_action.schedule.retries import may_be_from_neighbours
from bench_action.schedule.view import View
from bench_action.sources.commands import device
from bench_action.sources.functions.discovery import Entry
from bench_action.sources.functions.reach.live import Candidate
from bench_action.sources.functions.subject import Subject
from bench_action.variants.variant import Variant
from bench_action.verdict import rows, verify
from bench_action.verdict.comparison import Comparison, Pair

_Subject = TypeVar("_Subject")

_FEWEST_SAMPLES = 3
_GROSS = 2  # times
_LONGEST_PROFILED_NS = 5e9


def checks(view: View) -> CheckResults:
    if not view.goal.request.tries_other_inputs:
        return CheckResults([])
    return CheckResults(list(_subjects(view, "main").values()), list(_with_kernels(view)))


def skipping(view: View) -> list[SkipUnreached]:
    if not view.goal.reach or view.log.last(Skipped):
        return []
    ids = [spec.id for record in view.goal.reach for spec in record.benchmarks]
    rules, failing = view.goal.policy.head, (r.file for r in view.goal.reach if r.fault)
    # A script that fails has no ids of its own yet.
    named = {file for file in failing for text, _ in verify.texts(rules) if f"{file}::" in text}
    return [SkipUnreached(verify.named_by(rules, ids) | named)]


def recording(view: View) -> list[Identify | RecordReach]:
    """A script has shown its reach as it was loaded. Other benchmarks are run for a baseline."""
    goal, log, files = view.goal, view.log, []
    if not goal.reach_key or log.last(Recorded):
        return []
    if not (identified := log.last(Identified)):
        return [Identify()]
    subjects = _subjects(view, "main") if goal.request.for_baseline else {}
    sound = {id: s.entries["head"] for id, s in subjects.items() if s.head.is_sound}
    for found in log.all(Found):
        specs = [offer.spec for offer in found.offers]
        own = [sound[spec.id] for spec in specs if spec.id in sound]
        entries = [e for e in own if e.variant is found.job.variant and e.target.kind != "script"]
        if found.job.variant is not goal.head.own[0] or not (found.reach or entries):
            continue
        result = found.offers[0].result
        if result.is_out_of_memory or may_be_from_neighbours(found):
            continue  # its fault may be chance
        unsound = subjects.keys() - sound.keys()
        record = FileReach(
            file=found.offers[0].file,
            hash=goal.reach_key,
            device=identified.device.key,
            benchmarks=specs,
            loading=found.reach or Reach(),
            own={spec.id: Reach() for spec in specs if found.reach and spec.id not in unsound},
            fault=result.message,
        )
        files.append((record, entries))
    return [RecordReach(files)]


def proofs(view: View, name: ComparisonName) -> list[Job]:
    """One for each pair of variants in which a callable may do the same work; one for commands."""
    request, log, comparison = view.goal.request, view.log, view.comparison(name)
    is_done = any(fact.comparison == name for fact in log.all(Unreached))
    if is_done or request.rounds == 1 or comparison.evidence.measure_all:
        return []
    files = {o.file for fact in log.all(Found) if fact.opened_change for o in fact.offers}
    found: dict[tuple[Variant, Variant], list[Candidate]] = defaultdict(list)
    recorded = {record.file for record in view.goal.reach}
    for id, subject in _subjects(view, name).items():
        base, head = subject.entries.get("base"), subject.entries["head"]
        if head.target.kind == "script" and id.partition("::")[0] in recorded:
            continue  # it is run because it uses the change, and its timings follow each other
        if base and _address(base) == _address(head) and _may_be_the_same(comparison.pairs[id]):
            benchmark = view.benchmarks(name)[id]
            # A script is loaded by running all its timings.
            on_load = benchmark.placed["head"].file in files and head.target.kind != "script"
            opened = benchmark.runs[0].opened_change or on_load
            if not (subject.base and subject.base.files == "edited" and name == "main"):
                found[base.variant, head.variant].append(Candidate(head, subject.head, opened))
    jobs: list[Job] = [ProveUnreached(name, base, some) for (base, _), some in found.items()]
    programs = commands.candidates(view, name)
    return [*jobs, ProveSameCommands(name, programs)] if programs else jobs


def explanation(view: View) -> Explain:
    request, comparison = view.goal.request, view.comparison("main")
    subjects, programs = _subjects(view, "main"), commands.subjects(view)
    profiles = request.profiles and request.tries_other_inputs

    def slower(some: Mapping[str, _Subject]) -> list[tuple[_Subject, float]]:
        """The worst first. `profiles_any` is for a caller that judges by a test of its own."""
        if not (profiles or request.profiles_any):
            return []
        found = (rows.row(comparison, comparison.pairs[id]) for id in some)
        kept = (row for row in found if request.profiles_any or row.outcome == "regressed")
        changes = [(some[row.id], row.change) for row in kept if row.change and row.change > 0]
        return sorted(changes, key=lambda item: -item[1])

    counts = view.goal.head.project.config.counts if request.counts is None else request.counts
    to_count = [
        subject
        for id, subject in subjects.items()
        if counts and subject.head.is_sound and subject.head.is_opencl
        if not comparison.pairs[id].identical
    ]
    peak = _peak(view, comparison) if subjects else None
    on_cuda = _regressed_on_cuda(subjects, comparison) if profiles else []
    return Explain(
        slower({id: s for id, s in subjects.items() if _can_be_profiled(s, comparison.pairs[id])}),
        to_count,
        peak,
        on_cuda,
        slower({id: subject for id, subject in programs.items() if subject.can_be_profiled}),
        list(programs.values()) if counts else [],
    )


def _regressed_on_cuda(subjects: Mapping[str, Subject], comparison: Comparison) -> list[Subject]:
    """The worst first."""
    found = []
    for id, subject in subjects.items():
        if subject.head.is_cuda and "base" in subject.entries and not subject.is_serial:
            row = rows.row(comparison, comparison.pairs[id])
            found += [(row.change or 0, subject)] if row.outcome == "regressed" else []
    return [subject for _, subject in sorted(found, key=lambda item: -item[0])]


def _subjects(view: View, name: ComparisonName) -> dict[str, Subject]:
    found, pairs = {}, view.comparison(name).pairs
    for id, benchmark in view.benchmarks(name).items():
        task = benchmark.final_runs[0].job.task if benchmark.final_runs else None
        entries = (
            {s: o.entry for s, o in task.offers.items() if isinstance(o.entry, Entry)}
            if task
            else {}
        )
        if task and "head" in entries and (pair := pairs.get(id)) and pair.head:
            base = pair.base if pair.is_comparable else None
            entries = entries if base else {"head": entries["head"]}
            found[id] = Subject(pair.head, base, entries, task.processes == "serial", pair.is_new)
    return found


def _with_kernels(view: View) -> Iterator[CommandSubject]:
    """The commands that were traced on a base which is sound, and is being run."""
    for id, benchmark in view.benchmarks("main").items():
        first = benchmark.final_runs[0] if benchmark.final_runs else None
        if first and isinstance(state := first.outcome.state, device.State):
            entries = {side: device.entry_of(o) for side, o in first.job.task.offers.items()}
            pair = view.comparison("main").pairs.get(f"{id}:device")
            ends_badly = (faults := first.outcome.faults).keys() == {"head"}
            ends_badly = ends_badly and "base" in state.own.runtimes
            if pair and pair.is_timed and len(entries) == 2:
                yield CommandSubject(id, entries, state, pair.base, pair.head)
            elif len(entries) == 2 and ends_badly and not isinstance(faults["head"], Hang):
                yield CommandSubject(id, entries, state, None, None)


def _may_be_the_same(pair: Pair) -> bool:
    """OpenCL work is the same by its fingerprint, or not at all."""
    sides = [side for side in (pair.base, pair.head) if side and side.runs and not side.is_opencl]
    work = {repr([(x.code, x.global_size, x.count) for x in side.launches]) for side in sides}
    if not (pair.is_timed and len(sides) == 2 and len(work) == 1):
        return False
    old, new = (side.runs[0] for side in sides)
    return min(len(old), len(new)) < _FEWEST_SAMPLES or min(new) <= _GROSS * max(old)


def _address(entry: Entry) -> object:
    target, root = entry.target, entry.variant.project.root
    return replace(
        target, file=Path(shown(target.file, root)), suite=Path(shown(target.suite, root))
    )


def _can_be_profiled(subject: Subject, pair: Pair) -> bool:
    """Work on a device is not where the host's stack is."""
    head = subject.head
    if not (pair.is_timed and head.runs and "base" in subject.entries) or subject.is_serial:
        return False
    is_on_host = head.unit == "ns" and head.clock == "wall" and not head.is_opencl
    return is_on_host and typical(head.runs) < _LONGEST_PROFILED_NS


def _peak(view: View, comparison: Comparison) -> Literal["measure", "recall"] | None:
    evidence, identified = comparison.evidence, view.log.last(Identified)
    if not (identified and identified.device.runtime and evidence.head.device == identified.device):
        return None
    is_worth_it = evidence.mode == "none" or any(len(b.runs) > 1 for b in evidence.head.benchmarks)
    return "measure" if is_worth_it else "recall"

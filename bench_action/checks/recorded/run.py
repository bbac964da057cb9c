"""Checks a change's results against the base's, on the calls of its benchmarks and unit tests."""

import contextlib
import math
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from bench_action.checks.changes import changed_code
from bench_action.checks.findings import Checked
from bench_action.checks.recorded import budget
from bench_action.checks.recorded.call import digest
from bench_action.checks.recorded.change import ANYWHERE, Change
from bench_action.checks.recorded.collect import Collector
from bench_action.checks.recorded.protocol import NO_MEMORY
from bench_action.checks.recorded.rows import Row, check, has_reference, untimed
from bench_action.checks.recorded.search import Search, shrunk
from bench_action.checks.recorded.sides import Sides
from bench_action.checks.recorded.trial import Difference, Trial
from bench_action.paths import cache_dir, shown
from bench_action.policy import Policy
from bench_action.processes.pool import Pool
from bench_action.progress import Progress
from bench_action.recipes.recipe import Recipe
from bench_action.results.model import RunStatus, Spec
from bench_action.sources.functions.discovery import Entry
from bench_action.sources.functions.subject import Subject
from bench_action.sources.model import Offer
from bench_action.units import some_of
from bench_action.variants.environment import cpu_allowance
from bench_action.variants.project import Project
from bench_action.variants.variant import Variant

_NO_BASE = "no base was run to compare with"
_SPARE_CORES = 8


class Oracle:
    """`variants` are by side, and lack the base where it is not checked out."""

    def __init__(
        self,
        variants: Mapping[str, Variant],
        pool: Pool,
        progress: Progress,
        policy: Policy,
        first: Sides | None,
    ) -> None:
        self._variants, self._progress, self._policy = variants, progress, policy
        self._first = first or Sides(pool, intercepts=True)
        self._fresh = Sides(pool, intercepts=False)
        self._head = variants["head"].project

    def check(
        self, subjects: Sequence[Subject], takes: Callable[[Spec], bool] | None, replay: str | None
    ) -> Checked:
        """`takes` chooses among the functions that tests call; `None` runs no tests."""
        suites = self._head.unit_tests if takes else []
        why = _NO_BASE if "base" not in self._variants else None
        subjects = [
            s
            for s in subjects
            if s.head.is_sound and (s.head.checked_by_base or (not why and self._calls_edits(s)))
        ]
        rows, searches, warnings = dict[str, Row](), dict[str, Search](), list[str]()
        with contextlib.closing(self._first), contextlib.closing(self._fresh):
            if (subjects or suites) and not why and self._change.files:
                self._progress.stage("Comparing results with the base's")
                calls = Collector(
                    self._variants, self._change, self._policy, self._first, self._fresh
                )
                for subject in (s for s in subjects if s.base and "base" in s.entries):
                    calls.record_benchmark(subject)
                if suites and takes:
                    calls.record_tests(takes)
                    why = "no test was seen to pass arrays to the code that changed"
                searches = self._search(calls, Recipe.parse(replay) if replay else None)
                # Where there is a reference, its own checks say all but a failure.
                rows = {id: r for id, r in calls.rows.items() if r.failure or not r.has_reference}
                warnings = calls.warnings
        results = {id: row.conclude(searches.get(id)) for id, row in rows.items()}
        if "base" not in self._variants:
            results |= {subject.head.id: check("unavailable", _NO_BASE) for subject in subjects}
            if stored := [subject.head.id for subject in subjects if subject.base]:
                warnings.append(f"Results not checked, since {_NO_BASE}: {some_of(stored)}.")
        functions = [row.record for row in rows.values() if row.record.is_untimed]
        for suite in () if functions else suites:
            id = _name(suite.path, self._head.root)
            if takes and takes(record := untimed(id, None)):
                functions.append(record)
                results[id] = check("unavailable" if why else "passed", why or "no code changed")
        if gaps := [f"{name} ({why})" for row in rows.values() for name, why in row.gaps.items()]:
            listed = some_of(list(dict.fromkeys(gaps)), 5)
            warnings.append(f"Not checked against the base's results: {listed}.")
        found = {("head", id): [result] for id, result in results.items()}
        found |= {("base", id): [check("passed").but(name=r.name)] for id, r in results.items()}
        found |= {("base", id): [check("failed")] for id, row in rows.items() if row.is_new}
        return Checked(found, warnings=warnings, untimed=functions)

    @cached_property
    def _change(self) -> Change:
        base, head = self._variants["base"], self._variants["head"]
        return Change(base.project.root, head.project.root, changed_code(base, head))

    def _calls_edits(self, subject: Subject) -> bool:
        """Whether it has a reference and names changed Python, which may take more arguments."""
        entry, head = subject.entries["head"], subject.head
        is_usual = has_reference(head) and head.varies and not (subject.base and subject.base.lent)
        file = shown(entry.target.file, entry.variant.project.root)
        return is_usual and file not in self._change.diff and self._change.distance(file) < ANYWHERE

    def _search(self, calls: Collector, replay: Recipe | None) -> dict[str, Search]:
        by_id = {
            id: Search(self._first, row.calls, row.skipped, row.has_reference, self._change)
            for id, row in calls.rows.items()
            if row.calls and not row.failure
        }
        searches = list(by_id.values())
        self._start_spares(searches)
        if replay and replay.seed is not None:
            budget.take([search.under(replay) for search in searches], math.inf)
        else:
            budget.replay(searches, self._change)
        if not replay:
            budget.vary(searches, self._change)
        self._judge(by_id, calls, shrinks=not replay)
        for stage in (budget.replay_compiled, *(() if replay else [budget.enlarge])):
            if not any(row.failure for row in calls.rows.values()):
                rest = {id: search for id, search in by_id.items() if not search.difference}
                stage(list(rest.values()), self._change)
                self._judge(rest, calls, shrinks=False)
        return by_id

    def _start_spares(self, searches: Sequence[Search]) -> None:
        """A GPU's libraries take seconds to import, and its host has cores to spare."""
        on_a_gpu = (m.source for search in searches for m in search.calls if m.call.is_on_a_gpu)
        if (source := next(on_a_gpu, None)) and len(cpu_allowance()) >= _SPARE_CORES:
            self._first.start_spares(source)
            self._fresh.start_spares(source)

    def _judge(self, by_id: Mapping[str, Search], calls: Collector, shrinks: bool) -> None:
        found = {id: search.difference for id, search in by_id.items() if search.difference}
        loading = [self._fresh.load(first.matched.source) for first in list(found.values())[:1]]
        deadline = time.monotonic() + budget.SHRINKING_S
        for id in (id for id in found if shrinks and time.monotonic() < deadline):
            found[id] = shrunk(self._first, found[id], calls.rows[id].skipped)
        for wait in loading:
            wait()
        for id, difference in found.items():
            function, is_varied = (
                difference.matched.call.function,
                difference.recipe.seed is not None,
            )
            if is_varied and (test := calls.new_failing_tests.get(function)):
                calls.rows[id].is_fixed = True
                calls.warnings.append(
                    f"`{function}` differs from the base {difference.text}. That is taken for an "
                    f"intended fix, since the new test {test} fails on the base."
                )
            else:
                self._confirm(calls.rows[id], difference)

    def _confirm(self, row: Row, difference: Difference) -> None:
        """In processes that have done nothing else. That run also saves the input."""
        call, recipe = difference.matched.call, difference.recipe
        saved = cache_dir() / "inputs" / f"{digest(call.key, recipe)}.npz"
        trial = Trial(self._fresh, difference.matched, self._change.lines, saved, compiles=True)
        if isinstance(found := trial.outcome(recipe), Difference):
            row.fail(found, trial, self._head.root)
        elif found == NO_MEMORY:  # others have taken it since, and the difference stands
            row.fail(difference, trial, self._head.root)
        else:
            row.gaps[call.function] = "it differed once, and not in a new process"


def started_early(pool: Pool, offers: Iterable[Offer]) -> Sides | None:
    """An oracle's `first`, during the first round: listing a script has shown what it imports."""
    entries = [o.entry for o in offers if isinstance(o.entry, Entry) and o.entry.frameworks]
    entries = [entry for entry in entries if entry.target.kind == "script"]
    if not entries or len(cpu_allowance()) < _SPARE_CORES:
        return None
    sides = Sides(pool, intercepts=True)
    sides.start_early(entries)
    return sides


def not_set_up(project: Project, fault: RunStatus | None) -> Checked:
    """Where no benchmark would report that the head's set-up command fails."""
    names = [_name(suite.path, project.root) for suite in project.unit_tests]
    return Checked(untimed=[untimed(name, None).but(**vars(fault)) for name in names if fault])


def _name(suite: Path, root: Path) -> str:
    return f"tests:{shown(suite, root)}"

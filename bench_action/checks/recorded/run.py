"""Checks a change's results against the base's, on the calls of its benchmarks and unit tests."""

import contextlib
import math
import shutil
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from bench_action.checks.findings import Checked
from bench_action.checks.recorded.call import digest
from bench_action.checks.recorded.change import ANYWHERE, Change
from bench_action.checks.recorded.compare import Noise, Terms, differences
from bench_action.checks.recorded.protocol import NOT_COLLECTED, Recording
from bench_action.checks.recorded.requests import SEED
from bench_action.checks.recorded.search import (
    Difference,
    Search,
    Trial,
    for_large_indexes,
    in_turn,
    shrunk,
)
from bench_action.checks.recorded.sides import SIDES, Matched, Sides, Source
from bench_action.paths import cache_dir, shown
from bench_action.policy import Policy
from bench_action.processes.pool import Pool
from bench_action.progress import Progress
from bench_action.recipes.recipe import Recipe
from bench_action.results.model import RECORDED, CheckResult, Finding, Location, Measurement, Spec
from bench_action.sources.functions.discovery import Entry
from bench_action.sources.functions.subject import Subject
from bench_action.units import plural, some_of
from bench_action.variants.project import Project
from bench_action.variants.variant import Variant
from bench_action.worker.protocol import Target

_RECORDING_S, _REPLAYING_S, _VARYING_S = 20, 12, 12
_SHRINKING_S, _PAST_2G_S = 6, 6
_FAR = 0.25  # of those times, for what is further from the change
_TIMES_RESEEDED = 5
_NEARLY_AS_NEAR = 2  # steps from one name to the next
_NO_BASE = "no base was run to compare with"


@dataclass
class _Row:
    """A benchmark, or a function that tests call."""

    record: Measurement
    skipped: Sequence[str]
    is_lent: bool
    has_reference: bool
    calls: list[Matched] = field(default_factory=list)
    gaps: dict[str, str] = field(default_factory=dict)
    """What was not checked, by function."""
    observed: int = 0
    """Calls without arrays whose results agreed."""
    failure: CheckResult | None = None


class Oracle:
    """`variants` are by side, and lack the base where it is not checked out."""

    def __init__(
        self, variants: Mapping[str, Variant], pool: Pool, progress: Progress, policy: Policy
    ) -> None:
        self._variants, self._progress, self._policy = variants, progress, policy
        self._first, self._fresh = Sides(pool, intercepts=True), Sides(pool, intercepts=False)
        self._rows: dict[str, _Row] = {}
        self._new: list[str] = []
        """Benchmarks that the change adds, and for which the base computes something else."""
        self._fixed: set[str] = set()
        self._warnings: list[str] = []
        self._head_root = variants["head"].project.root

    def check(
        self, subjects: Sequence[Subject], takes: Callable[[Spec], bool] | None, replay: str | None
    ) -> Checked:
        """`takes` chooses among the functions that tests call; `None` runs no tests."""
        suites = self._variants["head"].project.unit_tests if takes else []
        why = _NO_BASE if "base" not in self._variants else None
        subjects = [
            s
            for s in subjects
            if s.head.is_sound and (s.head.checked_by_base or (not why and self._calls_edits(s)))
        ]
        with contextlib.closing(self._first), contextlib.closing(self._fresh):
            if (subjects or suites) and not why and self._change.files:
                self._progress.stage("Comparing results with the base's")
                for subject in (s for s in subjects if s.base and "base" in s.entries):
                    self._record_benchmark(subject)
                if suites and takes:
                    self._record_tests(takes)
                    why = "no test was seen to pass arrays to the code that changed"
                searches = self._search(Recipe.parse(replay) if replay else None)
            else:
                searches = {}
        results = {id: self._result(row, searches.get(id)) for id, row in self._rows.items()}
        for id in [id for id, row in self._rows.items() if row.has_reference and not row.failure]:
            del results[id], self._rows[id]  # its own checks have said all that there is to say
        if "base" not in self._variants:
            results |= {subject.head.id: _check("unavailable", _NO_BASE) for subject in subjects}
            if stored := [subject.head.id for subject in subjects if subject.base]:
                self._warnings.append(f"Results not checked, since {_NO_BASE}: {some_of(stored)}.")
        functions = [row.record for row in self._rows.values() if row.record.is_untimed]
        for suite in () if functions else suites:
            id = _name(suite.path, self._head_root)
            if takes and takes(record := _untimed(id, None)):
                functions.append(record)
                results[id] = _check("unavailable" if why else "passed", why or "no code changed")
        if gaps := [f"{name} ({why})" for r in self._rows.values() for name, why in r.gaps.items()]:
            listed = some_of(list(dict.fromkeys(gaps)), 5)
            self._warnings.append(f"Not checked against the base's results: {listed}.")
        found = {("head", id): [result] for id, result in results.items()}
        controls = {id: _check("passed").but(name=result.name) for id, result in results.items()}
        found |= {("base", id): [control] for id, control in controls.items()}
        found |= {("base", id): [_check("failed")] for id in self._new}
        return Checked(found, warnings=self._warnings, untimed=functions)

    @cached_property
    def _change(self) -> Change:
        base, head = self._variants["base"].project, self._variants["head"].project
        idle = head.config_name if base.config.setup == head.config.setup else None
        diff = [name for name in self._variants["head"].diff if name != idle]
        return Change(base.root, head.root, diff)

    def _calls_edits(self, subject: Subject) -> bool:
        """Whether it has a reference and names changed Python, which may take more arguments."""
        entry, head = subject.entries["head"], subject.head
        is_usual = _has_reference(head) and head.varies and not (subject.base and subject.base.lent)
        file = shown(entry.target.file, entry.variant.project.root)
        return is_usual and file not in self._change.diff and self._change.distance(file) < ANYWHERE

    def _row(self, record: Measurement, base: Measurement | None) -> _Row | None:
        if record.id not in self._rows:
            if RECORDED in (skipped := self._policy.skips(base, record)):
                return None
            self._rows[record.id] = _Row(
                record, skipped, bool(base and base.lent), _has_reference(record)
            )
        return self._rows[record.id]

    def _record(
        self, source: Source, seconds: float = 0, within: tuple[str, ...] = ()
    ) -> tuple[Recording, Recording]:
        waits = (self._first.record(s, source, seconds=seconds, within=within) for s in SIDES)
        base, head = (wait() for wait in (waits if source.is_serial else list(waits)))
        return base, head

    def _record_benchmark(self, subject: Subject) -> None:
        assert subject.base
        if not (row := self._row(subject.head, subject.base)):
            return
        source = Source(subject.entries, subject.is_serial, row.is_lent)
        base, head = self._record(source)
        is_edited = subject.base.files == "edited"
        row.calls += _matched(base, head, source, is_edited, row.gaps)
        row.gaps |= {name or row.record.id: why for name, why in base.missed.items()}
        if row.has_reference:
            row.calls = [matched for matched in row.calls if matched.call.others]
        elif base.observed and base.observed == head.observed:
            row.observed = 1
        elif base.observed and is_edited:
            row.gaps[row.record.id] = "the change edits what it passes"
        elif base.observed and head.observed:
            self._compare_observed(row, source)
        elif head.observed and row.is_lent:
            self._new.append(row.record.id)

    def _compare_observed(self, row: _Row, source: Source) -> None:
        """Calls without arrays are not replayed: the benchmark makes them again."""

        def again(sides: Sides, side: str, shift: int = 0) -> Mapping[str, object]:
            sides.record(side, source, shift=shift)()
            return sides.observed(side, source)

        def first_difference() -> tuple[str, str] | None:
            return next(differences(old, new, noise, Terms()), None)  # type: ignore[arg-type]

        noise, row.observed = Noise(is_nudged=False), 1
        old, new = (
            again(self._first, side) if source.is_serial else self._first.observed(side, source)
            for side in SIDES
        )
        if not first_difference():
            return
        new = again(self._fresh, "head")
        for shift in range(_TIMES_RESEEDED + 1):
            noise.runs.append(again(self._fresh, "base", shift))  # type: ignore[arg-type]
            if not (found := first_difference()):
                row.gaps[row.record.id] = "the base's own results vary from run to run"
                break
        else:
            assert found
            function, _, output = found[0].split(" ", 2)
            text = f"differs from the base{f' in `{function}`' if function else ''}"
            row.failure = _check("failed", f"{text}: its {output} {found[1]}").but(replay="timed")
        self._fresh.close()  # which has intercepted, and so cannot confirm a replay

    def _record_tests(self, takes: Callable[[Spec], bool]) -> None:
        """The base's own tests, the nearest to the change first."""
        files = sorted(self._test_files("base"), key=self._change.distance)
        files = [name for name in files if self._change.distance(name) < math.inf]
        faults: dict[str, list[str]] = {}
        deadline, left_out = math.inf, faults.setdefault("there was no time left", [])
        for place, name in enumerate(files):
            if self._rows and self._change.distance(name) >= _NEARLY_AS_NEAR:
                deadline = min(deadline, time.monotonic() + _FAR * _RECORDING_S / 2)
            if (left := min(_RECORDING_S, deadline - time.monotonic())) <= 0:
                left_out += files[place:]
                break
            source = self._tests(name)
            base, head = self._record(source, left / 2, self._change.tests_in(name))
            if not place:  # the imports are done
                deadline = time.monotonic() + _RECORDING_S / 2
            if base.tests_left:
                left_out.append(f"{plural(base.tests_left, 'test')} of {name}")
            if why := base.missed.pop("", None):
                faults.setdefault(why, []).append(name)
            elif name not in self._change.diff and NOT_COLLECTED in head.missed.get("", ""):
                record = _untimed(f"tests:{name}", name)
                if takes(record) and (row := self._row(record, record)):
                    row.failure = _check("failed", f"loads only on the base: {head.missed['']}")
            gaps = dict(base.missed)
            calls = list(_matched(base, head, source, name in self._change.diff, gaps))
            homes = {call.function: call.source for call in base.calls}
            for function in dict.fromkeys([*homes, *gaps]):
                record = _untimed(function, homes.get(function))
                is_reached = self._change.distance(homes.get(function, name), function) < math.inf
                if is_reached and takes(record) and (row := self._row(record, record)):
                    row.calls += (m for m in calls if m.call.function == function)
                    row.gaps |= {function: gaps[function]} if function in gaps else {}
        for why in filter(faults.get, faults):
            self._warnings.append(f"No calls were taken from {some_of(faults[why])}: {why}.")

    def _test_files(self, side: str) -> list[str]:
        project = self._variants[side].project
        return list(
            {shown(file, project.root): None for s in project.unit_tests for file in s.files()}
        )

    def _tests(self, name: str, on_base: str | None = None) -> Source:
        def entry(variant: Variant, name: str) -> Entry:
            file = variant.project.root / name
            return Entry(
                variant, Target(file, file, name, kind="tests"), variant.project.config.timeout
            )

        base, head = self._variants["base"], self._variants["head"]
        return Source({"base": entry(base, on_base or name), "head": entry(head, name)})

    def _search(self, replay: Recipe | None) -> dict[str, Search]:
        rows = {id: row for id, row in self._rows.items() if row.calls and not row.failure}
        searches = {
            id: Search(self._first, row.calls, row.skipped, row.has_reference)
            for id, row in rows.items()
        }
        if replay and replay.seed is not None:
            _take([search.under(replay) for search in searches.values()], math.inf)
        else:
            self._replay(rows, searches)
        if not replay:
            self._vary(list(searches.values()))
        first = next((search.difference for search in searches.values() if search.difference), None)
        loaded = self._fresh.load(first.matched.source) if first else lambda: None
        deadline = time.monotonic() + _SHRINKING_S
        for search in searches.values():
            if search.difference and not replay and time.monotonic() < deadline:
                search.difference = shrunk(self._first, search.difference)
        loaded()
        for id, search in searches.items():
            if search.difference and self._is_intended(search.difference):
                self._fixed.add(id)
            elif search.difference:
                self._confirm(rows[id], search.difference)
        return searches

    def _replay(self, rows: Mapping[str, _Row], searches: Mapping[str, Search]) -> None:
        """Every call of a benchmark, and those of tests for which there is time."""
        calls = {m: row.record.is_untimed for row in rows.values() for m in row.calls}
        of_tests = {matched: () for matched, is_untimed in calls.items() if is_untimed}
        near = self._nearest(of_tests)
        for some, seconds in (
            (calls.keys() - of_tests, math.inf),
            (near, _REPLAYING_S),
            (of_tests.keys() - near, _FAR * _REPLAYING_S),
        ):
            _take([s.as_recorded(some, self._change.lines) for s in searches.values()], seconds)

    def _vary(self, searches: Sequence[Search]) -> None:
        def has_failed() -> bool:
            return any(search.difference for search in searches)

        agreed = {m: lines for search in searches for m, lines in search.agreed.items()}
        near = self._nearest(agreed)
        far = {matched for matched in agreed if self._distance(matched) < math.inf} - near
        seconds = _VARYING_S * (_FAR if has_failed() else 1)
        _take([search.varied(near) for search in searches], seconds)
        if not has_failed():
            _take([search.varied(far) for search in searches], _FAR * _VARYING_S)
        # These come last, since each side's process may be lost to them.
        owners = {matched: search for search in searches for matched in search.agreed}
        deadline = time.monotonic() + _PAST_2G_S
        for matched in for_large_indexes(m for m in agreed if m in near):
            if not has_failed() and time.monotonic() < deadline:
                list(owners[matched].once(matched, Recipe(SEED, sizes="past-2g")))

    def _distance(self, matched: Matched) -> float:
        return self._change.distance(matched.call.source, matched.call.function)

    def _nearest(self, lines: Mapping[Matched, Sequence[object]]) -> set[Matched]:
        """Those that ran changed `lines`, or name them: a kernel's lines leave no trace."""
        distances = {matched: self._distance(matched) for matched in lines}
        is_named = min(distances.values(), default=0) < ANYWHERE
        most = 1 if is_named or any(lines.values()) else math.inf
        return {matched for matched, ran in lines.items() if ran or distances[matched] < most}

    def _confirm(self, row: _Row, difference: Difference) -> None:
        """In processes that have done nothing else. That run also saves the input."""
        call, recipe = difference.matched.call, difference.recipe
        saved = cache_dir() / "inputs" / f"{digest(call.key, recipe)}.npz"
        trial = Trial(self._fresh, difference.matched, self._change.lines, saved)
        found = trial.outcome(recipe)
        if not isinstance(found, Difference):
            row.gaps[call.function] = "it differed once, and not in a new process"
            return
        ran = [f"{shown(Path(file), self._head_root)}:{line}" for file, line in trial.lines]
        place = "" if call.function == row.record.id else f" in `{call.function}`"
        text = f"differs from the base{place} {found.text}"
        text += f". Changed lines that ran: {some_of(ran, 3)}" if ran else ""
        text += f". The input is saved in {saved}" if saved.exists() else ""
        name = RECORDED if recipe.seed is None else f"{recipe.name}:{RECORDED}"
        row.failure = _check("failed", text).but(name=name, replay=str(recipe))

    def _is_intended(self, difference: Difference) -> bool:
        function = difference.matched.call.function
        test = self._new_failing_tests.get(function) if difference.recipe.seed is not None else None
        if test:
            self._warnings.append(
                f"`{function}` differs from the base {difference.text}. That is taken for an "
                f"intended fix, since the new test {test} fails on the base."
            )
        return bool(test)

    @cached_property
    def _new_failing_tests(self) -> dict[str, str]:
        """By function, a new test that calls it, passes, and fails an assertion on the base."""
        found, root = {}, self._variants["base"].project.root
        for name in (name for name in self._test_files("head") if name in self._change.diff):
            known = self._first.record("base", self._tests(name), tests=[""])().tests
            copy = (root / name).with_stem(f"{Path(name).stem}_of_the_head")
            source = self._tests(name, on_base=shown(copy, root))
            new = [t for t in self._first.record("head", source, [""])().tests if t not in known]
            if not new:
                continue
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(self._head_root / name, copy)
            try:
                waits = [self._first.record(side, source, new, _RECORDING_S) for side in SIDES]
                base, head = (wait() for wait in waits)
            finally:
                copy.unlink()
            for function, tests in base.callers.items():
                for test in tests:
                    if (base.tests.get(test), head.tests.get(test)) == ("asserted", "passed"):
                        found[function] = f"{name}::{test}"
        return found

    def _result(self, row: _Row, search: Search | None) -> CheckResult:
        if search:
            done = {matched.call.function for matched in search.agreed}
            row.gaps = {
                name: why for name, why in row.gaps.items() if name not in done or search.difference
            }
            row.gaps |= {name: why for name, why in search.obstacles.items() if name not in done}
            row.gaps |= search.refusals
        if row.is_lent and row.failure and row.failure.name == RECORDED:
            self._new.append(row.record.id)
        if row.record.id in self._new:
            return _check("unavailable", "it is new, and the base computes something else")
        if row.failure:
            row.gaps = {}
            return row.failure
        if count := row.observed + (search.compared if search else 0):
            is_fix = row.record.id in self._fixed
            same = f"the same results on {plural(count, 'input')}"
            return _check("passed", "an intended fix changes its results" if is_fix else same)
        if search and not row.gaps:
            row.gaps[row.record.id] = "there was no time left"
        return _check("unavailable", next(iter(row.gaps.values()), "it gives nothing to compare"))


def not_set_up(project: Project, fault: Finding | None) -> Checked:
    """Where no benchmark would report that the head's set-up command fails."""
    names = [_name(suite.path, project.root) for suite in project.unit_tests]
    return Checked(untimed=[_untimed(name, None).but(**vars(fault)) for name in names if fault])


def _name(suite: Path, root: Path) -> str:
    return f"tests:{shown(suite, root)}"


def _matched(
    base: Recording, head: Recording, source: Source, is_edited: bool, gaps: dict[str, str]
) -> Iterator[Matched]:
    """The base's objects may mean something else to the head's code, so it needs its own."""
    heads = {call.key: call for call in head.calls}
    for call in base.calls:
        other = heads.get(call.key)
        if other is None and is_edited and "._" in call.function.removesuffix(".__call__"):
            gaps[call.function] = "it is private, and the change edits its callers"
        elif call.state is None or (other and other.state == call.state):
            yield Matched(call, source)
        elif other and not is_edited and set(call.held) <= set(other.held):
            yield Matched(call, source, has_own_objects=True)
        else:
            gaps[call.function] = "the sides pass it other objects"


def _take(steps: Sequence[Iterator[None]], seconds: float) -> None:
    """A step of each in turn, for that long after the first, which may start a framework."""
    deadline = math.inf
    for _ in in_turn(steps):
        if time.monotonic() > (deadline := min(deadline, time.monotonic() + seconds)):
            return


def _has_reference(record: Measurement) -> bool:
    return not record.check_waived and not record.checked_by_base


def _untimed(id: str, file: str | None) -> Measurement:
    source = Location(file=file) if file else None
    return Measurement(id=id, source=source, check_waived=True, is_untimed=True)


def _check(status: str, message: str | None = None) -> CheckResult:
    return CheckResult(name=RECORDED, status=status, message=message, weight="change")

"""Has both sides record the calls of benchmarks and unit tests, and gives each call its row."""

import functools
import math
import shutil
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from bench_action.checks.recorded import budget
from bench_action.checks.recorded.change import ANYWHERE, Change
from bench_action.checks.recorded.compare import Noise, Terms, Values, differences
from bench_action.checks.recorded.protocol import NOT_COLLECTED, Recording
from bench_action.checks.recorded.rows import Row, check, untimed
from bench_action.checks.recorded.sides import SIDES, Matched, Sides, Source
from bench_action.paths import shown
from bench_action.policy import Policy
from bench_action.results.model import RECORDED, Measurement, Spec
from bench_action.sources.functions.discovery import Entry
from bench_action.sources.functions.subject import Subject
from bench_action.units import plural, some_of
from bench_action.variants.variant import Variant
from bench_action.worker.protocol import Target

_TIMES_RESEEDED = 5
_NEARLY_AS_NEAR = 2  # steps from one name to the next


@dataclass
class Collector:
    _variants: Mapping[str, Variant]
    _change: Change
    _policy: Policy
    _first: Sides
    _fresh: Sides
    rows: dict[str, Row] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def record_benchmark(self, subject: Subject) -> None:
        assert subject.base
        if not (row := self._row(subject.head, subject.base)):
            return
        source = Source(subject.entries, subject.is_serial, row.is_lent)
        base, head = self._record(source)
        is_edited = subject.base.files == "edited"
        row.calls += _matched(base, head, source, is_edited, row.gaps)
        row.gaps |= {name or row.record.id: why for name, why in base.missed.items()}
        if row.has_reference:
            return
        if base.observed and base.observed == head.observed:
            row.observed = 1
        elif base.observed and is_edited:
            row.gaps[row.record.id] = "the change edits what it passes"
        elif base.observed and head.observed:
            self._compare_observed(row, source)
        else:
            row.is_new = bool(head.observed and row.is_lent)

    def record_tests(self, takes: Callable[[Spec], bool]) -> None:
        """The base's own tests, the nearest to the change first."""
        distance = functools.cache(self._change.distance)
        files = [name for name in self._test_files("base") if distance(name) < math.inf]
        files.sort(key=lambda name: (distance(name), not self._change.is_namesake(name)))
        faults: dict[str, list[str]] = {}
        deadline, left_out = math.inf, faults.setdefault("there was no time left", [])
        for place, name in enumerate(files):
            if self.rows and distance(name) >= distance(files[0]) + _NEARLY_AS_NEAR:
                deadline = min(deadline, time.monotonic() + budget.FAR * budget.RECORDING_S / 2)
            if (left := min(budget.RECORDING_S, deadline - time.monotonic())) <= 0:
                left_out += files[place:]
                break
            source = self._tests(name)
            peers = sum(distance(other) == distance(name) for other in files[place:])
            is_unranked = distance(name) == ANYWHERE
            seconds = max(left / peers, min(left, 1)) if is_unranked else left / max(2, peers / 2)
            base, head = self._record(source, seconds, self._change.tests_in(name))
            if not place:  # the imports are done
                deadline = time.monotonic() + budget.RECORDING_S * (1 if is_unranked else 0.5)
            if base.tests_left:
                left_out.append(f"{plural(base.tests_left, 'test')} of {name}")
            if why := base.missed.pop("", None):
                faults.setdefault(why, []).append(name)
            elif name not in self._change.diff and NOT_COLLECTED in head.missed.get("", ""):
                record = untimed(f"tests:{name}", name)
                if takes(record) and (row := self._row(record, record)):
                    row.failure = check("failed", f"loads only on the base: {head.missed['']}")
            gaps = dict(base.missed)
            calls = list(_matched(base, head, source, name in self._change.diff, gaps))
            homes = {call.function: call.source for call in base.calls}
            for function in dict.fromkeys([*homes, *gaps]):
                record = untimed(function, homes.get(function))
                is_reached = self._change.distance(homes.get(function, name), function) < math.inf
                if is_reached and takes(record) and (row := self._row(record, record)):
                    row.calls += (m for m in calls if m.call.function == function)
                    row.gaps |= {function: gaps[function]} if function in gaps else {}
        for why in filter(faults.get, faults):
            self.warnings.append(f"No calls were taken from {some_of(faults[why])}: {why}.")

    @functools.cached_property
    def new_failing_tests(self) -> dict[str, str]:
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
            shutil.copyfile(self._variants["head"].project.root / name, copy)
            try:
                waits = [
                    self._first.record(side, source, new, budget.RECORDING_S) for side in SIDES
                ]
                base, head = (wait() for wait in waits)
            finally:
                copy.unlink()
            for function, tests in base.callers.items():
                for test in tests:
                    if (base.tests.get(test), head.tests.get(test)) == ("asserted", "passed"):
                        found[function] = f"{name}::{test}"
        return found

    def _row(self, record: Measurement, base: Measurement | None) -> Row | None:
        if record.id not in self.rows:
            if RECORDED in (skipped := self._policy.skips(base, record)):
                return None
            self.rows[record.id] = Row(record, skipped, bool(base and base.lent))
        return self.rows[record.id]

    def _record(
        self, source: Source, seconds: float = 0, within: tuple[str, ...] = ()
    ) -> tuple[Recording, Recording]:
        first = self._change.compiled_names
        waits = (self._first.record(s, source, (), seconds, 0, within, first) for s in SIDES)
        base, head = (wait() for wait in (waits if source.is_serial else list(waits)))
        return base, head

    def _compare_observed(self, row: Row, source: Source) -> None:
        """Calls without arrays are not replayed: the benchmark makes them again."""

        def again(sides: Sides, side: str, shift: int = 0) -> Values:
            sides.record(side, source, shift=shift)()
            return sides.observed(side, source)

        def first_difference() -> tuple[str, str] | None:
            return next(differences(old, new, noise, Terms()), None)

        noise, row.observed = Noise(is_nudged=False), 1
        old, new = (
            again(self._first, side) if source.is_serial else self._first.observed(side, source)
            for side in SIDES
        )
        if not first_difference():
            return
        new = again(self._fresh, "head")
        for shift in range(_TIMES_RESEEDED + 1):
            noise.runs.append(again(self._fresh, "base", shift))
            if not (found := first_difference()):
                row.gaps[row.record.id] = "the base's own results vary from run to run"
                break
        else:
            assert found
            function, _, output = found[0].split(" ", 2)
            text = f"differs from the base{f' in `{function}`' if function else ''}"
            row.failure = check("failed", f"{text}: its {output} {found[1]}").but(replay="timed")
        self._fresh.close()  # which has intercepted, and so cannot confirm a replay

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

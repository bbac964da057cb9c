"""What a change concerns, and which of its functions and kernels nothing ran."""

import contextlib
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property

from bench_action.checks.changes import Edit, Files, Function, changed_code
from bench_action.checks.reach import Line, Reach
from bench_action.paths import shown
from bench_action.processes.pool import Pool
from bench_action.processes.worker import Fault
from bench_action.sources.functions import workers
from bench_action.sources.functions.subject import Subject
from bench_action.units import some_of

_MOST_EDITS = 500  # files that are read line by line


class Coverage:
    def __init__(self, subjects: Sequence[Subject]) -> None:
        self._subjects = subjects
        self._head = subjects[0].entries["head"].variant
        self._files = Files(self._head.project.root, {self._file(s) for s in subjects})

    def changed(self, subject: Subject) -> list[str]:
        """The changed files that concern it."""
        base = subject.entries.get("base")
        diff = changed_code(base.variant, self._head) if base else self._head.diff
        return self._files.concerning(self._file(subject), diff)

    def digest(self, subject: Subject) -> str | None:
        return self._files.digest(self._file(subject), subject.head.fingerprint)

    def edits(self, subject: Subject) -> dict[str, Edit]:
        """Of the files that it names."""
        named = self._files.named_by(self._file(subject)) if self._edits else ()
        return {name: edit for name, edit in self._edits.items() if name in named}

    def is_all_lent(self, subject: Subject) -> bool:
        """Whether the base has it on loan with its kernel: in a lent file, or in its own."""
        if not (subject.base and subject.base.lent and "base" in subject.entries):
            return False
        others = self._files.named_by(self._file(subject)) - {self._file(subject)}
        return not others or bool(others & {*subject.entries["base"].variant.loan.files})

    def is_partial(self, subject: Subject, reached: Collection[Line]) -> bool:
        """Whether it runs a changed function, and has not come to all of its changed lines."""
        functions = (f for edit in self.edits(subject).values() for f in edit.functions)
        entered = (f for f in functions if f.has_run(reached) and not f.is_compiled)
        return any((f.file, line) not in reached for f in entered for line in f.new)

    def never_ran(self, traced: Collection[str], reached: set[Line], pool: Pool) -> Iterator[str]:
        """`reached` is of the benchmarks in `traced`. Any other that matters is run once."""
        launches = [launch for subject in self._subjects for launch in subject.head.launches]
        reached = reached | {(x.source.file, x.source.line) for x in launches if x.source}
        left = [
            function
            for name, edit in self._edits.items()
            if edit.functions
            and (name in self._files.named or (launches and not name.endswith(".py")))
            for function in edit.functions
        ]
        if any(suite.kind == "tests" for suite in self._head.project.suites):
            left = [function for function in left if not function.file.endswith(".py")]
        for subject in (s for s in self._subjects if s.head.id not in traced):
            left, entry = self._not_run(left, reached), subject.entries["head"]
            files = {function.file for function in left if function.file.endswith(".py")}
            if files and files & {*self.changed(subject)}:
                if subject.head.is_broken or subject.is_serial:
                    left = [function for function in left if function.file not in files]
                    continue
                with contextlib.suppress(Fault):
                    request = Reach(entry.target, tuple(files))
                    reached.update(workers.outside_rounds(pool, entry).call(request, entry.timeout))
        if names := [f"`{f.name}` ({f.file}:{min(f.lines)})" for f in self._not_run(left, reached)]:
            yield f"Changed, and not run by any benchmark or check: {some_of(names, 10)}."

    def _not_run(self, functions: Iterable[Function], reached: Collection[Line]) -> list[Function]:
        """A compiled function leaves no trace, so it counts as run unless its launches did not."""

        def may_have_run(function: Function) -> bool:
            lines = self._edits[function.file].lines if function.is_compiled else ()
            launch = re.compile(rf"\b{re.escape(function.name)}\[")
            places = [(function.file, n) for n, line in enumerate(lines, 1) if launch.search(line)]
            return bool(lines) and (not places or any(place in reached for place in places))

        return [f for f in functions if not (f.has_run(reached) or may_have_run(f))]

    @cached_property
    def _edits(self) -> dict[str, Edit]:
        bases = (s.entries["base"].variant for s in self._subjects if "base" in s.entries)
        base = min(bases, key=lambda variant: len(variant.loan.files), default=None)
        names = self._head.diff[:_MOST_EDITS] if base else ()
        edits = {
            n: Edit.between(base.project.root, self._head.project.root, n) for n in names if base
        }
        return {name: edit for name, edit in edits.items() if edit.functions or edit.constants}

    def _file(self, subject: Subject) -> str:
        entry = subject.entries["head"]
        return shown(entry.target.file, entry.variant.project.root)

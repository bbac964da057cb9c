"""Plans what an older commit is lent of a newer one's config and benchmarks. It writes nothing."""

import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from bench_action.config import Command, Config
from bench_action.paths import shown
from bench_action.results import renames
from bench_action.variants import benchmark_files
from bench_action.variants.project import Project, moved
from bench_action.variants.suites import Suite
from bench_action.variants.variant import Loan

_SOURCE_FOLDERS = ("src", ".", "python", "lib")


@dataclass(frozen=True)
class Draft:
    """A variant that has no folder yet. Its project's paths are those of the plain checkout."""

    project: Project
    loan: Loan = field(default_factory=Loan)

    def with_setup(self, setup: str | None) -> "Draft":
        config = self.project.config.model_copy(update={"setup": setup})
        return replace(self, project=replace(self.project, config=config))

    def but(self, **changes: tuple[str, ...]) -> "Draft":
        return replace(self, loan=replace(self.loan, **changes))  # type: ignore[arg-type]


class Lender:
    """`names` are the donor's files that may differ from the commit's own.

    With `replaces_all`, the donor's benchmarks take the place of those that the commit has.
    """

    def __init__(
        self, own: Project, donor: Project, names: Sequence[str], replaces_all: bool = False
    ) -> None:
        self._own, self._donor, self._names = own, donor, names
        self.own_files = set() if replaces_all else _suite_files(own, own.suites)
        """Those that the commit's own config finds benchmarks in."""
        self._has_own = bool(self.own_files or own.config.command) and not replaces_all
        self._has_config = bool(own.config.model_fields_set)
        self._offered = donor.suites_in(own.root)
        self._needs_files = replaces_all or not (self._has_own or _suite_files(own, self._offered))
        self._project = self._configured()

    @property
    def ruling(self) -> Config:
        """The config that judges. A commit with neither config nor benchmarks has no say."""
        if self.own_files or self._own.config.command or self._has_config:
            return self._own.config
        return self._project.config.model_copy(update={"drift": None})

    def for_own_benchmarks(self) -> list[Draft]:
        """In the order to try them. A new `setup` is part of the change, if it can be left out."""
        draft = Draft(self._project)
        if self._needs_files:
            patterns = [
                p for command in self._donor.config.command for p in command.benchmark_files
            ]
            draft = self._lent(replace(self._project, suites=self._offered), patterns)
        elif not self._has_own:
            draft = draft.but(stubs=self._stubs(draft.project))
        old, new = self._own.config.setup, self._donor.config.setup
        if old or not new or not self._has_own:
            return [draft.with_setup(old or new)]
        return [draft.with_setup(s) for s in ((None, new) if self._has_config else (new, None))]

    def for_new_benchmarks(self) -> list[Draft]:
        """The donor's suites and config, with the commit's code and its way to build that.

        The second also has the donor's helpers, for benchmarks that do not load without them.
        """
        old, new = self._project.config, self._donor.config
        config = new.model_copy(update={"python_path": old.python_path})
        project = replace(self._project, config=config, suites=self._offered)
        plain, helped = (
            self._lent(project, helpers=helpers).with_setup(old.setup or new.setup)
            for helpers in (False, True)
        )
        drafts = [plain] if plain.loan.files and not self._needs_files else []
        return [*drafts, helped] if helped.loan != plain.loan else drafts

    def for_command(self, command: Command, trusts_donor: bool) -> Draft | None:
        """With the donor's `benchmark_files`, where they differ.

        The patterns are policy: a change that named its own code would be compared with itself.
        """
        theirs = next((c for c in self._donor.config.command if c.id == command.id), None)
        patterns = (theirs if theirs and trusts_donor else command).benchmark_files
        loan = self._loan(patterns, ())
        if self._needs_files or not loan.files:
            return None
        return Draft(replace(self.for_own_benchmarks()[0].project, suites=[]), loan)

    def _lent(self, project: Project, patterns: Sequence[str] = (), helpers: bool = False) -> Draft:
        files = benchmark_files.of_suites(self._donor, self._names, self._own.root, helpers)
        return Draft(project, replace(self._loan(patterns, files), stubs=self._stubs(project)))

    def _loan(self, patterns: Sequence[str], more: Collection[str]) -> Loan:
        donor, root = self._donor.root, self._own.root
        named = benchmark_files.matching(self._donor, self._names, patterns)
        lent = benchmark_files.differing(donor, sorted({*named, *more}), root)
        if not lent:
            return Loan()
        removed = benchmark_files.renamed_to(donor, set(lent).intersection(named), named, root)
        return Loan(tuple(lent), donor, tuple(removed))

    def _configured(self) -> Project:
        """The commit's project, with the keys and commands that its config lacks."""
        own, donor = self._own, self._donor
        old, new = own.config, donor.config
        beside = moved(donor.folder, donor.root, own.root)
        folder = own.folder if self._has_config else beside
        known = {command.id for command in old.command}
        now = [command.id for command in new.command]
        known.update(renames.new_ids(old.renames | new.renames, known, now).values())
        commands = [c for c in new.command if c.id not in known and folder == beside]
        config = (old if self._has_own else new).model_copy(
            update={
                "python_path": self._python_path(),
                "setup": old.setup,
                "env": list(dict.fromkeys([*old.env, *new.env])),
                "command": [*old.command, *commands],
            }
        )
        more = [suite for suite in self._offered if _suite_files(own, [suite]) - self.own_files]
        return replace(
            own,
            folder=folder,
            config=config,
            config_name=own.config_name if self._has_config else donor.config_name,
            suites=[*more, *own.suites] if self.own_files else more,
        )

    def _python_path(self) -> list[str]:
        """Its own, and then wherever it keeps the modules that the donor's leads to."""
        found = list(self._own.config.python_path)
        for entry in (entry for entry in self._donor.config.python_path if entry not in found):
            # What its own benchmarks import must stay what it was.
            folders = (*found, ".") if self._has_own else found
            held = {
                folder: set(_modules(self._own.root / folder))
                for folder in (*folders, entry, *_SOURCE_FOLDERS)
            }
            homes = {
                next((folder for folder in held if name in held[folder]), entry)
                for name in _modules(self._donor.root / entry)
            }
            found += sorted((homes or {entry}) - set(found), key=lambda home: (home == entry, home))
        return found

    def _stubs(self, project: Project) -> tuple[str, ...]:
        entries = project.config.python_path
        folders = [project.root / folder for folder in (*entries, ".")]
        return tuple(
            os.path.normpath(f"{entry}/{name}.py")
            for entry in sorted(set(self._donor.config.python_path).intersection(entries))
            for name in _modules(self._donor.root / entry)
            if not any((f / name).exists() or os.path.lexists(f / f"{name}.py") for f in folders)
        )


def with_benchmarks_of_base(head: Project, base: Project, edited: Collection[str]) -> Draft:
    """The head's code, with the benchmark files `edited` as the base has them."""
    lent = tuple(name for name in sorted(edited) if (base.root / name).is_file())
    removed = tuple(sorted(set(edited).difference(lent)))
    return Draft(replace(head, suites=base.suites_in(head.root)), Loan(lent, base.root, removed))


def _suite_files(project: Project, suites: Sequence[Suite]) -> set[str]:
    present = (suite for suite in suites if suite.path.exists())
    return {shown(file, project.root) for suite in present for file in suite.files()}


def _modules(folder: Path) -> Iterator[str]:
    names = (file.stem for file in folder.glob("*.py"))
    packages = (file.parent.name for file in folder.glob("*/__init__.py"))
    return (name for name in (*names, *packages) if name.isidentifier() and name[:2] != "__")

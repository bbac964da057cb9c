"""Completes a commit's project with what it lacks of a later one's."""

import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from bench_action.config import Command, Config
from bench_action.paths import shown
from bench_action.pipeline.lending import files
from bench_action.results import renames
from bench_action.results.model import Spec
from bench_action.variants.project import Project, Suite
from bench_action.variants.working_tree import writing

_SOURCE_FOLDERS = ("src", ".", "python", "lib")
_STAND_IN = 'raise ModuleNotFoundError("this commit has no module {0}", name="{0}")\n'


@dataclass(frozen=True)
class Loan:
    """Files are named from the checkout's root."""

    project: Project
    """With all that was lent."""
    own: Project
    own_files: Collection[str] = ()
    """Those that its own config finds benchmarks in."""
    files: Collection[str] = ()
    """Those that were written into the checkout."""
    withholds_setup: bool = False

    @property
    def has_own(self) -> bool:
        return bool(self.own_files or self.own.config.command)

    @property
    def ruling(self) -> Config:
        """The config that judges. A commit with neither config nor benchmarks has no say."""
        if self.has_own or self.own.config.model_fields_set:
            return self.own.config
        return self.project.config.model_copy(update={"drift": None})

    @property
    def has_lent_setup(self) -> bool:
        return self.project.config.setup != self.own.config.setup

    def is_lent(self, spec: Spec) -> bool:
        if spec.command:
            return all(
                command.id != (spec.was_in or spec.command) for command in self.own.config.command
            )
        return spec.source is None or spec.source.file not in self.own_files


def granted(
    own: Project, donor: Project, names: Sequence[str], wholly: bool = False, setup: bool = False
) -> Loan:
    """`names` are the donor's files that may differ.

    `wholly` puts them in the place of the commit's own. `setup` lends that key to a commit whose
    config does without, which would otherwise hide what adding it does.
    """
    old, new = own.config, donor.config
    own_files = set() if wholly else _benchmark_files(own, own.suites)
    has_own = bool(own_files or old.command) and not wholly
    has_config = bool(old.model_fields_set)
    folder = own.folder if has_config else there(donor.folder, donor, own.root)
    is_beside = folder == there(donor.folder, donor, own.root)
    known = {command.id for command in old.command}
    now = [command.id for command in new.command]
    known.update(renames.between(old.renames | new.renames, known, now).values())
    commands = [command for command in new.command if command.id not in known and is_beside]
    config = (old if has_own else new).model_copy(
        update={
            "python_path": _python_path(own, donor, has_own),
            "setup": old.setup or (new.setup if setup or not (has_config and has_own) else None),
            "env": list(dict.fromkeys([*old.env, *new.env])),
            "command": [*old.command, *commands],
        }
    )
    offered, lent = suites_in(own.root, donor), []
    if wholly or not (has_own or _benchmark_files(own, offered)):
        patterns = [pattern for command in new.command for pattern in command.benchmark_files]
        lent = lend(donor, names, own.root, patterns, with_suites=True)
    more = [suite for suite in offered if _benchmark_files(own, [suite]) - own_files]
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
    project = replace(
        own,
        folder=folder,
        config=config,
        config_name=own.config_name if has_config else donor.config_name,
        suites=[*more, *(own.suites if own_files else ())],
    )
    if not has_own:
        bar_installed_copies(project, donor)
    return Loan(project, own, own_files, lent, bool(new.setup and not config.setup))


def lend(
    donor: Project, names: Sequence[str], root: Path, patterns: Sequence[str], with_suites: bool
) -> list[str]:
    """Copies the files that match, and perhaps the suites', where they differ. Returns those."""
    named = files.matching(donor, names, patterns)
    wanted = {*named, *(files.of_suites(donor, names, root) if with_suites else ())}
    lent = files.differing(donor.root, sorted(wanted), root)
    files.drop_renamed(donor.root, set(lent).intersection(named), named, root)
    files.copy(donor.root, lent, root)
    return lent


def patterns_of(command: Command, donor: Project, trusts_donor: bool) -> Sequence[str]:
    """They are policy: a change that named its own code would be compared with itself."""
    theirs = [other for other in donor.config.command if other.id == command.id]
    return (theirs[0] if theirs and trusts_donor else command).benchmark_files


def suites_in(root: Path, donor: Project) -> list[Suite]:
    return [replace(suite, path=there(suite.path, donor, root)) for suite in donor.suites]


def there(path: Path, donor: Project, root: Path) -> Path:
    is_tracked = path.is_relative_to(donor.root) and "site-packages" not in path.parts
    return root / path.relative_to(donor.root) if is_tracked else path


def bar_installed_copies(project: Project, donor: Project) -> None:
    """Where a commit is older than a package, the environment's copy must not pass for its own."""
    entries = project.config.python_path
    for entry in set(donor.config.python_path).intersection(entries):
        for name in _modules(donor.root / entry):
            places = (project.root / folder / name for folder in (*entries, "."))
            file = project.root / entry / f"{name}.py"
            is_absent = not any(p.exists() or os.path.lexists(f"{p}.py") for p in places)
            if is_absent and file.resolve().is_relative_to(project.root.resolve()):
                with writing(file):
                    file.parent.mkdir(parents=True, exist_ok=True)
                    file.write_text(_STAND_IN.format(name))


def _benchmark_files(project: Project, suites: Sequence[Suite]) -> set[str]:
    present = (suite for suite in suites if suite.path.exists())
    return {shown(file, project.root) for suite in present for file in suite.files()}


def _python_path(own: Project, donor: Project, has_own: bool) -> list[str]:
    """Its own, and then wherever it keeps the modules that the donor's leads to."""
    found = list(own.config.python_path)
    for entry in (entry for entry in donor.config.python_path if entry not in found):
        # What its own benchmarks import must stay what it was.
        folders = (*found, *["."] * has_own, entry, *_SOURCE_FOLDERS)
        held = {folder: set(_modules(own.root / folder)) for folder in folders}
        homes = {
            next((folder for folder in held if name in held[folder]), entry)
            for name in _modules(donor.root / entry)
        }
        found += sorted((homes or {entry}) - set(found), key=lambda home: (home == entry, home))
    return found


def _modules(folder: Path) -> Iterator[str]:
    names = (file.stem for file in folder.glob("*.py"))
    packages = (file.parent.name for file in folder.glob("*/__init__.py"))
    return (name for name in (*names, *packages) if name.isidentifier() and name[:2] != "__")

"""Finds a checkout's config and suites."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from bench_action import config, git
from bench_action.config import Config
from bench_action.errors import UserError, did_you_mean
from bench_action.paths import builtin_suite, shown
from bench_action.variants.suites import TESTS, Suite, split

BUILTIN = "builtin"

_COMPILED = {".c", ".cc", ".cpp", ".cu", ".pyx", ".rs", ".f90"}
_BUILD_FILES = ("setup.py", "setup.cfg", "pyproject.toml")
_COMPILER = re.compile(
    rb"ext[-_]modules|build_ext|extension|cython|cffi|pybind|nanobind|meson|scikit.build|skbuild"
    rb"|cmake|maturin|setuptools.rust|\.build\.(\S+\.)?hooks\.custom|build\.py",
    re.IGNORECASE,
)


def moved(path: Path, source: Path, root: Path) -> Path:
    """A path of the checkout `source`, in the checkout `root`."""
    is_tracked = path.is_relative_to(source) and "site-packages" not in path.parts
    return root / path.relative_to(source) if is_tracked else path


@dataclass(frozen=True)
class Project:
    root: Path
    folder: Path
    """Where commands run: beside bench.toml, or at the root."""
    config: Config
    config_name: str
    suites: list[Suite]

    @property
    def unit_tests(self) -> list[Suite]:
        return [suite for suite in self.suites if suite.kind == TESTS]

    def suites_in(self, root: Path) -> list[Suite]:
        """Its suites, in another checkout."""
        return [replace(suite, path=moved(suite.path, self.root, root)) for suite in self.suites]

    def moved_to(self, root: Path) -> "Project":
        folder = moved(self.folder, self.root, root)
        return replace(self, root=root, folder=folder, suites=self.suites_in(root))

    @cached_property
    def python_path(self) -> list[str]:
        """Another tool's suite takes the project as installed. Pure Python needs no build."""
        settings = self.config
        if settings.python_path or settings.setup or not any(s.kind for s in self.suites):
            return settings.python_path
        for folder, pattern in ((self.folder / "src", "*/**/"), (self.folder, "*/")):
            if any(folder.glob(f"{pattern}__init__.py")):
                return [] if self._compiles(folder) else [os.path.relpath(folder, self.root)]
        return []

    def _compiles(self, folder: Path) -> bool:
        """A C file may be mere data, so its build must ask for a compiler too."""
        builds = (top / name for top in {self.folder, self.root} for name in _BUILD_FILES)
        if not any(file.is_file() and _COMPILER.search(file.read_bytes()) for file in builds):
            return False
        tops = {self.folder / "src", *(file.parent for file in folder.glob("*/__init__.py"))}
        return any(file.suffix in _COMPILED for top in tops for file in top.rglob("*"))


@dataclass(frozen=True)
class Address:
    """How a user named a project. The same address finds it in another checkout."""

    root: Path
    cwd: Path
    in_repository: bool
    suites: tuple[str, ...] = ()
    config: Path | None = None

    @classmethod
    def of(cls, cwd: Path, suites: Sequence[str], config_path: Path | None) -> "Address":
        cwd = cwd.resolve()
        root = git.root_of(cwd)
        named = config_path and (cwd / config_path).resolve()
        return cls(root or cwd, cwd, root is not None, tuple(suites), named)

    def open(self) -> Project:
        """The working tree's project. Whatever is missing is an error."""
        project = self.open_in(self.root)
        for suite in project.suites:
            name = shown(suite.path, self.root)
            if not suite.path.exists():
                hint = did_you_mean(suite.path.name, [p.name for p in suite.path.parent.glob("*")])
                raise UserError(
                    f"there is no suite at {name}.{hint} Name one on the command line or as "
                    f"`suite` in {config.FILE_NAME}, run `bench-action init`, or try `{BUILTIN}`."
                )
            if not suite.files():
                raise UserError(f"{name}: has no {suite.wanted}. Add one, or name another suite.")
        return project

    def open_in(self, root: Path) -> Project:
        """The same project in any commit's checkout, where any of it may be missing."""
        there = partial(moved, source=self.root, root=root)
        kinds: dict[Path, list[str]] = {}

        def locate(name: str, folder: Path) -> Path:
            kind, rest = split(name)
            place = builtin_suite() if name == BUILTIN else there((folder / rest).resolve())
            kinds.setdefault(place, []).append(kind)
            return place

        candidates = [self.config] if self.config else config.candidates(self.cwd, self.root)
        path = next((p for p in candidates if there(p).exists()), None)
        if root == self.root:
            path = self.config or path
        settings = config.load(there(path)) if path else Config()
        folder = path.parent if path else self.root

        if self.suites:
            places = [locate(name, self.cwd) for name in self.suites]
        elif settings.suite is not None:
            places = [locate(name, folder) for name in settings.suite]
        else:
            places = [locate("kernels", folder if path else self.cwd)]
            if not (path or places[0].exists()):
                # Never in a repository: a misplaced suite must not leave a gate green for ever.
                places = [locate("kernels" if self.in_repository else BUILTIN, self.root)]
            elif settings.command and not Suite(places[0], None).files():
                places = []

        # A suite's own bench.toml gives its default tag, and all else if the project has none.
        own = {p: p / config.FILE_NAME for p in places if (p / config.FILE_NAME).is_file()}
        owned = {place: config.load(file) for place, file in own.items()}
        name = shown(there(path), root) if path else config.FILE_NAME
        if path is None and own:
            first = next(iter(own))
            settings, name = owned[first], shown(own[first], root)
        project_tag = settings.default_tag if path else None
        suites = [
            Suite(p, project_tag or (owned[p].default_tag if p in owned else None), kind)
            for p in dict.fromkeys(places)
            for kind in dict.fromkeys(kinds[p])
        ]
        return Project(root, there(folder), settings, name, suites)

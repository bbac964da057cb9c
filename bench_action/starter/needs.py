"""What the suites need: the project's own code, other packages, and a version of Python."""

import contextlib
import importlib.metadata
import os
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from bench_action.errors import UserError
from bench_action.starter import imports, packages
from bench_action.starter.packages import Package
from bench_action.starter.suites import Found
from bench_action.starter.tree import Tree, text_of
from bench_action.variants.interpreter import Interpreter
from bench_action.variants.isolation import SITE_VARIABLE

_INSTALLED_WITH_US = {"numpy", "scipy", "pyopencl"}
_ALWAYS_THERE = {"bench_action", "asv_runner", *_INSTALLED_WITH_US}
# No other name is guessed from an import: a stranger may own it on the index.
_WELL_KNOWN = {
    **{name: name for name in ("pytest", "torch", "triton", "pandas", "matplotlib", "packaging")},
    "yaml": "pyyaml",
    "sklearn": "scikit-learn",
    "skimage": "scikit-image",
    "PIL": "pillow",
    "dateutil": "python-dateutil",
    "attr": "attrs",
    "bs4": "beautifulsoup4",
}
_UNDER_PYTEST = ("pytest", "tests")
_PLUGINS = {"pytest-benchmark", "pytest-codspeed"}


@dataclass
class Needs:
    python_path: list[str] = field(default_factory=list)
    setup: list[str] = field(default_factory=list)
    requirements: list[Requirement] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)
    """The same for the action's input, where a file may stand for several."""
    of_ours: list[Requirement] = field(default_factory=list)
    """Further ones that bench-action's environment has, and the project's own may not."""
    python: SpecifierSet = field(default_factory=SpecifierSet)
    files: set[Path] = field(default_factory=set)
    """The project's own that the suites import."""

    def allows(self, minor: str) -> bool:
        return any(self.python.contains(f"{minor}.{patch}") for patch in (0, 99))

    def is_allowed(self, python: Interpreter) -> bool:
        return self.python.contains(python.version, prereleases=True)

    def version_for_workflow(self, python: Interpreter) -> str:
        """That of `python`, where the project allows it."""
        own = python.version.rpartition(".")[0]
        return next(filter(self.allows, (own, "3.13", "3.12", "3.14", "3.11")), own)

    def missing(self, python: Interpreter) -> list[str]:
        """The requirements that it does not have."""
        versions = {_name_of(each): each.version for each in reversed([*python.distributions()])}
        wanted = (*self.requirements, *self.of_ours)
        return [str(each) for each in wanted if not _is_met(each, python, versions)]

    @property
    def lines_for_own_environment(self) -> list[str]:
        """The action makes one only where it is given requirements."""
        return [*self.lines, *map(str, self.of_ours)] or ["asv-runner"]


class Reader:
    """Of the packages in a repository, as seen from one of its folders."""

    def __init__(self, repository: Tree, folder: Path, pythons: Sequence[Interpreter]) -> None:
        self._pythons = pythons
        self._repository = repository
        self._folder = folder
        self._packages: dict[Path, Package] = {}

    def unknown(self, suite: Found, file: Path) -> list[str]:
        """What a file imports, and nothing says where to get."""
        owners = self._with_siblings(self._owners(file))
        modules = self._imports(file, owners).modules - _ALWAYS_THERE
        return sorted(name for name in modules if not self._providing(name, owners, suite))

    def needs(self, suites: list[Found]) -> Needs:
        used: dict[Path, Package] = {}
        wanted: list[Requirement] = []
        needs, looked_up, imported = Needs(), set[str](), set[str]()
        for suite in suites:
            owners = self._with_siblings(self._owners(suite.files[0]))
            by_file = [self._imports(file, owners) for file in self._starts(suite)]
            own = {file for one in by_file for file in one.files}
            needs.files |= own
            looked_up |= {canonicalize_name(name) for one in by_file for name in one.looked_up}
            # Kernels that import nothing of the project's need none of its dependencies.
            home = self._folder / suite.path
            if suite.kind or any(not file.is_relative_to(home) for file in own):
                used |= {package.folder: package for package in owners}
            modules = {name for one in by_file for name in one.modules}
            imported |= modules | (set() if suite.kind else {"numpy"})
            if not suite.kind and _mention(r"\.opencl\(", own):
                imported.add("pyopencl")
            modules -= _ALWAYS_THERE
            modules |= {"pytest"} if suite.kind in _UNDER_PYTEST else set()
            wanted += filter(None, (self._providing(m, owners, suite) for m in sorted(modules)))
            wanted += _of_the_tool(suite, owners)

        in_files = set()
        for package in used.values():
            needs.python &= package.python
            if package.is_built:
                place = shlex.quote(self._from_here(package.folder))
                needs.setup.append(f'pip install --no-deps --target "${SITE_VARIABLE}" {place}')
            else:
                root = self._repository.folder
                needs.python_path.append(package.source.relative_to(root).as_posix())
                if package.name in looked_up:
                    needs.setup.append(_metadata(package))
            if package.required_in:
                needs.lines.append(os.path.relpath(package.required_in, self._folder))
                in_files |= {str(each) for each in package.required}
        required = [each for package in used.values() for each in package.required]
        names = {_name(each) for each in required}
        extra = {_name(each): each for each in reversed(wanted) if _name(each) not in names}
        ours = {package.name for package in used.values()}
        chosen = {str(each): each for each in (*required, *(extra[n] for n in sorted(extra)))}
        needs.requirements = [r for r in chosen.values() if _name(r) not in ours and _is_plain(r)]
        needs.lines += [str(each) for each in needs.requirements if str(each) not in in_files]
        undeclared = imported & _INSTALLED_WITH_US - {*ours, *map(_name, needs.requirements)}
        needs.of_ours = [Requirement(name) for name in sorted(undeclared)]
        return needs

    def _starts(self, suite: Found) -> set[Path]:
        above = {f for file in suite.files for f in file.parents if f.is_relative_to(self._folder)}
        conftests = (folder / "conftest.py" for folder in above if suite.kind in _UNDER_PYTEST)
        return {*suite.files, *filter(Path.is_file, conftests)}

    def _imports(self, file: Path, owners: list[Package]) -> imports.Imports:
        sources = (package.source for package in owners)
        roots = [*sources, file.parent, self._folder, self._repository.folder]
        return imports.of(file, list(dict.fromkeys(roots)))

    def _owners(self, file: Path) -> list[Package]:
        """The nearest package above it that has a name, or else the folder."""
        above = (folder for folder in file.parents if folder.is_relative_to(self._folder))
        named = (p for f in above if _has_manifest(f) and (p := self._package(f)).name)
        return [next(named, None) or self._package(self._folder)]

    def _with_siblings(self, owners: list[Package]) -> list[Package]:
        """A dependency that the repository holds is taken from each side's own checkout."""
        for package in owners:  # grows
            for each in package.required:
                if (sibling := self._by_name.get(_name(each))) and sibling not in owners:
                    owners.append(sibling)
        return owners

    def _providing(self, module: str, owners: list[Package], suite: Found) -> Requirement | None:
        sure = [*sorted(self._installed.get(module, ())), *filter(None, [_WELL_KNOWN.get(module)])]
        names = {canonicalize_name(name) for name in (module, *sure)}
        declared = [r for p in owners for listed in (p.required, *p.optional) for r in listed]
        offers = (*declared, *packages.requirements_among([*suite.listed, *sure]))
        return next((each for each in offers if _name(each) in names), None)

    def _package(self, folder: Path) -> Package:
        if folder not in self._packages:
            self._packages[folder] = packages.read(folder)
        return self._packages[folder]

    def _from_here(self, folder: Path) -> str:
        path = os.path.relpath(folder, self._folder)
        return path if path.startswith(".") else f"./{path}"

    @cached_property
    def _by_name(self) -> dict[str, Package]:
        found: dict[str, Package] = {}
        for path in self._repository.named(*packages.MANIFESTS):
            # What tests hold may be broken on purpose, or pose as another package.
            with contextlib.suppress(UserError):
                if not any(part.startswith("test") for part in path.parts):
                    package = self._package(self._repository.folder / path.parent)
                    found.setdefault(package.name, package)
        return found

    @cached_property
    def _installed(self) -> dict[str, set[str]]:
        """The packages that hold each top-level module."""
        found: dict[str, set[str]] = {}
        for each in (each for python in self._pythons for each in python.distributions()):
            files = (file for file in each.files or () if file.suffix in (".py", ".so"))
            for module in {file.parts[0].partition(".")[0] for file in files}:
                found.setdefault(module, set()).add(_name_of(each))
        return found


def _of_the_tool(suite: Found, owners: list[Package]) -> Iterator[Requirement]:
    if suite.kind == "pytest":
        # The project's pytest options may be those of any plugin that it installs with this one.
        groups = (listed for package in owners for listed in package.optional)
        group = next((g for g in groups if _PLUGINS & set(map(_name, g))), None)
        plugins = group or [Requirement("pytest-benchmark")]
        yield from (each for each in plugins if _name(each).startswith("pytest-"))
    if suite.kind == "asv" and _mention(r"def mem_", suite.files):
        yield Requirement("pympler")


def _metadata(package: Package) -> str:
    """A command after which `importlib.metadata` knows the package. It needs no network."""
    version = package.version if re.fullmatch(r"[\w.+]+", package.version) else "0"
    name = re.sub(r"\W", "_", package.name)
    folder = f'"${SITE_VARIABLE}/{name}-{version}.dist-info"'
    return (
        f"mkdir -p {folder} # the code asks for its own version\n"
        f"printf 'Name: {name}\\nVersion: {version}\\n' > {folder}/METADATA"
    )


def _mention(pattern: str, files: Iterable[Path]) -> bool:
    return any(re.search(pattern, text_of(file)) for file in files)


def _has_manifest(folder: Path) -> bool:
    return any((folder / name).is_file() for name in packages.MANIFESTS)


def _name(requirement: Requirement) -> str:
    return canonicalize_name(requirement.name)


def _is_plain(requirement: Requirement) -> bool:
    """Neither a path, which the action refuses, nor text that GitHub would expand."""
    is_local = requirement.url and ("://" not in requirement.url or "file:" in requirement.url)
    return not is_local and "${" not in str(requirement) and str(requirement).isprintable()


def _name_of(distribution: importlib.metadata.Distribution) -> str:
    return canonicalize_name(distribution.name or "")


def _is_met(requirement: Requirement, python: Interpreter, versions: Mapping[str, str]) -> bool:
    minor = python.version.rpartition(".")[0]
    running = {"python_version": minor, "python_full_version": python.version}
    try:
        if requirement.marker and not requirement.marker.evaluate(running):
            return True
        return requirement.specifier.contains(versions[_name(requirement)], prereleases=True)
    except (ValueError, KeyError, TypeError):
        return False

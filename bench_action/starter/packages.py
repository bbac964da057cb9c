"""What a Python package says of itself in pyproject.toml, setup.cfg, setup.py and the like."""

import ast
import configparser
import contextlib
import re
import tomllib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name
from poetry.core.constraints.version import parse_constraint
from poetry.core.factory import Factory
from pydantic import BaseModel, Field, ValidationError

from bench_action import files
from bench_action.errors import UserError
from bench_action.starter.imports import parsed
from bench_action.starter.tree import SOURCE_BYTES, text_of

MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg")

_SOURCE_FOLDERS = ("src", "python", "lib")
# Compiled code, or a module that only a build writes.
_IS_BUILT = re.compile(
    r"^[^#\n]*(mesonpy|scikit.build|skbuild|maturin|setuptools.rust|ext.modules|cffi_modules"
    r"|cythonize|\b(write_to|version.file)\s*=)",
    re.M,
)
_REFUSED_BY_THE_ACTION = re.compile(r"^\s*(-e|--editable|-c|--constraint|[./]|file:)|--hash", re.M)


@dataclass
class Package:
    folder: Path
    name: str = ""
    version: str = ""
    python: SpecifierSet = field(default_factory=SpecifierSet)
    required: list[Requirement] = field(default_factory=list)
    required_in: Path | None = None
    """The requirements file that they come from, if the action can take it as it is."""
    optional: list[list[Requirement]] = field(default_factory=list)
    """Extras and groups; and whatever looks like a requirement where setup.py computes them."""
    source_folders: list[str] = field(default_factory=list)
    is_built: bool = False

    @property
    def source(self) -> Path:
        """The folder to import it from."""
        for name in (*self.source_folders, *_SOURCE_FOLDERS):
            place = self.folder / name
            is_inside = place.resolve().is_relative_to(self.folder.resolve())
            if is_inside and not (place / "__init__.py").exists() and any(place.rglob("*.py")):
                is_flat = (self.folder / self.name.replace("-", "_") / "__init__.py").exists()
                return self.folder if is_flat and name not in self.source_folders else place
        return self.folder


class _Project(BaseModel):
    name: str = ""
    version: str = ""
    python: str = Field("", alias="requires-python")
    dependencies: list[str] = []
    extras: dict[str, list[str]] = Field({}, alias="optional-dependencies")


class _PyProject(BaseModel):
    project: _Project = _Project.model_validate({})
    groups: dict[str, list[object]] = Field({}, alias="dependency-groups")
    tool: dict[str, Any] = {}


def read(folder: Path) -> Package:
    package = Package(folder)
    for name, reader in zip(MANIFESTS, (_pyproject, _setup_py, _setup_cfg), strict=True):
        if (file := folder / name).is_file():
            text = files.read_text(file, SOURCE_BYTES)
            package.is_built |= bool(_IS_BUILT.search(text))
            try:
                reader(package, text)
            except ValidationError as error:
                raise UserError(f"{file}: {files.explain(error)}. Correct it.") from None
            except (tomllib.TOMLDecodeError, RecursionError) as error:
                raise UserError(f"{file}: is not valid TOML: {error}. Correct that line.") from None
            except (ValueError, TypeError, AttributeError, configparser.Error) as error:
                cause = " ".join(str(error).replace("^", "").replace("~~", "").split())
                raise UserError(f"{file}: {cause}. Correct that line.") from None
    package.name = canonicalize_name(package.name)
    for file in sorted([*folder.glob("*requirements*.txt"), *folder.glob("requirements/*.txt")]):
        lines = (re.split(r"(^|\s)(#|--|\\)", line)[0] for line in text_of(file).splitlines())
        listed = list(requirements_among(lines))
        if file == folder / "requirements.txt" and not package.required:
            package.required = listed
            package.required_in = None if _REFUSED_BY_THE_ACTION.search(text_of(file)) else file
        package.optional.append(listed)
    return package


def requirements_among(texts: Iterable[object]) -> Iterator[Requirement]:
    for text in texts:
        with contextlib.suppress(InvalidRequirement):
            if isinstance(text, str):
                yield Requirement(text.strip())


def _pyproject(package: Package, text: str) -> None:
    content = _PyProject.model_validate(tomllib.loads(text))
    project, tool = content.project, content.tool
    package.name = project.name or str(_at(tool, "poetry", "name") or "")
    package.version = project.version or str(_at(tool, "poetry", "version") or "")
    package.python = SpecifierSet(project.python)
    package.required = [Requirement(text) for text in project.dependencies]
    lists: list[Iterable[object]] = [*project.extras.values(), *content.groups.values()]
    package.optional += [list(requirements_among(texts)) for texts in lists]
    package.required += _of_poetry(package, _at(tool, "poetry", "dependencies"))
    if python := _at(tool, "poetry", "dependencies", "python"):
        with contextlib.suppress(InvalidSpecifier):  # `||` has no standard spelling
            package.python &= str(parse_constraint(str(python)))
    groups = _at(tool, "poetry", "group")
    for table in (
        _at(tool, "poetry", "dev-dependencies"),
        *(_at(groups, name, "dependencies") for name in (groups if type(groups) is dict else ())),
    ):
        package.optional.append(_of_poetry(package, table))
    where = _at(tool, "setuptools", "packages", "find", "where")
    places = [_at(tool, "setuptools", "package-dir", ""), *(where if type(where) is list else ())]
    package.source_folders += [p for p in places if isinstance(p, str) and "\0" not in p]


def _of_poetry(package: Package, table: object) -> list[Requirement]:
    found = [
        Factory.create_dependency(name, entry, root_dir=package.folder)
        for name, entries in (table.items() if isinstance(table, dict) else ())
        for entry in (entries if isinstance(entries, list) else [entries])
        if name != "python" and isinstance(entry, str | dict) and not _at(entry, "optional")
    ]
    return list(requirements_among(each.to_pep_508() for each in found))


def _setup_cfg(package: Package, text: str) -> None:
    parser = configparser.ConfigParser(
        interpolation=None, strict=False, inline_comment_prefixes="#"
    )
    parser.read_string(text, "setup.cfg")

    def lines(section: str, key: str) -> list[str]:
        return parser.get(section, key, fallback="").strip().splitlines()

    package.name = package.name or "".join(lines("metadata", "name"))
    package.python &= "".join(lines("options", "python_requires"))
    package.required += requirements_among(lines("options", "install_requires"))
    package.source_folders += lines("options.packages.find", "where")
    if parser.has_section(extras := "options.extras_require"):
        package.optional += [list(requirements_among(lines(extras, key))) for key in parser[extras]]


def _setup_py(package: Package, text: str) -> None:
    """It is read, and never run."""
    nodes = sorted(ast.walk(parsed(text)), key=lambda node: getattr(node, "lineno", 0))
    named = {ast.unparse(n.targets[0]): n.value for n in nodes if isinstance(n, ast.Assign)}
    given: dict[str | None, object] = {}
    for call in (n for n in nodes if isinstance(n, ast.Call)):
        for word in call.keywords if ast.unparse(call.func).endswith("setup") else ():
            with contextlib.suppress(ValueError, TypeError):
                given[word.arg] = ast.literal_eval(named.get(ast.unparse(word.value), word.value))
    package.name = package.name or str(given.get("name", ""))
    package.version = package.version or str(given.get("version", ""))
    package.python &= str(given.get("python_requires", ""))
    if isinstance(required := given.get("install_requires"), list | tuple):
        package.required += requirements_among(required)
    if isinstance(place := _at(given, "package_dir", ""), str) and "\0" not in place:
        package.source_folders.append(place)
    for items in (node.elts for node in nodes if isinstance(node, ast.List)):
        texts = (item.value for item in items if isinstance(item, ast.Constant))
        listed = list(requirements_among(texts))
        if any(each.specifier for each in listed):  # or they may be any words
            package.optional.append(listed)


def _at(table: object, *keys: str) -> object:
    for key in keys:
        table = table.get(key) if isinstance(table, dict) else None
    return table

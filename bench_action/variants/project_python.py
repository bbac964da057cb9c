"""Finds the interpreter that a project's benchmarks run in, and lends it what workers need."""

import importlib.metadata
import importlib.util
import os
import shlex
import shutil
import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from bench_action.errors import UserError
from bench_action.paths import cache_dir
from bench_action.variants import interpreter, uv
from bench_action.variants.interpreter import Interpreter
from bench_action.variants.isolation import Isolation
from bench_action.variants.project import Project

OVERRIDE = "BENCH_ACTION_PYTHON"
"""Takes the place of `python`, where a config has that. The action sets it."""
OLDEST = (3, 11)

_TOOLS = {"": "numpy", "pytest": "pytest", "tests": "pytest"}
"""By a suite's kind: what the project's environment must have."""
_COMPILED = {"pyinstrument": None, "greenlet": {"pytest", "script", "tests"}}
"""What workers use, each with the kinds of suite that cannot do without."""


def of(project: Project, scratch: Path) -> Interpreter:
    """`project` is the working tree's. Raises UserError where `python` is wrong."""
    found = named(project) if project.config.python else interpreter.ours()
    kinds = {suite.kind for suite in project.suites}
    if found == interpreter.ours():
        return found
    lent = scratch / "lent/site-packages"
    lent.mkdir(parents=True, exist_ok=True)
    for package in _to_lend(found, project, kinds):
        if not (link := lent / package.name).exists():
            link.symlink_to(package)
    return replace(found, sites=[str(lent), *found.sites])


def named(project: Project) -> Interpreter:
    """A path is from the config's folder; a bare name is looked for on the PATH."""
    name = os.environ.get(OVERRIDE) or str(project.config.python)
    path = Path(os.path.normpath(project.folder / os.path.expanduser(name)))  # noqa: PTH111 - no error
    if "/" not in name:
        path = Path(shutil.which(name) or path).absolute()
    start = f"{project.config_name}: python = '{name}'"
    if (path / "bin/python").exists():
        raise UserError(f'{start} is a folder. Write python = "{name.rstrip("/")}/bin/python".')
    if not path.exists():
        home = path.parent.parent if path.parent.name == "bin" else project.folder / ".venv"
        raise UserError(
            f"{start} does not exist. Correct it; or give the action `requirements`; or make that "
            f"environment, and install the project's packages in it:\n  {_create_command(home)}"
        )
    found = interpreter.at(path)
    if found is None or found.minor < OLDEST:
        cause = f"is Python {found.version}" if found else "does not run as Python 3"
        raise UserError(
            f"{start} {cause}, and benchmarks need {'.'.join(map(str, OLDEST))} or newer. Name "
            f"another, such as one made by:\n  {_create_command(project.folder / '.venv-bench')}"
        )
    return found


def require_tools(side: Isolation) -> None:
    """Call once its `setup` has run, which may install them."""
    project, python = side.project, side.parent
    own = (side.site, project.root, *(project.root / entry for entry in project.python_path))
    python = replace(python, search_path=[*map(str, own), *python.sites, *python.search_path])
    tools = {_TOOLS[suite.kind] for suite in project.suites if suite.kind in _TOOLS}
    if lacking := sorted(tool for tool in tools if not python.has(tool)):
        other = (
            "Install"
            if side.is_named
            else "Name the project's own interpreter as `python`, or install"
        )
        raise UserError(
            f"{project.config_name}: its suites need {' and '.join(lacking)}, which "
            f"{python.executable} lacks. {other} that:\n"
            f"  {install_command(python, lacking)}"
        )


def install_command(python: Interpreter, requirements: Iterable[str]) -> str:
    if python.has("pip"):
        return shlex.join([python.executable, "-m", "pip", "install", *requirements])
    return shlex.join(
        [uv.program(), "pip", "install", "--python", python.executable, *requirements]
    )


def _create_command(folder: Path) -> str:
    return shlex.join([sys.executable, "-m", "venv", str(folder)])


def _to_lend(python: Interpreter, project: Project, kinds: set[str]) -> Iterator[Path]:
    """Our own package, the asv-runner whose private parts we use, and what the project lacks."""
    yield from map(_folder_of, ("bench_action", "asv_runner"))
    for name, needed_by in _COMPILED.items():
        if python.has(name) or not kinds & (needed_by or kinds):
            continue
        if python.extension_suffix == interpreter.ours().extension_suffix:
            yield _folder_of(name)
            continue
        pin = f"{name}=={importlib.metadata.version(name)}"
        folder = cache_dir() / "packages" / f"{pin}{python.extension_suffix}" / "site-packages"
        try:
            uv.install_once(folder, [pin], python, project)
            yield folder / name
        except uv.Failure as failure:
            if needed_by:
                raise UserError(
                    f"{project.config_name}: its suites need {name} for Python {python.version}, "
                    f"which could not be fetched ({failure}). Install it:\n"
                    f"  {install_command(python, [name])}"
                ) from None


def _folder_of(package: str) -> Path:
    spec = importlib.util.find_spec(package)
    assert spec and spec.origin
    return Path(spec.origin).parent

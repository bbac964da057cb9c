"""Finds the environment that a project's packages are installed in."""

import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from bench_action.starter.needs import Needs
from bench_action.variants import interpreter
from bench_action.variants.interpreter import Interpreter
from bench_action.variants.project_python import OLDEST

USUAL = ".venv"

_OF_A_TOOL = ("pipx_metadata.json", "uv-receipt.toml")


def candidates(folder: Path, root: Path) -> list[Interpreter]:
    """The active one, and then those in the repository."""
    is_base = os.environ.get("CONDA_DEFAULT_ENV") == "base"
    active = os.environ.get("VIRTUAL_ENV") or (None if is_base else os.environ.get("CONDA_PREFIX"))
    homes = [Path(active).absolute()] if active else []
    for top in dict.fromkeys((folder, root)):
        marks = (*top.glob("*/pyvenv.cfg"), *top.glob("*/conda-meta"))
        homes += [*sorted(mark.parent for mark in marks), top / ".pixi/envs/default"]
    return list(_usable([home / "bin/python" for home in homes]))


def choose(found: Sequence[Interpreter], needs: Needs) -> Interpreter:
    """The one that lacks least. With none, the PATH's if that has all and ours has not."""
    if allowed := list(filter(needs.is_allowed, found)):
        return min(allowed, key=lambda python: len(needs.missing(python)))
    ours = interpreter.ours()
    if needs.is_allowed(ours) and not needs.missing(ours):
        return ours
    on_path = [Path(path).absolute() for path in map(shutil.which, ("python", "python3")) if path]
    complete = (p for p in _usable(on_path) if needs.is_allowed(p) and not needs.missing(p))
    return next(complete, ours)


def setting(python: Interpreter, needs: Needs, folder: Path, root: Path) -> str | None:
    """The value of `python`, so written that it suits other checkouts too where it can."""
    path, home = Path(python.executable), Path(os.environ.get("HOME") or "/")
    if path.is_relative_to(root):
        return os.path.relpath(path, folder)
    if python != interpreter.ours():
        return f"~/{path.relative_to(home)}" if home in path.parents[:-1] else str(path)
    # A project's packages have no place in a tool's environment, so one is to be made.
    is_a_tool = any(Path(sys.prefix, name).exists() for name in _OF_A_TOOL)
    is_unfit = needs.missing(python) or not needs.is_allowed(python)
    return f"{USUAL}/bin/python" if is_a_tool and is_unfit else None


def _usable(paths: Sequence[Path]) -> Iterator[Interpreter]:
    found = (interpreter.at(path) for path in paths if path.exists())
    return (python for python in found if python and python.minor >= OLDEST)

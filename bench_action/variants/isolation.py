"""Keeps each side to its own files, where the sides share a machine's paths and caches.

A side's own folder is a virtual environment over the project's, and holds its temporary folder.
"""

import contextlib
import os
import random
import re
import shlex
import shutil
import sys
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from string import Template
from typing import Any

from bench_action import git, scratch
from bench_action.hooks import imports, start
from bench_action.hooks.imports import Redirect
from bench_action.paths import PREFIX_VARIABLE, builtin_suite
from bench_action.variants import build_folders, hook, interpreter, overlay
from bench_action.variants.environment import child_environment
from bench_action.variants.interpreter import Interpreter
from bench_action.variants.project import Project

SITE_VARIABLE = "BENCH_SITE"
BOOKKEEPING = ("edited", "hook")
"""What a side's own folder holds that names the side, and that nothing is built into."""
TEMPORARY = "tmp"

_OF_THE_MACHINE = re.compile("(?!.*CACHE)((.*_)?HOME|TMPDIR|XDG_.*|VIRTUAL_ENV|CONDA_.*)")
_INSTALLS_ELSEWHERE = ("PIP_USER", "PIP_PREFIX", "PIP_TARGET", "PIP_PYTHON", "UV_SYSTEM_PYTHON")
_REST_OF_A_PATH = r"""(/[^:\s'";&|)]*)?(?![^:\s'";&|)])"""
_CREATING = threading.Lock()


@dataclass(frozen=True)
class Isolation:
    project: Project
    folder: Path
    """This side's own, for the length of the run."""
    others: tuple[Path, ...] = ()
    """The working tree and then the other sides' checkouts, where this side is a checkout."""
    is_working_tree: bool = True
    """Or a copy of it."""
    is_built: bool = False
    """Some side has a set-up or build command, so the sides may differ in what is compiled."""
    shared: tuple[Path, ...] = ()
    """What the working tree lends to both sides."""
    edited: tuple[str, ...] = ()
    """The files that the sides differ in."""
    parent: Interpreter = field(default_factory=interpreter.ours)
    """The project's environment."""
    is_named: bool = False
    """The config names that environment, so commands get it too."""

    @property
    def site(self) -> Path:
        """Where this side's Python packages are installed."""
        return self.folder / "site"

    @property
    def python(self) -> Path:
        """The interpreter of this side's workers."""
        return next(iter(self._overlays)) / "bin/python"

    def imports(self) -> dict[str, Any]:
        """The arguments of `hooks.imports.use_checkout`."""
        return self._terms | {"python_path": self.project.python_path}

    def variables(self) -> dict[str, str]:
        """What any of this side's processes may see."""
        # The environment's size shifts the stack, so no one size may serve every round.
        return self._variables | {"BENCH_PADDING": "x" * random.randrange(4096)}

    def lasting_settings(self) -> list[str]:
        """All that its commands start with, but for what each round draws anew."""
        variables = sorted(f"{name}={value}" for name, value in self._variables.items())
        return [str(self.project.folder), self.parent.executable, *variables]

    def command_variables(self, is_building: bool = False) -> dict[str, str]:
        return self.variables() | ({start.BUILDING: "1"} if is_building else {})

    def worker_variables(self) -> dict[str, str]:
        return self.variables() | {start.WORKER: "1"}

    def moved(self, text: str) -> str:
        """With each path into another checkout, or to a parent's script, made this side's own."""
        for spelling, folder in self._script_folders.items():
            if spelling in text:
                script = rf"(?<![\w./~}}-])(?:\./)?{re.escape(spelling)}/([\w.-]+)"
                text = re.sub(script, partial(_in_folder, folder), text)
        for other in self.others:
            for spelling in (spelling for spelling in _spellings(other) if spelling in text):
                path = re.escape(spelling) + _REST_OF_A_PATH
                text = re.sub(path, partial(self._own_word, other), text)
        return text

    def places_in(self, command: str) -> Iterator[Path]:
        """The programs on the PATH, and the absolute paths, that a command's words stand for."""
        variables = self.variables()
        with contextlib.suppress(ValueError):
            words = shlex.shlex(self.moved(command), posix=True, punctuation_chars=True)
            words.whitespace_split = True
            for word in (word.rpartition("=")[2] for word in words):
                word = Template(re.sub("^~/", "$HOME/", word)).safe_substitute(variables)
                found = word if "/" in word else shutil.which(word, path=variables["PATH"])
                if found and found.startswith("/"):
                    yield Path(os.path.realpath(found))

    def is_foreign(self, file: Path) -> bool:
        """Whether it is another checkout's, and not lent to this side."""
        return self._redirect.is_foreign(str(file))

    def foreign_program(self, command: str) -> Path | None:
        """One that a command names, and that is another checkout's."""
        foreign = (p for p in self.places_in(command) if self.is_foreign(p))
        return next((p for p in foreign if p.is_file() and self._redirect.may_differ(str(p))), None)

    @cached_property
    def _terms(self) -> dict[str, Any]:
        edited = self.folder / "edited"
        if self.others:
            self.folder.mkdir(parents=True, exist_ok=True)
            edited.write_bytes(os.fsencode("\0".join(self.edited)))
        ours = [Path(imports.__file__).resolve().parent.parent]
        ours += [suite.path for suite in self.project.suites if suite.path == builtin_suite()]
        # Tools' homes may be kept in the working tree.
        places = [v for name, v in os.environ.items() if _OF_THE_MACHINE.fullmatch(name)]
        places += [os.path.expanduser("~/.cache"), str(self.folder.parent)]  # noqa: PTH111 - no error
        ours += [p for p in (Path(os.path.realpath(x)) for x in places) if p not in self.others]
        return {
            "root": str(self.project.root),
            "site": str(self.site),
            "others": [str(other) for other in self.others],
            "shared": [str(place) for place in (*self.shared, *ours)],
            "edited": str(edited) if self.others else "",
            "is_built": self.is_built,
        }

    @cached_property
    def _redirect(self) -> Redirect:
        return Redirect(**self._terms)

    @cached_property
    def _overlays(self) -> dict[Path, list[Interpreter]]:
        """Each one's parents, by its prefix. The first runs workers, and the last commands.

        Commands mean the PATH's Python, and that need not be the one that we are installed in.
        """
        overlays = {self.folder: [self.parent]}
        if (found := self._python_on_path) and self.parent.sees(found):
            overlays[self.folder].append(found)
        elif found:
            overlays[self.folder / "commands"] = [found]
        with _CREATING:
            if not (start_folder := self.folder / "hook").exists():
                hook.write(start_folder, {k: v[0] for k, v in overlays.items()}, self.imports())
                for prefix, parents in overlays.items():
                    site = self.site if prefix == self.folder else prefix / "site-packages"
                    overlay.create(prefix, parents, site, start_folder)
                (self.folder / TEMPORARY).mkdir()
        return overlays

    @cached_property
    def _python_on_path(self) -> Interpreter | None:
        """`None` where it is left alone: asking it takes a while, and only commands install."""
        if self.is_named:
            return self.parent
        found = Path(shutil.which("python") or shutil.which("python3") or sys.executable)
        has_commands = self.is_built or self.project.config.command
        is_ours = found.parent == Path(sys.executable).parent
        return interpreter.at(found) if has_commands or is_ours else None

    @cached_property
    def _script_folders(self) -> dict[str, Path]:
        """Each overlay's, by the ways to write its parents'."""
        found: dict[str, Path] = {}
        for prefix, parents in self._overlays.items():
            for folder in (Path(parent.executable).parent for parent in parents):
                spellings = _spellings(folder)
                if self.others and folder.is_relative_to(self.others[0]):
                    there = self.project.root / folder.relative_to(self.others[0])
                    spellings.append(os.path.relpath(there, self.project.folder))
                found |= dict.fromkeys(spellings, prefix / "bin")
        return found

    @cached_property
    def _variables(self) -> dict[str, str]:
        variables = build_folders.shared_caches() | child_environment(self.project.config.env)
        if self.others:
            variables |= build_folders.own(self.project, self.folder, variables)
        variables = {
            name: self._own_value(name, value)
            for name, value in variables.items()
            if name not in _INSTALLS_ELSEWHERE
        }
        prefix, path = [*self._overlays][-1], variables.get("PATH", os.defpath)
        if self.is_named and imports.is_environment(self.parent.prefix):
            path = _search_path(Path(self.parent.executable).parent, path)
        if self._python_on_path:
            path, variables["VIRTUAL_ENV"] = _search_path(prefix / "bin", path), str(prefix)
        if Path(variables.get("UV_PROJECT_ENVIRONMENT", "")).is_absolute():
            variables["UV_PROJECT_ENVIRONMENT"] = str(prefix)
        if self.others:
            variables["TMPDIR"] = str(scratch.shortest(self.folder / TEMPORARY))
        if any(suite.kind == "asv" for suite in self.project.suites):
            commit = git.attempt(self.project.root, "rev-parse", "--quiet", "--verify", "HEAD")
            variables |= {"ASV_COMMIT": commit} if commit else {}
        return variables | {
            "PATH": _search_path(self.site / "bin", path),
            "PYTHONPATH": _search_path(self.folder / "hook", variables.get("PYTHONPATH")),
            SITE_VARIABLE: str(self.site),
            PREFIX_VARIABLE: sys.prefix,
        }

    def _own_value(self, name: str, value: str) -> str:
        if _OF_THE_MACHINE.fullmatch(name):
            return value
        if name.endswith("PATH"):
            # npm puts its tools there, and they are no more a side's than an environment is.
            entries = value.split(os.pathsep)
            return os.pathsep.join(e if "/node_modules/" in e else self._own(e) for e in entries)
        return self._own(self.moved(value))

    def _own_word(self, other: Path, found: re.Match[str]) -> str:
        path = f"{other}{found[1] or ''}"
        return found[0] if (own := self._own(path)) == path else own

    def _own(self, path: str) -> str:
        """Even where this side lacks it: nothing may be written to another checkout."""
        places = (os.path.normpath(path), os.path.realpath(path)) if path[:1] == "/" else ()
        place = next(filter(self._redirect.is_foreign, places), None)
        if place is None or self._is_a_link_out(place):
            return path
        other = max(filter(Path(place).is_relative_to, self.others))  # the innermost
        own = self.project.root / Path(place).relative_to(other)
        if os.path.isdir(Path(place).parent):  # noqa: PTH112 - no error
            with contextlib.suppress(OSError):
                own.parent.mkdir(parents=True, exist_ok=True)
        return f"{own}/" if path.endswith("/") else str(own)

    def _is_a_link_out(self, place: str) -> bool:
        return not self._redirect.is_foreign(os.path.realpath(place))


def _search_path(first: Path, rest: str | None) -> str:
    return f"{first}{os.pathsep}{rest}" if rest else str(first)


def _spellings(folder: Path) -> list[str]:
    """As a command may write it."""
    home = Path(os.environ.get("HOME") or "/")
    if home == Path("/") or not folder.is_relative_to(home) or folder == home:
        return [str(folder)]
    return [str(folder), *(f"{x}/{folder.relative_to(home)}" for x in ("~", "$HOME", "${HOME}"))]


def _in_folder(folder: Path, found: re.Match[str]) -> str:
    own = folder / found[1]
    return str(own) if own.is_file() else found[0]

"""Keeps each side to its own checkout, where the two share a machine's paths and caches."""

import contextlib
import os
import py_compile
import random
import re
import shlex
import shutil
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib.util import cache_from_source
from pathlib import Path
from string import Template
from types import ModuleType
from typing import Any

from bench_action.hooks import imports, watch
from bench_action.paths import builtin_suite
from bench_action.variants.environment import child_environment
from bench_action.variants.project import Project

SITE_VARIABLE = "BENCH_SITE"
BOOKKEEPING = ("edited", "hook", "build-hook")
"""What a side's own folder holds beside what was built for it."""

_SEARCH_PATHS = ("PATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH")
_OF_THE_MACHINE = re.compile("(.*_)?HOME|TMPDIR|XDG_.*|VIRTUAL_ENV|CONDA_.*|.*CACHE.*")
_CARGO_FOLDERS = {
    "target-dir": ("CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR"),
    "build-dir": ("CARGO_BUILD_BUILD_DIR",),
}
_HOOK = """\
import os, sys

if sys.version_info >= (3, 8):
    import _bench_action_imports

    redirect = _bench_action_imports.use_checkout(**{arguments!a})
    if redirect and {watched!a} in os.environ:
        import _bench_action_watch

        _bench_action_watch.Watch(redirect).until_exit()

# Let the module that this one hides run too.
sys.path.remove(os.path.dirname(__file__))
this = sys.modules.pop(__name__)
try:
    import sitecustomize
except ImportError:
    sys.modules[__name__] = this
"""


@dataclass(frozen=True)
class Isolation:
    project: Project
    folder: Path
    """This side's own, for the length of the run."""
    others: tuple[Path, ...] = ()
    """The other side's checkout and the working tree, where this side is a checkout."""
    is_working_tree: bool = True
    """Or a copy of it."""
    is_built: bool = False
    """Some side has a set-up or build command, so the sides may differ in what is compiled."""
    shared: tuple[Path, ...] = ()
    """What the working tree lends to both sides."""
    edited: tuple[str, ...] = ()
    """The files that the sides differ in."""

    @property
    def site(self) -> Path:
        """Where a set-up command may install Python packages for this side alone."""
        return self.folder / "site"

    def imports(self) -> dict[str, Any]:
        """The arguments of `worker.imports.use_checkout`."""
        return self._terms | {"python_path": self.project.python_path}

    def variables(self) -> dict[str, str]:
        """What any of this side's processes may see."""
        variables = dict(self._inherited)
        for name, value in variables.items():
            if name.endswith("PATH"):
                entries = value.split(os.pathsep)
                is_searched = name in _SEARCH_PATHS
                variables[name] = os.pathsep.join(self._own(e, is_searched) for e in entries)
            elif not _OF_THE_MACHINE.fullmatch(name):
                variables[name] = self.moved(value)
        variables["PATH"] = f"{self.site / 'bin'}{os.pathsep}{variables.get('PATH', os.defpath)}"
        variables[SITE_VARIABLE] = str(self.site)
        # The environment's size shifts the stack, so no one size may serve every round.
        variables["BENCH_PADDING"] = "x" * random.randrange(4096)
        return variables

    def command_variables(self, is_building: bool = False) -> dict[str, str]:
        """The environment of a command: any Python that it starts imports as a worker does."""
        return self._importing_from(self._hook(is_building))

    def worker_variables(self) -> dict[str, str]:
        """A worker imports NumPy and pyopencl as it starts, and the side may have its own."""
        return self._importing_from(self.site)

    def _importing_from(self, folder: Path) -> dict[str, str]:
        variables = self.variables()
        entries = (str(folder), variables.get("PYTHONPATH"))
        return variables | {"PYTHONPATH": os.pathsep.join(filter(None, entries))}

    def moved(self, text: str) -> str:
        """With each path into another checkout made this one's, where this one has it."""
        for other in (str(other) for other in self.others if str(other) in text):
            path = rf"{re.escape(other)}(/[^:\s'\";&|)]*)?(?![^:\s'\";&|)])"
            text = re.sub(path, lambda found: self._own(found[0]), text)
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

    def foreign_program(self, command: str) -> Path | None:
        """One that a command names, and that is another checkout's."""
        redirect = imports.Redirect(**self._terms)
        foreign = (p for p in self.places_in(command) if redirect.is_foreign(str(p)))
        return next((p for p in foreign if p.is_file() and redirect.may_differ(str(p))), None)

    @cached_property
    def _terms(self) -> dict[str, Any]:
        edited = self.folder / "edited"
        if self.edited:
            self.folder.mkdir(parents=True, exist_ok=True)
            edited.write_bytes(os.fsencode("\0".join(self.edited)))
        ours = [Path(imports.__file__).resolve().parent.parent]
        ours += [suite.path for suite in self.project.suites if suite.path == builtin_suite()]
        # Caches and tools' homes may be kept in the working tree.
        places = [v for name, v in os.environ.items() if _OF_THE_MACHINE.fullmatch(name)]
        places += [os.path.expanduser("~/.cache"), str(self.folder.parent)]  # noqa: PTH111 - no error
        ours += [p for p in (Path(os.path.realpath(x)) for x in places) if p not in self.others]
        return {
            "root": str(self.project.root),
            "site": str(self.site),
            "others": [str(other) for other in self.others],
            "shared": [str(place) for place in (*self.shared, *ours)],
            "edited": str(edited) if self.edited else "",
            "is_built": self.is_built,
        }

    @cached_property
    def _inherited(self) -> dict[str, str]:
        variables = child_environment(self.project.config.env)
        if self.others:
            # These name a build by its project alone, so one side would use the other's.
            variables["TORCH_EXTENSIONS_DIR"] = str(self.folder / "torch")
            for key, names in _CARGO_FOLDERS.items():
                place = self._cargo_folder(key, names, variables)
                if place and not place.is_relative_to(self.project.root):
                    variables[names[0]] = str(self.folder / f"cargo-{key}")
        return variables

    def _cargo_folder(
        self, key: str, names: tuple[str, ...], variables: Mapping[str, str]
    ) -> Path | None:
        """Where cargo has been told to build."""
        folder = self.project.folder
        if value := next(filter(None, map(variables.get, names)), None):
            return folder / value
        home = variables.get("CARGO_HOME") or f"{variables.get('HOME')}/.cargo"
        for place in (*(above / ".cargo" for above in (folder, *folder.parents)), Path(home)):
            for file in (place / "config", place / "config.toml"):
                with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
                    return place.parent / str(tomllib.loads(file.read_text())["build"][key])
        return None

    def _hook(self, is_building: bool) -> Path:
        folder = self.folder / ("build-hook" if is_building else "hook")
        if not folder.exists():
            folder.mkdir(parents=True)
            _lend(imports, folder / "_bench_action_imports.py")
            _lend(watch, folder / "_bench_action_watch.py")
            arguments = self.imports() | {"is_building": is_building}
            text = _HOOK.format(arguments=arguments, watched=watch.VARIABLE)
            (folder / "sitecustomize.py").write_text(text)
            py_compile.compile(str(folder / "sitecustomize.py"))
        return folder

    def _own(self, entry: str, even_if_absent: bool = False) -> str:
        """Where programs are looked for, another checkout's must not stand in for a missing one."""
        place = os.path.normpath(entry)
        if not imports.Redirect(**self._terms).is_foreign(place):
            return entry
        other = next(other for other in self.others if Path(place).is_relative_to(other))
        own = self.project.root / Path(place).relative_to(other)
        is_dropped = even_if_absent and "node_modules" not in own.parts
        return f"{own}{'/' * entry.endswith('/')}" if is_dropped or own.exists() else entry


def _lend(module: ModuleType, copy: Path) -> None:
    """With its bytecode: a Python under -B would compile it every time."""
    shutil.copy2(str(module.__file__), copy)
    compiled = Path(cache_from_source(str(copy)))
    try:
        compiled.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(cache_from_source(str(module.__file__)), compiled)
    except OSError:
        py_compile.compile(str(copy))

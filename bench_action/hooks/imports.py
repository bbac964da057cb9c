"""Makes each side import its own checkout's code.

An install of the project, editable or not, leads to one version of it. Left alone, both sides
would import that one, and every comparison would say "unchanged".

Commands load a copy of this file into whichever Python they start. So it stands alone, suits
Python 3.8, and avoids imports that would slow a start, such as pathlib.
"""
# ruff: noqa: PTH110, PTH112, PTH116, PTH117, PTH118, PTH120, PTH123, PTH206, PTH208

from __future__ import annotations

import os
import sys
from importlib.machinery import EXTENSION_SUFFIXES, ModuleSpec, PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence
    from types import ModuleType
    from typing import Any

_OURS = "bench_action"
_variables = vars(type(sys))["__dict__"].__get__
"""Asking a lazy module in the usual way would load all of it."""
_SOURCE_FOLDERS = ("", "src", "python", "lib")
_COMPILED_SOURCES = (
    *(".c", ".h", ".cc", ".cpp", ".cxx", ".hpp", ".cu", ".cuh"),
    *(".pyx", ".pxd", ".rs", ".go", ".zig", ".f", ".f90", ".s", ".S"),
)
_DIGEST = r"[A-Za-z0-9]{16}|[\w-]{40}"
_REMEDY = (
    "Build it for each side, with a line in bench.toml such as "
    "setup = 'pip install --no-deps --target \"$BENCH_SITE\" .'"
)
MIXED = "the sides' code is mixed up"
"""Begins the message of each such fault, in whichever process it arises."""


class WrongCheckout(Exception):
    """No ImportError: a project's fallback to pure Python would swallow that, and be timed."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"{MIXED}: {cause}")


class Redirect:
    """Sends imports that would land in another checkout, or in a shared copy, to this checkout."""

    def __init__(
        self,
        root: str,
        site: str,
        others: Sequence[str] = (),
        shared: Sequence[str] = (),
        edited: str = "",
        is_built: bool = False,
        is_building: bool = False,
    ) -> None:
        """`shared` lies in `others` and is this side's too. `edited` is a file that lists paths."""
        self._root = root
        self._others = others
        self._site = site
        self._shared = shared
        self._edited = edited
        self._is_built = is_built
        self._is_building = is_building
        self._packages: set[str] = set()
        self._compiled: set[str] = set()
        self._copies: dict[str, str | None] = {}

    def install(self) -> None:
        self._copies = dict(self._installed_copies())
        for finder in sys.meta_path:
            self._keep_from_building(finder)
        sys.meta_path.insert(0, self)

    def _keep_from_building(self, finder: Any) -> None:
        """Some editable installs build on import, and would do that in the working tree."""
        if self.is_foreign(str(getattr(finder, "_build_path", ""))):  # meson-python's
            finder._build_cmd, finder._verbose = ["true"], True  # or it writes a log there
            finder._work_to_do = lambda *_: False
        if getattr(finder, "rebuild_flag", False) and self.is_foreign(str(finder.path)):
            finder.rebuild_flag = False  # scikit-build-core's

    def is_foreign(self, place: str) -> bool:
        checkout = self._checkout_of(place)
        if checkout not in self._others or is_installed(place):
            return False
        if any(_is_within(place, f) and _is_within(f, checkout) for f in self._shared):
            return False
        while len(place) > len(checkout):
            if is_environment(place):
                return False
            place = os.path.dirname(place)
        return True

    def may_differ(self, file: str) -> bool:
        """Whether another checkout's file is a program, or one that the change edits."""
        name = file[len(self._checkout_of(file)) + 1 :]
        is_program = os.access(file, os.X_OK) or file.endswith(".so") or ".so." in name
        return is_program or name in self._edits()

    def is_built_for_both(self, library: str) -> bool:
        """Whether it was compiled during this run, from what may differ, to a place that both use.

        A compiler's cache is safe, and is known by the digests in its paths.
        """
        run_began = os.stat(os.path.dirname(self._root)).st_mtime
        scratch = os.path.dirname(os.path.dirname(self._site))
        if os.stat(library).st_mtime < run_began or is_installed(library):
            return False
        import re

        is_safe = _is_within(library, scratch) or re.search(_DIGEST, library)
        return not is_safe and any(name.endswith(_COMPILED_SOURCES) for name in self._edits())

    def moved(self, place: str) -> str:
        """The same place in this checkout, where it exists."""
        if not self.is_foreign(place):
            return place
        own = self._root + place[len(self._checkout_of(place)) :]
        return own if os.path.exists(own) else place

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name.partition(".")[0] == _OURS:
            return None
        try:
            spec = self._find(name, path, target)
            # With a build, one side may well have in Python what the other compiles.
            if spec is None or not (self._is_built or _is_compiled(spec)):
                self._refuse_if_compiled_elsewhere(name, spec, path)
        except WrongCheckout as error:
            if self._is_building:  # a build may look for what it is about to make
                raise ModuleNotFoundError(str(error), name=name) from None
            raise
        if spec is not None and not (self._is_building or _has_parent(name)):
            self._refuse_installed_copy(name, spec.origin or "")
        return spec

    def _find(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None
    ) -> ModuleSpec | None:
        # Build tools' finders go by the name alone, and would leave a package that is already ours.
        nearby = path if name.rpartition(".")[0] in self._packages else None
        spec = PathFinder.find_spec(name, nearby) if nearby else _look_in([self._site], name)
        if spec is not None and not self.is_foreign(spec.origin or ""):
            self._packages.add(name)
            return spec
        finders = (f for f in sys.meta_path if f is not self and hasattr(f, "find_spec"))
        spec = next(filter(None, (f.find_spec(name, path, target) for f in finders)), None)
        if spec is None or not (spec.origin and os.path.isabs(spec.origin)):
            folders = list((spec and spec.submodule_search_locations) or ())
            if spec is not None and any(map(self.is_foreign, folders)):  # a namespace package
                spec.submodule_search_locations = [self.moved(folder) for folder in folders]
            return spec
        file = os.path.realpath(spec.origin)  # some editable installs are links
        if not (file in self._copies or self.is_foreign(file)):
            return spec
        own = self._counterpart(name, file)
        if own is not None:
            self._packages.add(name)
            return own
        if self._copies.get(file, "") is None and name.rpartition(".")[0] not in self._packages:
            return spec  # from a wheel that the repository merely holds
        if file in self._copies or _is_compiled(spec):
            raise WrongCheckout(f"both sides would load '{name}' from {file}. {_REMEDY}")
        raise ModuleNotFoundError(
            f"'{name}' exists only outside this side's checkout. If it is generated, name the "
            "command as `setup` in bench.toml, or the file as `shared`",
            name=name,
        )

    def _counterpart(self, name: str, file: str) -> ModuleSpec | None:
        if self.moved(file) != file:
            from importlib.util import spec_from_file_location

            return spec_from_file_location(name, self.moved(file))
        project = self._copies.get(file) or self._root
        return _look_in([os.path.join(project, folder) for folder in _SOURCE_FOLDERS], name)

    def _refuse_if_compiled_elsewhere(
        self, name: str, spec: ModuleSpec | None, path: Sequence[str] | None
    ) -> None:
        """An extension built in place is ignored by git, so a fresh checkout lacks it."""
        if spec is not None and self._checkout_of(spec.origin or "") != self._root:
            return
        if name in self._compiled:
            raise WrongCheckout(f"'{name}' is compiled only in an install of one side. {_REMEDY}")
        own = [p for p in path or sys.path if self._checkout_of(p) == self._root]
        elsewhere = [other + place[len(self._root) :] for other in self._others for place in own]
        elsewhere = [place for place in elsewhere if not is_installed(place)]
        if _is_compiled(PathFinder.find_spec(name, elsewhere)):
            raise WrongCheckout(f"'{name}' is compiled only in another checkout. {_REMEDY}")

    def _refuse_installed_copy(self, name: str, file: str) -> None:
        """A copy from an index, or from a folder elsewhere, does not say that it is the project."""
        own = (self._root, os.path.dirname(self._site))
        is_elsewhere = os.path.isabs(file) and not any(_is_within(file, top) for top in own)
        if not (self._edited and is_elsewhere) or name in getattr(sys, "stdlib_module_names", ()):
            return
        for folder in _SOURCE_FOLDERS:
            package = os.path.join(folder, *name.split("."), "")
            marks = [package + "__init__.py"]
            if folder in ("", "src") or "." in name:
                marks.append(package[:-1] + ".py")
            is_ours = any(os.path.exists(os.path.join(self._root, mark)) for mark in marks)
            if is_ours and any(edit.startswith((package, *marks)) for edit in self._edits()):
                raise WrongCheckout(
                    f"the change edits '{name}', but both sides would load the installed copy, "
                    f'{file}. Set python_path = ["{folder or "."}"] in bench.toml; if it is '
                    f"compiled: {_REMEDY}"
                )

    def _edits(self) -> list[str]:
        if not self._edited:
            return []
        with open(self._edited, "rb") as names:
            return os.fsdecode(names.read()).split("\0")

    def _checkout_of(self, place: str) -> str:
        holders = (f for f in (self._root, self._site, *self._others) if _is_within(place, f))
        return max(holders, key=len, default="")

    def _installed_copies(self) -> Iterator[tuple[str, str | None]]:
        """The files that were installed from a checkout, each with its project's folder here."""
        own = os.path.dirname(self._site)
        for folder in (f for f in sys.path if is_installed(f) and not _is_within(f, own)):
            for entry in os.listdir(folder) if os.path.isdir(folder) else ():
                record = os.path.join(folder, entry, "RECORD")
                source, is_editable = _source_of(os.path.join(folder, entry))
                checkout = self._checkout_of(source)
                is_own_build = is_editable and checkout == self._root
                if not checkout or is_own_build or not os.path.exists(record):
                    continue
                project = self._root + source[len(checkout) :] if os.path.isdir(source) else None
                with open(record, encoding="utf-8") as lines:
                    for line in lines:
                        file = line.rsplit(",", 2)[0].strip('"')
                        if file.endswith(tuple(EXTENSION_SUFFIXES)):
                            self._compiled.add(file.partition(".")[0].replace(os.sep, "."))
                        # An editable install's own Python files are its import hooks.
                        if not (is_editable and os.sep not in file and file.endswith(".py")):
                            yield os.path.join(os.path.realpath(folder), file), project


def is_installed(place: str) -> bool:
    """Whether a file belongs to Python or its packages, which may sit inside a checkout."""
    return bool({"site-packages", "dist-packages"} & set(place.split(os.sep))) or any(
        _is_within(place, os.path.join(prefix, "lib")) for prefix in (sys.prefix, sys.base_prefix)
    )


def is_environment(folder: str) -> bool:
    """Whether it holds installed packages and their programs, which both sides are meant to use."""
    marks = ("pyvenv.cfg", "conda-meta", "activate")
    return any(os.path.exists(os.path.join(folder, mark)) for mark in marks)


def use_checkout(root: str, site: str, python_path: Sequence[str], **terms: Any) -> Redirect | None:
    """Import from `root` and from `site`, where its set-up installs, and from no other checkout.

    `terms` are `Redirect`'s. It is returned where there are other checkouts.
    """
    redirect = Redirect(root, site, **terms)
    if terms["others"] or terms.get("is_built"):
        redirect.install()
    sys.path[:] = [redirect.moved(entry) for entry in sys.path if entry != site]
    sys.path[:0] = [site, *(os.path.normpath(os.path.join(root, entry)) for entry in python_path)]
    if not terms.get("is_building"):  # pip would take what it finds there for installed
        # Last, so that unbuilt sources at the top of a repository do not hide an installed build.
        sys.path.append(root)
    return redirect if terms["others"] else None


def namespaces() -> dict[str, dict[str, Any]]:
    """Each loaded module's variables."""
    return {name: _variables(m) for name, m in list(sys.modules.items()) if _is_module(m)}


def module_files() -> dict[str, str]:
    """By the names of the loaded modules that have one, and of objects that stand in for them."""
    files = {}
    for name, module in list(sys.modules.items()):
        space = _variables(module) if _is_module(module) else getattr(module, "__dict__", {})
        if isinstance(file := space.get("__file__"), str):
            files[name] = file
    return files


def _is_module(value: object) -> bool:
    return issubclass(type(value), type(sys))


def refuse_foreign_modules() -> None:
    """Catch what got past the redirect, such as a module loaded by its absolute path."""
    for redirect in (finder for finder in sys.meta_path if isinstance(finder, Redirect)):
        prefixes = tuple(redirect._others)
        for name, file in module_files().items():
            if not file.startswith(prefixes):
                continue
            if name.partition(".")[0] not in (_OURS, "__main__") and redirect.is_foreign(file):
                raise WrongCheckout(
                    f"'{name}' was loaded from outside this side's checkout, so both sides would "
                    "time the same code. Import it by name, or by a path relative to the suite"
                )


def _look_in(folders: Sequence[str], name: str) -> ModuleSpec | None:
    """The module or regular package `name`, where `folders` hold top-level packages."""
    parents = name.split(".")[:-1]
    places = [os.path.join(folder, *parents) for folder in folders]
    places = [place for place in places if os.path.isdir(place)]
    spec = PathFinder.find_spec(name, places) if places and not _has_parent(name) else None
    return spec if spec is not None and spec.has_location else None


def _has_parent(name: str) -> bool:
    """Whether a regular package holds it, and so decides where it is."""
    return bool(getattr(sys.modules.get(name.rpartition(".")[0]), "__file__", None))


def _source_of(dist_info: str) -> tuple[str, bool]:
    """The local folder or wheel that pip installed from, or "", and whether it is editable."""
    origin = os.path.join(dist_info, "direct_url.json")
    if not (dist_info.endswith(".dist-info") and os.path.exists(origin)):
        return "", False
    import json
    from urllib.parse import unquote, urlsplit

    try:
        with open(origin, encoding="utf-8") as file:
            facts = json.load(file)
        url = urlsplit(facts["url"])
    except (OSError, ValueError, KeyError):
        return "", False
    source = os.path.realpath(unquote(url.path)) if url.scheme == "file" else ""
    return source, bool(facts.get("dir_info", {}).get("editable"))


def _is_compiled(spec: ModuleSpec | None) -> bool:
    return spec is not None and (spec.origin or "").endswith(tuple(EXTENSION_SUFFIXES))


def _is_within(place: str, folder: str) -> bool:
    return place == folder or place.startswith(folder + os.sep)

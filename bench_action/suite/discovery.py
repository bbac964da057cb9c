"""Importing benchmark files and finding their definitions."""

import importlib.util
import sys
from importlib.machinery import PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType

from bench_action.suite.decorator import DEFINITIONS, Definition

_FOR_CHILDREN = str(Path(__file__).with_name("spawned"))

_set_aside: dict[Path, dict[str, ModuleType]] = {}
"""For each folder entered so far, its modules that gave way to another's of the same name."""


class _UncachedLoader(SourceFileLoader):
    """Skips `__pycache__`, which misses an edit that keeps a file's size within one second."""

    def get_code(self, fullname: str) -> CodeType:
        return compile(self.get_data(self.path), self.path, "exec", dont_inherit=True)


def load(file: Path, suite: Path) -> list[Definition]:
    """The benchmarks in `file`, in source order.

    Folders act as packages, so `from ..common import x` works, even where the suite is just this
    file; so does a plain `import helper` of a file's neighbour.
    """
    folder = suite if suite.is_dir() else suite.parent
    parts = [part.replace(".", "_") for part in file.relative_to(folder).with_suffix("").parts]
    name = ".".join([package(folder), *parts])
    enter(file.parent)
    if _FOR_CHILDREN not in sys.path:
        sys.path.append(_FOR_CHILDREN)

    loader = _UncachedLoader(name, str(file))
    spec = importlib.util.spec_from_file_location(name, file, loader=loader)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    loader.exec_module(module)

    own = {id(v): v for v in vars(module).values() if getattr(v, "__module__", None) == name}
    return [
        d for value in own.values() for d in getattr(value, "__dict__", {}).get(DEFINITIONS, ())
    ]


def enter(folder: Path) -> None:
    """From now on, `import helper` means this folder's, though another folder has one too."""
    if sys.path[:1] == [str(folder)] and folder in _set_aside:
        return
    sys.path[:] = [str(folder), *(entry for entry in sys.path if entry != str(folder))]
    own = _set_aside.pop(folder, {})
    for name in {path.name.partition(".")[0] for path in folder.iterdir()} & sys.modules.keys():
        other = _home_of(sys.modules[name])
        if other in _set_aside and PathFinder.find_spec(name, [str(folder)]):
            family = [key for key in sys.modules if key.partition(".")[0] == name]
            _set_aside[other] |= {key: sys.modules.pop(key) for key in family}
    sys.modules.update(own)
    _set_aside[folder] = {}


def _home_of(module: ModuleType) -> Path | None:
    """The folder that a top-level module or package was found in."""
    place = next(iter(getattr(module, "__path__", ())), None) or getattr(module, "__file__", None)
    return Path(place).parent if place else None


def package(folder: Path) -> str:
    """Names `folder` and those above it as packages, without running any `__init__.py`."""
    is_root = folder == folder.parent
    name = "_suite" if is_root else f"{package(folder.parent)}.{folder.name.replace('.', '%2E')}"
    if name not in sys.modules:
        sys.modules[name] = ModuleType(name)
        sys.modules[name].__path__ = [str(folder)]
    return name

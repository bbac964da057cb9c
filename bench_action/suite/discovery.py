"""Importing benchmark files and finding their definitions."""

import importlib.util
import sys
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType

from bench_action.suite.decorator import DEFINITIONS, Definition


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
    name = ".".join([_package(folder), *parts])
    if str(file.parent) not in sys.path:
        sys.path.insert(0, str(file.parent))

    loader = _UncachedLoader(name, str(file))
    spec = importlib.util.spec_from_file_location(name, file, loader=loader)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    loader.exec_module(module)

    own = {id(v): v for v in vars(module).values() if getattr(v, "__module__", None) == name}
    return [
        d for value in own.values() for d in getattr(value, "__dict__", {}).get(DEFINITIONS, ())
    ]


def _package(folder: Path) -> str:
    """Names `folder` and those above it as packages, without running any `__init__.py`."""
    is_root = folder == folder.parent
    name = "_suite" if is_root else f"{_package(folder.parent)}.{folder.name.replace('.', '%2E')}"
    if name not in sys.modules:
        sys.modules[name] = ModuleType(name)
        sys.modules[name].__path__ = [str(folder)]
    return name

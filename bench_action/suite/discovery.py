"""Importing benchmark files and finding their definitions."""

import importlib.util
import sys
import zlib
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

    The suite's folder acts as a package, so `from ..common import x` works; so does a plain
    `import helper` of a file's neighbour.
    """
    folder = suite if suite.is_dir() else suite.parent
    package = f"_suite_{zlib.crc32(bytes(folder)):08x}"
    if package not in sys.modules:
        sys.modules[package] = ModuleType(package)
        sys.modules[package].__path__ = [str(folder)]
    parts = [part.replace(".", "_") for part in file.relative_to(folder).with_suffix("").parts]
    name = ".".join([package, *parts])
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

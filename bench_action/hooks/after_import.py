"""Amends a library as it is imported, where importing it up front would slow every worker."""

import functools
import sys
from collections.abc import Callable, Mapping, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

Amendments = Mapping[str, Callable[[Any], None]]


def after_import(amendments: Amendments) -> None:
    """Each is given the module of its name: at once, if that has been imported."""
    for name in amendments.keys() & sys.modules.keys():
        amendments[name](sys.modules[name])
    sys.meta_path.insert(0, _Finder(amendments))


class _Finder:
    def __init__(self, amendments: Amendments) -> None:
        self._amendments = amendments

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in self._amendments else None
        if spec is not None:
            loader: Any = spec.loader
            loader.exec_module = functools.partial(self._import, loader.exec_module)
        return spec

    def _import(self, execute: Callable[[ModuleType], None], module: ModuleType) -> None:
        execute(module)
        self._amendments[module.__name__](module)

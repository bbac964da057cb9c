"""Writes the folder whose `sitecustomize` runs `hooks.start` in any Python that a side starts."""

import py_compile
import shutil
import sys
from collections.abc import Mapping
from importlib.util import cache_from_source
from pathlib import Path
from types import ModuleType
from typing import Any

from bench_action.hooks import imports, start, watch
from bench_action.paths import bytecode_dir
from bench_action.variants.interpreter import Interpreter


def write(folder: Path, overlays: Mapping[Path, Interpreter], checkout: dict[str, Any]) -> None:
    """`overlays` has each one's parent, and `checkout` the arguments of `imports.use_checkout`."""
    folder.mkdir(parents=True)
    for module in (start, imports, watch):
        _copy(module, folder / f"_bench_action_{module.__name__.rpartition('.')[2]}.py")
    parents = {str(prefix): _about(parent) for prefix, parent in overlays.items()}
    arguments = str(folder), parents, checkout, watch.VARIABLE
    file = folder / "sitecustomize.py"
    file.write_text(f"import _bench_action_start\n\n_bench_action_start.start{arguments!a}\n")
    py_compile.compile(str(file))


def _about(parent: Interpreter) -> tuple[str, list[str], list[str], str]:
    """Its prefix, sites and hidden modules; and, unless it is ours, where new bytecode goes."""
    bytecode = "" if parent.prefix == sys.prefix else str(bytecode_dir())
    return parent.prefix, parent.sites, parent.hidden, bytecode


def _copy(module: ModuleType, copy: Path) -> None:
    """With its bytecode: a Python under -B would compile it every time."""
    shutil.copy2(str(module.__file__), copy)
    compiled = Path(cache_from_source(str(copy)))
    try:
        compiled.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(cache_from_source(str(module.__file__)), compiled)
    except OSError:
        py_compile.compile(str(copy))

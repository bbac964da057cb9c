"""Tells the files that define benchmarks from the code under test, which is never lent."""

import contextlib
import filecmp
import glob
import os
import re
import shutil
from collections.abc import Collection, Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path, PurePath

from bench_action.variants import moves
from bench_action.variants.project import Project
from bench_action.variants.working_tree import writing

_FOR_BENCHMARKS = re.compile(
    r"(.*[_-])?(bench(es|marks?|marking)?|tests?|testsuite|perf(ormance)?|asv)", re.IGNORECASE
)
_SOURCES = re.compile(
    r"\.(cl|cu|cuh|ptx|hip|h|hh|hpp|inc|c|cc|cpp|cxx|s|f|f90|pyx|pxd|rs|go|js|ts|sh|jl|lua"
    r"|so|dylib|a|o|spv|cubin|wasm|pyc)",
    re.IGNORECASE,
)


def of_suites(donor: Project, names: Iterable[str], root: Path, helpers: bool = False) -> list[str]:
    """Those of the donor's files `names` that its suites need in the checkout `root`.

    Beside a benchmark, a module may be a helper or the very thing that is timed. So it is lent
    only where `root` has none or, with `helpers`, in a folder that is named for benchmarks.
    """
    found = (file for suite in donor.suites for file in suite.files())
    own = {file.relative_to(donor.root) for file in found if file.is_relative_to(donor.root)}
    folders = {file.parent for file in own}
    above = {parent for file in own for parent in file.parents}
    dedicated = {folder for folder in above if _FOR_BENCHMARKS.fullmatch(folder.name)}
    on_path = {Path(entry) for entry in (".", *donor.config.python_path)}
    plain = {f for f in folders - on_path if not (donor.root / f / "__init__.py").exists()}

    def is_lent(name: Path) -> bool:
        if name in own or (name.name == "conftest.py" and name.parent in above):
            return True
        if _SOURCES.fullmatch(name.suffix):
            return False
        is_absent = not os.path.lexists(root / name)
        if dedicated.intersection(name.parents):
            return is_absent or helpers or name.suffix != ".py" or name.name == "__init__.py"
        if name.suffix == ".py":
            return is_absent and name.parent in plain
        return is_absent and bool(name.parent in folders or plain.intersection(name.parents))

    return [name for name in names if is_lent(Path(name)) and name != donor.config_name]


def matching(donor: Project, names: Iterable[str], patterns: Sequence[str]) -> list[str]:
    """Patterns are from beside the config, or from the root. A folder stands for all it holds."""
    folder = donor.folder.relative_to(donor.root) if donor.folder.is_relative_to(donor.root) else ""
    starts = {PurePath(), PurePath(glob.escape(str(folder)))}
    shapes = {(start / pattern).parts for pattern in patterns for start in starts}
    return [name for name in names if any(_fits(PurePath(name).parts, s) for s in shapes)]


def differing(source: Path, names: Iterable[str], root: Path) -> list[str]:
    """Those that `source` has, and `root` has not or has otherwise."""

    def is_alike(name: str) -> bool:
        with contextlib.suppress(OSError):
            return filecmp.cmp(source / name, root / name, shallow=False)
        return False

    return [name for name in names if (source / name).is_file() and not is_alike(name)]


def copy(source: Path, names: Iterable[str], root: Path) -> None:
    for name in names:
        file = root / name
        is_blocked = file.is_dir() or any(folder.is_file() for folder in file.parents)
        # A shared folder is a link into the working tree.
        if not is_blocked and file.parent.resolve().is_relative_to(root.resolve()):
            with writing(file):
                file.parent.mkdir(parents=True, exist_ok=True)
                file.unlink(missing_ok=True)
                shutil.copy(source / name, file)


def drop_renamed(source: Path, lent: Collection[str], others: Iterable[str], root: Path) -> None:
    """Before lending: a file under both its names would define its benchmarks twice."""
    gone = [root / n for n in others if (root / n).is_file() and not (source / n).exists()]
    for name in (name for name in lent if not (root / name).exists()):
        if old := moves.origin(source / name, gone):
            gone.remove(old)
            old.unlink()


def _fits(parts: tuple[str, ...], shape: tuple[str, ...]) -> bool:
    if not shape:
        return True
    if shape[0] == "**":
        return any(_fits(parts[start:], shape[1:]) for start in range(len(parts)))
    return bool(parts) and fnmatchcase(parts[0], shape[0]) and _fits(parts[1:], shape[1:])

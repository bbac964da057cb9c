"""Tells the files that define benchmarks from the code under test, which is never lent."""

import contextlib
import filecmp
import os
import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from bench_action.patterns import ignore_patterns
from bench_action.variants import moves
from bench_action.variants.diff import is_document, is_same_python
from bench_action.variants.project import Project

_FOR_BENCHMARKS = re.compile(
    r"(.*[_-])?(bench(es|marks?|marking)?|tests?|testsuite|perf(ormance)?|asv)", re.IGNORECASE
)
_SOURCES = re.compile(
    r"\.(cl|cu|cuh|ptx|hip|h|hh|hpp|inc|c|cc|cpp|cxx|s|f|f90|pyx|pxd|rs|go|js|ts|sh|jl|lua"
    r"|so|dylib|a|o|spv|cubin|wasm|pyc)",
    re.IGNORECASE,
)
_IMPORT = re.compile(rb"^[ \t]*(from|import)\b[^(\n]*(\([^)]*)?", re.MULTILINE)


class Layout:
    """Where a project keeps its benchmarks. Paths are from its root."""

    def __init__(self, project: Project) -> None:
        root = project.root
        found = (file for suite in project.suites if suite.path.exists() for file in suite.files())
        self.files = {file.relative_to(root) for file in found if file.is_relative_to(root)}
        self.folders = {file.parent for file in self.files}
        self.above = {parent for file in self.files for parent in file.parents}
        packages = {folder for folder in self.above if (root / folder / "__init__.py").exists()}
        self.dedicated = {
            folder
            for folder in self.above
            # A package such as `stat_tests` is more likely the library than its benchmarks.
            if (named := _FOR_BENCHMARKS.fullmatch(folder.name))
            and not (named[1] and folder in packages)
        }
        on_path = {Path(entry) for entry in (".", *project.config.python_path)}
        self.plain = self.folders - on_path - packages

    def is_conftest(self, name: Path) -> bool:
        return name.name == "conftest.py" and name.parent in self.above

    def is_beside(self, name: Path) -> bool:
        return not self.plain.isdisjoint(name.parents)

    def is_helper(self, name: Path, or_beside: bool = False) -> bool:
        is_there = not self.dedicated.isdisjoint(name.parents) or (
            or_beside and self.is_beside(name)
        )
        return is_there and not _SOURCES.fullmatch(name.suffix)


def of_suites(donor: Project, names: Iterable[str], root: Path, helpers: bool = False) -> list[str]:
    """Those of the donor's files `names` that its suites need in the checkout `root`.

    Beside a benchmark, a module may be a helper or the very thing that is timed. So it is lent
    only where `root` has none or, with `helpers`, in a folder that is named for benchmarks.
    """
    layout = Layout(donor)

    def is_lent(name: Path) -> bool:
        if name in layout.files or layout.is_conftest(name):
            return True
        if _SOURCES.fullmatch(name.suffix):
            return False
        is_absent = not os.path.lexists(root / name)
        if layout.is_helper(name):
            return is_absent or helpers or name.suffix != ".py" or name.name == "__init__.py"
        if name.suffix == ".py":
            return is_absent and name.parent in layout.plain
        return is_absent and (name.parent in layout.folders or layout.is_beside(name))

    return [name for name in names if is_lent(Path(name)) and name != donor.config_name]


def edits(base: Project, head: Path, names: Sequence[str]) -> dict[str, list[str]]:
    """For each of the base's benchmark files and commands, what a change edits of its definition.

    `names` are the files in which the base differs from the checkout `head`.
    """
    layout, found = Layout(base), {}
    code = [Path(n) for n in names if not (is_document(n) or n == base.config_name)]
    # A file beside a benchmark is taken for the code under test, unless other code changed too.
    is_other_code = any(not (layout.is_beside(name) or layout.is_helper(name)) for name in code)
    paths = [
        name
        for name in code
        if name in layout.files
        or layout.is_conftest(name)
        or (layout.is_helper(name, is_other_code) and (base.root / name).is_file())
        if not is_same_python(base.root / name, head / name)
    ]
    # asv takes every module for a file of benchmarks, the helpers among them.
    imported = _imported_by(base.root, layout.files) if layout.files.intersection(paths) else set()
    edited, others = set(paths), [n for n in paths if n not in layout.files or n.stem in imported]
    for file in layout.files:
        homes = {file.parent, *layout.dedicated.intersection(file.parents)}
        used = [file] if file in edited else []
        for name in (name for name in others if name != file):
            is_above = name.parent in file.parents
            if is_above or not (layout.is_conftest(name) or homes.isdisjoint(name.parents)):
                used.append(name)
        if used:
            found[str(file)] = [str(name) for name in used]
    for command in base.config.command:
        named = matching(base, names, command.benchmark_files)
        if any((base.root / name).is_file() for name in named):
            found[command.id] = named
    return found


def has_other_code(names: Iterable[str], edited: Collection[str]) -> bool:
    return any(name not in edited and not is_document(name) for name in names)


def matching(donor: Project, names: Iterable[str], patterns: Sequence[str]) -> list[str]:
    """Patterns are from beside the config, or from the root. A folder stands for all it holds."""
    if not patterns:
        return []
    is_inside = donor.folder.is_relative_to(donor.root)
    folder = "/".join(donor.folder.relative_to(donor.root).parts) if is_inside else ""
    anchored = [f"./{pattern.removeprefix('./').rstrip('/')}" for pattern in patterns]
    matchers = [ignore_patterns(anchored, start) for start in {"", folder}]
    return [name for name in names if any(matches(name) for matches in matchers)]


def differing(source: Path, names: Iterable[str], root: Path) -> list[str]:
    """Those that `source` has, and `root` has not or has otherwise."""

    def is_alike(name: str) -> bool:
        with contextlib.suppress(OSError):
            return filecmp.cmp(source / name, root / name, shallow=False)
        return False

    return [name for name in names if (source / name).is_file() and not is_alike(name)]


def renamed_to(source: Path, lent: Collection[str], others: Iterable[str], root: Path) -> list[str]:
    """The old names of lent files: a file under both would define its benchmarks twice."""
    gone = [root / n for n in others if (root / n).is_file() and not (source / n).exists()]
    new = [source / name for name in sorted(lent) if not (root / name).exists()]
    return sorted({str(old.relative_to(root)) for old in moves.origins(new, gone).values()})


def _imported_by(root: Path, files: Iterable[Path]) -> set[str]:
    """Every word of their import statements."""
    statements = (found[0] for f in files for found in _IMPORT.finditer((root / f).read_bytes()))
    return {os.fsdecode(word) for text in statements for word in re.findall(rb"\w+", text)}

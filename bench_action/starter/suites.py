"""Finds the suites in Python: our own, asv's, pytest's, and scripts."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from bench_action import files
from bench_action.starter.tree import SOURCE_BYTES, Tree
from bench_action.variants.suites import TESTS, USES_TIMER, Suite
from bench_action.worker.existing import asv_config

_TESTS = ("test_*.py", "*_test.py")
_USES_FIXTURE = r"def (test|bench)\w*\([^)]*\b(codspeed_)?benchmark\b"
_USES_ARRAYS = r"^\s*(from|import) (numpy|torch|jax|cupy)\b"
_HAS_MARK = r"mark\.(codspeed_)?benchmark\b"
_FOR_BENCHMARKS = re.compile(r"bench|(?<![a-z])perf(ormance)?(?![a-z])", re.I)

TOOLS = {"": "", "asv": "asv ", "pytest": "pytest ", "script": "Triton or torch "}


@dataclass(frozen=True)
class Found:
    kind: str
    path: Path
    """From the tree's folder."""
    files: list[Path]
    """Absolute."""
    listed: tuple[str, ...] = ()
    """The packages that its tool's config names."""

    @property
    def name(self) -> str:
        """As bench.toml has it."""
        return f"{self.kind}:{self.path.as_posix()}" if self.kind else self.path.as_posix()


def find(tree: Tree) -> list[Found]:
    # Top-level folders, so that a file's relative imports stay inside its suite.
    ours = tree.having(r"^(from|import) bench_action\b", "bench_*.py")
    found = [_found(tree, "", Path(top)) for top in dict.fromkeys(p.parts[0] for p in ours)]
    found += _of_asv(tree)
    found += [_found(tree, "pytest", place) for place in _of_pytest(tree)]
    taken = {file for suite in found for file in suite.files}
    for place in _of_scripts(tree):
        scripts = _found(tree, "script", place).files
        own = [f for f in scripts if f not in taken and f.relative_to(tree.folder) in tree]
        own = [file for file in own if not any(map(file.match, _TESTS))]
        taken.update(own)
        if own == scripts and place.parts:
            found.append(Found("script", place, own))
        else:
            found += [Found("script", file.relative_to(tree.folder), [file]) for file in own]
    found += [_found(tree, TESTS, place) for place in _of_unit_tests(tree, taken)]
    return [suite for suite in found if suite.files]


def _found(tree: Tree, kind: str, place: Path, listed: tuple[str, ...] = ()) -> Found:
    return Found(kind, place, Suite(tree.folder / place, None, kind).files(), listed)


def _of_asv(tree: Tree) -> Iterator[Found]:
    seen = set()
    for path in tree.named(*asv_config.NAMES):
        config = asv_config.parse(path, files.read_text(tree.folder / path, SOURCE_BYTES))
        if (place := config.benchmark_dir) not in seen and not place.is_absolute():
            seen.add(place)
            yield _found(tree, "asv", place, tuple(n.removeprefix("pip+") for n in config.packages))


def _of_pytest(tree: Tree) -> list[Path]:
    """A folder where it is all benchmarks, so that new files join; otherwise each file."""
    # Many a project has a `benchmark` mark of its own, which only picks tests.
    manifests = ("*.toml", "*.cfg", "*.txt", "*.ini", "*.yml", "*.yaml", "setup.py")
    has_codspeed = tree.having(r"(?i)pytest[-_]codspeed|--codspeed", *manifests)
    pattern = f"{_USES_FIXTURE}|{_HAS_MARK}" if has_codspeed else _USES_FIXTURE
    tests = tree.having(pattern, *_TESTS, "bench*.py")
    mixed = {folder for path in set(tree.named(*_TESTS)) - set(tests) for folder in path.parents}
    places = []
    for path in tests:
        folders = [folder for folder in path.parents[:-1] if folder not in mixed]
        named = [folder for folder in folders if _FOR_BENCHMARKS.search(folder.name)]
        places.append(named[-1] if named else folders[0] if folders else path)
    return _outermost(places)


def _of_unit_tests(tree: Tree, taken: set[Path]) -> list[Path]:
    """Those that may pass arrays to the project, each with its outermost folder of tests."""
    places = []
    for path in tree.having(_USES_ARRAYS, *_TESTS):
        if tree.folder / path not in taken:
            folders = [folder for folder in path.parents if folder.name in ("test", "tests")]
            places.append(folders[-1] if folders else path)
    return _outermost(places)


def _of_scripts(tree: Tree) -> list[Path]:
    """A library's own calls, as in an autotuner, and its tutorials are no benchmarks."""
    timing = [p for p in tree.having(USES_TIMER, "*.py") if not any(map(p.match, _TESTS))]
    places = []
    for path in timing:
        if any(_FOR_BENCHMARKS.search(folder) for folder in path.parent.parts):
            places.append(path.parent)
        elif _FOR_BENCHMARKS.search(path.name) and _is_program(tree, path):
            places.append(path)
    return _outermost(places or [path for path in timing if _is_program(tree, path)])


def _is_program(tree: Tree, path: Path) -> bool:
    return "__main__" in tree.text(path) or not (
        path.with_name("__init__.py") in tree or path.parts[0] == "src"
    )


def _outermost(places: list[Path]) -> list[Path]:
    known = set(places)
    return [place for place in dict.fromkeys(places) if known.isdisjoint(place.parents)]

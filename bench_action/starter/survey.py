"""Recognises the benchmarks and workflows that a repository already has."""

import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from bench_action import files, git
from bench_action.config import Command
from bench_action.errors import UserError

_SOURCE_BYTES = 1 << 20
_VENDORED = {"node_modules", "vendor", "third_party", "external", "target", "site-packages"}
_PYTEST = "python -m pytest --benchmark-only --benchmark-json=pytest-benchmark.json"


@dataclass(frozen=True)
class Tool:
    """Another tool's benchmarks, and the command that runs them."""

    name: str
    evidence: str
    command: Command
    steps: tuple[str, ...] = ()
    """Lines of the workflow that install what the command needs."""


@dataclass
class Detected:
    suites: list[str] = field(default_factory=list)
    tools: list[Tool] = field(default_factory=list)
    workflow: str | None = None
    """One that already uses this action."""
    hints: list[str] = field(default_factory=list)
    """About what was recognised but needs the user's hand."""


def survey(root: Path) -> Detected:
    paths = sorted(_paths(root), key=lambda path: (len(path.parts), path))

    def having(pattern: str, *names: str) -> list[Path]:
        named = (path for path in paths if any(map(path.match, names)))
        return [path for path in named if re.search(pattern, _text(root / path), re.MULTILINE)]

    found = Detected(suites=_suites(having(r"^(from|import) bench_action\b", "bench_*.py")))
    modules = _above(having(r"^func Benchmark\w*\(", "*_test.go"), "go.mod", paths)
    found.tools += map(_go, dict.fromkeys(module for module, *_ in modules))
    # A crate's results are written in its workspace, which is the outermost.
    crates = having(r"^criterion\b|dependencies\.criterion\]", "Cargo.toml")
    workspaces = (workspace for *_, workspace in _above(crates, "Cargo.toml", paths))
    found.tools += map(_criterion, dict.fromkeys(workspaces))
    if tests := having(r"def test\w*\([^)]*\bbenchmark\b", "test_*.py", "*_test.py", "bench_*.py"):
        found.tools.append(_pytest(tests, root))
    for lists in having(r"\bbenchmark::benchmark", "CMakeLists.txt"):
        linked = r"target_link_libraries\s*\(\s*([\w.+-]+)\s[^)]*benchmark::benchmark"
        targets = re.findall(linked, _text(root / lists))
        found.tools += [_google_benchmark(lists, target) for target in dict.fromkeys(targets)]
        if not targets:
            found.hints.append(_by_hand("Google Benchmark", lists))
    for name, evidence in (
        ("JMH", having(r"org\.openjdk\.jmh|me\.champeau\.jmh", "pom.xml", "build.gradle*")),
        ("asv", having("", "asv.conf.json")),
        ("BenchmarkDotNet", having("BenchmarkDotNet", "*.csproj")),
    ):
        found.hints += [_by_hand(name, path) for path in evidence[:1]]

    workflows = (".github/workflows/*.yml", ".github/workflows/*.yaml")
    ours = having(r"^[^#\n]*uses:.*/bench-action@", *workflows)
    found.workflow = ours[0].as_posix() if ours else None
    found.hints += [
        f"{path.as_posix()} uses github-action-benchmark. bench-action takes the same inputs: "
        "change that `uses:` line to keep its history."
        for path in having(r"^[^#\n]*uses:.*/github-action-benchmark@", *workflows)
    ]
    return found


def _paths(root: Path) -> Iterator[Path]:
    listing = git.attempt(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    if listing is not None:
        paths = map(Path, filter(None, listing.split("\0")))
        yield from (path for path in paths if _VENDORED.isdisjoint(path.parts))
        return
    for folder, inner, names in os.walk(root):
        inner[:] = [n for n in inner if n == ".github" or not (n[0] == "." or n in _VENDORED)]
        yield from (Path(folder, name).relative_to(root) for name in names)


def _text(path: Path) -> str:
    try:
        return files.read_text(path, _SOURCE_BYTES) if path.is_file() else ""
    except UserError:
        return ""


def _suites(benchmarks: list[Path]) -> list[str]:
    """Top-level folders, so that a file's relative imports stay inside its suite."""
    return list(dict.fromkeys(path.parts[0] for path in benchmarks))


def _above(sources: list[Path], manifest: str, paths: list[Path]) -> Iterator[list[Path]]:
    """The manifests above each source that has any, nearest first."""
    known = set(paths)
    above = ([f / manifest for f in path.parents if f / manifest in known] for path in sources)
    return filter(None, above)


def _id(tool: str, manifest: Path) -> str:
    return re.sub(r"\W+", "_", "_".join([tool, *manifest.parent.parts]))


def _enter(manifest: Path) -> str:
    return (
        f"cd {shlex.quote(f'./{manifest.parent.as_posix()}')} && " if manifest.parent.parts else ""
    )


def _go(module: Path) -> Tool:
    test = f"{_enter(module)}go test -run '^$'"
    command = Command(
        id=_id("go", module),
        build=f"{test} ./...",
        run=f"{test} -bench . -benchtime 50ms -count 3 -benchmem ./...",
    )
    return Tool("Go", module.as_posix(), command)


def _criterion(crate: Path) -> Tool:
    # Each side builds in its own checkout, wherever the user's settings put cargo's output.
    cargo = f"{_enter(crate)}CARGO_TARGET_DIR=$PWD/target cargo bench --workspace --bench '*'"
    command = Command(
        id=_id("criterion", crate),
        build=f"{cargo} --no-run",
        run=f"{cargo} -- --noplot --warm-up-time 1 --measurement-time 1 --nresamples 2000",
        output=(crate.parent / "target/criterion").as_posix(),
    )
    return Tool("Criterion", crate.as_posix(), command)


def _pytest(tests: list[Path], root: Path) -> Tool:
    # pytest collects bench_*.py only when it is named.
    places = dict.fromkeys(p if p.match("bench_*.py") else p.parent for p in tests)
    command = Command(
        id="pytest",
        run=f"{_PYTEST} --benchmark-max-time=0.2 {shlex.join(p.as_posix() for p in places)}",
        output="pytest-benchmark.json",
    )
    install = "pytest pytest-benchmark"
    install += " -r requirements.txt" if (root / "requirements.txt").is_file() else ""
    steps = (
        "- uses: actions/setup-python@v6",
        "  with:",
        '    python-version: "3.13"',
        f"- run: pip install {install}",
    )
    return Tool("pytest-benchmark", tests[0].as_posix(), command, steps)


def _google_benchmark(lists: Path, target: str) -> Tool:
    configure = "cmake -S . -B build-bench -DCMAKE_BUILD_TYPE=Release"
    program = shlex.quote(Path("build-bench", lists.parent, target).as_posix())
    command = Command(
        id=target,
        build=f"{configure} && cmake --build build-bench --parallel --target {target}",
        run=f"{program} --benchmark_format=json",
    )
    return Tool("Google Benchmark", lists.as_posix(), command)


def _by_hand(tool: str, evidence: Path) -> str:
    return (
        f"{evidence.as_posix()} has {tool} benchmarks. To gate them, add a [[command]] to "
        "bench.toml that runs them and names their result file as `output`."
    )

"""Benchmarks in other languages, and the commands that run them."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from bench_action.config import Command
from bench_action.starter.tree import Tree


@dataclass(frozen=True)
class Tool:
    name: str
    evidence: str
    command: Command
    litter: str | None = None
    """The folder that it builds in."""


def find(tree: Tree) -> tuple[list[Tool], list[str]]:
    """Also hints about what was recognised but needs the user's hand."""
    tools: list[Tool] = []
    hints = []
    modules = _above(tree.having(r"^func Benchmark\w*\(", "*_test.go"), "go.mod", tree)
    tools += map(_go, dict.fromkeys(module for module, *_ in modules))
    # A crate's results are written in its workspace, which is the outermost.
    crates = tree.having(r"^criterion\b|dependencies\.criterion\]", "Cargo.toml")
    workspaces = (workspace for *_, workspace in _above(crates, "Cargo.toml", tree))
    tools += map(_criterion, dict.fromkeys(workspaces))
    for lists in tree.having(r"\bbenchmark::benchmark", "CMakeLists.txt"):
        linked = r"target_link_libraries\s*\(\s*([\w.+-]+)\s[^)]*benchmark::benchmark"
        targets = re.findall(linked, tree.text(lists))
        tools += [_google_benchmark(lists, target) for target in dict.fromkeys(targets)]
        if not targets:
            hints.append(_by_hand("Google Benchmark", lists))
    for name, evidence in (
        ("JMH", tree.having(r"org\.openjdk\.jmh|me\.champeau\.jmh", "pom.xml", "build.gradle*")),
        ("BenchmarkDotNet", tree.having("BenchmarkDotNet", "*.csproj")),
    ):
        hints += [_by_hand(name, path) for path in evidence[:1]]
    return tools, hints


def _above(sources: list[Path], manifest: str, tree: Tree) -> Iterator[list[Path]]:
    """The manifests above each source that has any, nearest first."""
    above = ([f / manifest for f in path.parents if f / manifest in tree] for path in sources)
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
    return Tool("Criterion", crate.as_posix(), command, (crate.parent / "target").as_posix())


def _google_benchmark(lists: Path, target: str) -> Tool:
    configure = "cmake -S . -B build-bench -DCMAKE_BUILD_TYPE=Release"
    program = shlex.quote(Path("build-bench", lists.parent, target).as_posix())
    command = Command(
        id=target,
        build=f"{configure} && cmake --build build-bench --parallel --target {target}",
        run=f"{program} --benchmark_format=json",
    )
    return Tool("Google Benchmark", lists.as_posix(), command, "build-bench")


def _by_hand(tool: str, evidence: Path) -> str:
    return (
        f"{evidence.as_posix()} has {tool} benchmarks. To gate them, add a [[command]] to "
        "bench.toml that runs them and names their result file as `output`."
    )

"""Looks for benchmarks in every build system that is known."""

from bench_action.starter.native import cargo, cmake, go, harnesses, meson
from bench_action.starter.native.model import Findings
from bench_action.starter.tree import Tree

_NOT_RUN = {
    "JMH": (r"org\.openjdk\.jmh|me\.champeau\.jmh", "pom.xml", "build.gradle*"),
    "BenchmarkDotNet": ("BenchmarkDotNet", "*.csproj"),
}
"""Harnesses whose results are read, with a pattern for their use and the files that show it."""


def find(tree: Tree) -> Findings:
    found = Findings()
    for part in (go, cargo, cmake, meson, harnesses):
        part.find(tree, found)
    found.hints += [
        f"{path.as_posix()} has {name} benchmarks. To gate them, add a [[command]] to bench.toml "
        "that runs them and names their result file as `output`."
        for name, (pattern, *files) in _NOT_RUN.items()
        for path in tree.having(pattern, *files)[:1]
    ]
    return found

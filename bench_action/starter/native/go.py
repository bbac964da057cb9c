"""Go modules with `Benchmark` functions."""

from bench_action.config import Command
from bench_action.starter.native.model import (
    Findings,
    Tool,
    as_pattern,
    command_id,
    in_folder_of,
    manifests_above,
)
from bench_action.starter.tree import Tree


def find(tree: Tree, found: Findings) -> None:
    sources = tree.having(r"^func Benchmark\w*\(", "*_test.go")
    for module in dict.fromkeys(
        nearest for nearest, *_ in manifests_above(sources, "go.mod", tree)
    ):
        test = in_folder_of(module, "go test -run '^$'")
        command = Command(
            id=command_id("go", module),
            build=f"{test} ./...",
            run=f"{test} -bench . -benchtime 50ms -count 3 -benchmem ./...",
            benchmark_files=[f"{as_pattern(module.parent)}/**/*_test.go".removeprefix("./")],
        )
        found.tools.append(Tool("Go", module.as_posix(), command))

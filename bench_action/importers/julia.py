"""Julia's BenchmarkTools: `BenchmarkTools.save(FILE, results)`, of trials or of estimates."""

from typing import Any

from bench_action.importers.builder import Builder, Malformed
from bench_action.importers.schema import Many, Sample, Schema, first, has

NAME = "Julia BenchmarkTools"


class _Trial(Schema):
    times: Many[Sample] = []
    time: Sample = None
    memory: Sample = None
    allocs: Sample = None


def recognises(document: Any) -> bool:
    return has(first(document), "Julia", "BenchmarkTools")


def read(document: Any, builder: Builder) -> None:
    if len(document) != 2 or not isinstance(document[1], list):
        raise Malformed("no list of results follows the versions")
    for index, node in enumerate(document[1], 1):
        _read_node(node, [str(index)] if len(document[1]) > 1 else [], builder)


def _read_node(node: Any, labels: list[str], builder: Builder) -> None:
    name = "/".join(labels) or "benchmark"
    match node:
        case ["BenchmarkGroup", {"data": dict(children)}]:
            for label, child in children.items():
                _read_node(child, [*labels, label], builder)
        case ["Trial" | "TrialEstimate", fields]:
            trial = _Trial.model_validate(fields)
            builder.add(name, [trial.times or [trial.time]], "ns")
            if trial.memory is not None:
                builder.add(name, [[trial.memory]], "B", metric="memory").counted()
            if trial.allocs is not None:
                builder.add(name, [[trial.allocs]], "allocs", metric="allocs")
        case _:
            raise Malformed(f"'{name[:200]}' is not a group, a trial or an estimate")

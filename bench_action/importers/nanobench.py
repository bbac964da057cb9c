"""nanobench: what `render` writes with `templates::json()`. Each epoch is a sample."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from pydantic import Field

from bench_action.importers import identity
from bench_action.importers.builder import Builder
from bench_action.importers.schema import Many, Sample, Schema, first, has
from bench_action.results.quantities import quantity

NAME = "nanobench"

_NO_RESULT = "nanobench has no time for it, as when its code was optimised away"

Values = Sequence[float | None]


class Result(NamedTuple):
    """What its three formats have in common. Figures are for one unit, as in its table."""

    case: identity.Case
    nanoseconds: Values
    instructions: Values
    resolution: float

    @classmethod
    def of_calls(
        cls, case: identity.Case, seconds: Values, instructions: Values, batch: float | None
    ) -> "Result":
        """One call does `batch` units of work."""
        share = 1 / batch if batch and batch > 0 else 0.0
        return cls(
            case,
            [value and value * 1e9 * share for value in seconds],
            [value and value * share for value in instructions],
            quantity("ns").resolution * share,
        )


class _Epoch(Schema):
    elapsed: Sample
    instructions: Sample = None


class _Benchmark(Schema):
    title: str = ""
    name: str
    batch: float = 1
    complexityN: float = 0
    median: Sample = Field(None, alias="median(elapsed)")
    measurements: Many[_Epoch] = []


class _File(Schema):
    results: Many[_Benchmark]


def recognises(document: Any) -> bool:
    return has(first(document, "results"), "name", "median(elapsed)")


def read(document: Any, builder: Builder) -> None:
    results = [
        Result.of_calls(
            identity.Case(name_of(b.name, b.complexityN), b.title),
            [epoch.elapsed for epoch in b.measurements] or [b.median],
            [epoch.instructions for epoch in b.measurements],
            b.batch,
        )
        for b in _File.model_validate(document).results
    ]
    add(results, builder)


def name_of(name: str, size: float) -> str:
    """`size` is its `complexityN`, which is -1 unless it was set."""
    return f"{name}/{size:.0f}" if size > 0 else name


def add(results: Sequence[Result], builder: Builder) -> None:
    """The results of one process."""
    scopes = identity.scopes(result.case for result in results)
    for (case, times, instructions, resolution), scope in zip(results, scopes, strict=True):
        if not any(value and value > 0 for value in times):
            builder.unreadable(case.name, _NO_RESULT, scope)
            continue
        builder.add(case.name, [times], "ns", scope=scope, resolution=resolution)
        # They are 0 where it may not read the processor's counters.
        if any(value and value > 0 for value in instructions):
            unit = "instructions"
            builder.add(case.name, [instructions], unit, metric=unit, scope=scope)

"""What the names in an expression stand for."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace

from bench_action import limits
from bench_action.errors import did_you_mean
from bench_action.patterns import matches
from bench_action.results import overheads, summary
from bench_action.results.model import Measurement
from bench_action.verdict.expressions import ExpressionError, Lookup, Name, parse

_RATE_UNITS = {"gflops": "GFLOPS", "gbps": "GB/s", "of_reference": "%", "reference": "ns"}
_SUFFIXES = (*summary.STATISTICS, *_RATE_UNITS)
_SUFFIXED = re.compile(rf"(.+?)_({'|'.join(_SUFFIXES)}|ns_per_\w+)")


class Skipped(Exception):
    """An expression that does not apply to this run."""


class UnknownName(ExpressionError):
    """A name that is neither a benchmark nor a derived value."""


@dataclass(frozen=True)
class Figure:
    """One statistic of one benchmark."""

    id: str
    statistic: str
    on_base: bool
    overhead: overheads.Name | None = None


class Names:
    """Resolves names, given the ids that exist and the derived values."""

    def __init__(
        self,
        ids: Iterable[str],
        derived: Mapping[str, str],
        older: Collection[str] = (),
        renamed: Mapping[str, str] | None = None,
    ) -> None:
        """A name is read as one of the `older` ids where it can be. `renamed` is by the old id."""
        self._older = {*older, *(renamed or ())} if older else set()
        self.derived = derived
        self._ids = {id: id for id in ids} | dict(renamed or {})
        self._figures: dict[Name, list[Figure]] = {}

    def is_derived(self, name: Name) -> bool:
        return name.form == "bare" and name.target in self.derived

    def figures(self, name: Name, within: tuple[str, ...] = ()) -> list[Figure]:
        """All that a name depends on, through any derived values."""
        if name not in self._figures:
            resolved = self._expand(name, within) if self.is_derived(name) else self._resolve(name)
            self._figures[name] = list(dict.fromkeys(resolved))
        return self._figures[name]

    def _expand(self, name: Name, within: tuple[str, ...]) -> list[Figure]:
        if name.target in within or len(within) > limits.EXPRESSION_DEPTH:
            chain = " -> ".join((*within[-5:], name.target))
            raise ExpressionError(f"derived values refer to each other without end: {chain}")
        parts = parse(self.derived[name.target], is_condition=False).names
        inner = (replace(part, on_base=part.on_base or name.on_base) for part in parts)
        return [f for part in inner for f in self.figures(part, (*within, name.target))]

    def _resolve(self, name: Name) -> list[Figure]:
        target, statistic = name.target, name.statistic or "median"
        if name.form == "bare":
            splits = filter(None, (_SUFFIXED.fullmatch(target[i:]) for i in range(len(target))))
            readings = [(target, statistic)]
            readings += [(target.removesuffix(f"_{split[2]}"), split[2]) for split in splits]
            fitting = (r for ids in (self._older, self._ids) for r in readings if r[0] in ids)
            target, statistic = next(fitting, readings[0])
        if statistic not in _SUFFIXES and not statistic.startswith("ns_per_"):
            raise ExpressionError(
                f"'{statistic}' is not a statistic.{did_you_mean(statistic, _SUFFIXES)}"
            )
        ids, (owner, overhead) = self._called(target, name), overheads.split(target)
        figures = [Figure(self._ids[id], statistic, name.on_base) for id in ids]
        if overhead:  # a command's memory is a benchmark of its own
            owners = (id for id in self._called(owner, name) if f"{id}:{overhead}" not in ids)
            figures += (Figure(self._ids[id], statistic, name.on_base, overhead) for id in owners)
        if not figures:
            stems = [id for id in self._ids if target.startswith(id)]
            known = [*self._ids, *self.derived, *(f"{id}_{s}" for id in stems for s in _SUFFIXES)]
            hint = did_you_mean(target, known) or " `bench-action list` shows the ids."
            raise UnknownName(f"no benchmark or derived value is called '{target}'.{hint}")
        return figures

    def _called(self, target: str, name: Name) -> list[str]:
        if name.form == "each":
            return [id for id in self._ids if matches(id, target)]
        return [target] if target in self._ids else []


@dataclass(frozen=True)
class Scope:
    names: Names
    head: Mapping[str, Measurement]
    base: Mapping[str, Measurement]
    """Only the benchmarks that can be compared with the head's."""
    is_partial: bool = False
    """A filter or a shard left benchmarks out, which no expression was written to expect."""
    round: int | None = None
    """Use only this round's samples."""
    stretch: Mapping[str, float] | None = None
    """Factors for the base's samples, by id."""

    def lookup(self) -> Lookup:
        known: dict[Name, list[float]] = {}

        def values(name: Name) -> list[float]:
            if name in known:
                return known[name]
            if self.names.is_derived(name):
                inner = parse(self.names.derived[name.target], is_condition=False)
                on_base = name.on_base
                known[name] = [
                    inner.value(lambda n: values(replace(n, on_base=n.on_base or on_base)))
                ]
            else:
                known[name] = [self._value(figure) for figure in self.present(name)]
            return known[name]

        return values

    def present(self, name: Name) -> list[Figure]:
        """A name's figures. `each` passes over what is unavailable or lacks the default tag."""
        figures = self.names.figures(name)

        def counts(figure: Figure) -> bool:
            if not (head := self.head.get(figure.id)):
                return self.is_partial
            is_without = figure.overhead and head.runs and figure.overhead not in head.overheads
            return head.status != "unavailable" and not is_without

        return [f for f in figures if name.form != "each" or counts(f)] or figures

    def unit(self, figure: Figure) -> str:
        if figure.statistic in summary.STATISTICS:
            series = overheads.DEFAULTS[figure.overhead][0] if figure.overhead else None
            return "" if figure.statistic == "samples" else (series or self.head[figure.id]).unit
        return _RATE_UNITS.get(figure.statistic, "ns")

    def _value(self, figure: Figure) -> float:
        head = self.head.get(figure.id)
        if head is None:
            raise Skipped(f"{figure.id} was not selected")
        if head.status == "unavailable":
            raise Skipped(f"{figure.id} is unavailable on this device")
        if not head.runs:
            raise ExpressionError(f"{figure.id} should have run and has no samples")
        benchmark = self.base.get(figure.id) if figure.on_base else head
        if figure.overhead and benchmark:
            if figure.overhead in benchmark.overheads:
                benchmark = overheads.record(benchmark, figure.overhead)
            elif figure.on_base:
                benchmark = None
            else:
                raise ExpressionError(f"{figure.id} has no `:{figure.overhead}` on this device")
        if benchmark is None:
            raise Skipped(f"{figure.id} has no base to compare with")
        runs = benchmark.runs
        if self.round is not None:
            runs = [runs[self.round % len(runs)]]
        if self.stretch and figure.on_base:
            runs = [[sample * self.stretch.get(figure.id, 1) for sample in run] for run in runs]
        if figure.statistic in summary.STATISTICS:
            return summary.statistic(runs, figure.statistic)
        rate = summary.rates(benchmark, summary.typical(runs)).get(figure.statistic)
        if rate is not None:
            return rate
        if figure.on_base:
            raise Skipped(f"the base's {figure.id} has no {figure.statistic}")
        raise ExpressionError(
            f"{figure.id} has no {figure.statistic}: give its Case flops, bytes, counts or a "
            "timed_reference"
        )

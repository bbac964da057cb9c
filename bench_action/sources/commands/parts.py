"""Divides a harness's benchmarks among processes, and joins what those report."""

import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence

from bench_action.devices.tracing.library import Runtimes
from bench_action.results.model import Measurement
from bench_action.sources.commands import harnesses
from bench_action.sources.commands.harnesses import Name
from bench_action.sources.commands.invocation import Invocation

Part = Mapping[str, Sequence[Name]]
"""What one process of each side runs."""

MOST_NAMES = 200  # in one filter, which the system and the harnesses limit

_NUMBER = re.compile(r"-\d+(?=$|:)")


def of(benchmarks: Iterable[Mapping[str, Name]], size: int | None) -> list[Part]:
    """Each benchmark has its name on each side that has it. With no `size`, as few as can be."""
    found: list[Part] = []
    for _, group in itertools.groupby(benchmarks, lambda b: size and min(b.values()).package):
        while some := list(itertools.islice(group, min(size or MOST_NAMES, MOST_NAMES))):
            sides = dict.fromkeys(side for benchmark in some for side in benchmark)
            found.append({side: [b[side] for b in some if side in b] for side in sides})
    return found


def wanted(
    names: Mapping[str, Mapping[str, Name]], ids: Collection[str] | None
) -> list[Mapping[str, Name]]:
    """The benchmarks that report `ids`, from each side's names by id."""
    found: dict[Name, dict[str, Name]] = {}
    for id in dict.fromkeys(id for own in names.values() for id in own):
        if ids is None or id in ids:
            sides = {side: own[id] for side, own in names.items() if id in own}
            found.setdefault(sides.get("head") or sides["base"], {}).update(sides)
    return list(found.values())


def joined(runs: Sequence[tuple[Sequence[Name], Invocation]]) -> Invocation:
    """As if one process had run what each was asked for."""
    found: dict[tuple[Name, str], Measurement] = {}
    for asked, run in runs:
        names = harnesses.names_of(reported := run.reported or [])
        spelt = _as_asked(names, asked)
        for record, name in zip(reported, names, strict=True):
            metric = record.name_and_scope[0].removeprefix(name.text)
            found.setdefault((spelt.get(name, name), metric), record)
    scopes = Counter(name.text for name in {name for name, _ in found})
    records = [
        record.but(id=f"{text} ({scope}){metric}" if scope and scopes[text] > 1 else text + metric)
        for ((text, scope), metric), record in found.items()
    ]
    warnings = list(dict.fromkeys(text for _, run in runs for text in run.warnings))
    elapsed, printed = sum(r.elapsed_ns for _, r in runs), "\n".join(r.stderr for _, r in runs)
    runtimes = next((run.runtimes for _, run in runs if run.runtimes), Runtimes())
    return Invocation(elapsed, 0, records or None, warnings, printed, runtimes)


def _as_asked(reported: Sequence[Name], asked: Sequence[Name]) -> dict[Name, Name]:
    """A number that ends every name of a run is taken for Go's count of threads, and dropped."""
    missing = {(_NUMBER.sub("", n.text), n.package): n for n in set(asked).difference(reported)}
    others = dict.fromkeys(name for name in reported if name not in asked)
    return {n: missing.pop((_NUMBER.sub("", n.text), n.package), n) for n in others}

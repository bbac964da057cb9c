"""What JMH prints. Unlike its JSON, this names the benchmarks that threw."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from bench_action.importers import jmh
from bench_action.importers.builder import Builder, Truncated
from bench_action.results.quantities import rounding

NAME = jmh.NAME

_MODES = {"Throughput": "thrpt", "Average": "avgt", "Sampling": "sample", "Single": "ss"}
_HEADER = re.compile(r"# Benchmark: (\S++)(?: *+\n# Parameters: \((.*)\))?")
_MODE = re.compile(r"# Benchmark mode: (\w++)")
_PLANNED = re.compile(r"# Measurement: (\d{1,9}) iterations")
_THREADS = re.compile(r"# Threads: (\d{1,6})")
# It writes numbers as the machine's language does, with no grouping.
_FIGURE = r"(\d{1,30}+[.,]\d{1,30}+)(?: ±\([\d.,]++%\) ++\S++)? (\S{1,20}/\w++) *+$"
_PART = re.compile(
    r"(# (?:Warmup )?Fork: )|(# Warmup )?Iteration ++(\d{1,9}+): "
    rf"|(gc\.alloc\.rate\.norm): ++(?:{_FIGURE}|≈)|(?<![\d.,]){_FIGURE}",
    re.MULTILINE,
)
_FAILURE = re.compile(r"<(?:failure|forked VM failed|binary link had failed)[^\n>]*+>\s*+(.*)")


@dataclass
class _Fork:
    places: list[int] = field(default_factory=list)
    """The numbers of its iterations."""
    values: dict[tuple[str, str], list[str]] = field(default_factory=lambda: defaultdict(list))
    """By label and unit."""


def recognises(text: str) -> bool:
    return "# Benchmark mode: " in text and bool(_HEADER.search(text))


def read(text: str, builder: Builder) -> int:
    parts = _HEADER.split(text)
    for at in range(1, len(parts), 3):
        before, benchmark, parameters, body = parts[at - 1 : at + 3]
        pairs = re.split(r", (?=[\w$]++ = )", parameters) if parameters else []
        name = jmh.name_of(benchmark, dict(pair.partition(" = ")[::2] for pair in pairs))
        mode, threads = _MODE.findall(before) or [""], _THREADS.findall(before) or [1]
        scope = jmh.scope_of(_MODES.get(mode[-1], ""), int(threads[-1]))
        if failure := _FAILURE.search(body):
            builder.fail(name, f"JMH reports that it failed: {failure[1].strip()}", scope)
        else:
            planned = _PLANNED.findall(before) or [0]
            _read_forks(name, scope, body, int(planned[-1]), builder)
    if "# Run complete" not in parts[-1]:
        raise Truncated("JMH never printed `# Run complete`")
    return len(text)


def _read_forks(name: str, scope: str, body: str, planned: int, builder: Builder) -> None:
    forks = _forks(body)
    # A fork whose iterations are out of order has a warm-up among them, or is two.
    sound = [fork for fork in forks if fork.places == sorted(set(fork.places))]
    sizes = {len(fork.places) for fork in forks}
    sizes |= {len(values) for fork in forks for values in fork.values.values()}
    if len(sound) < len(forks) or len(sizes | ({planned} - {0})) != 1 or not forks[0].values:
        builder.unreadable(name, scope=scope)
    for fork in sound:
        for (label, unit), printed in fork.values.items():
            runs = [list(map(float, printed))]
            if label:
                jmh.add_secondary(name, scope, label, runs, unit, builder)
            else:
                builder.add(name, runs, unit, scope=scope, resolution=rounding(printed[0]))


def _forks(body: str) -> list[_Fork]:
    """What a benchmark prints appears between `Iteration 1:` and its figure."""
    forks = [_Fork()]
    is_warming = is_awaited = False
    for match in _PART.finditer(body):
        forked, warm_up, place, label, allocated, per, value, unit = match.groups()
        if forked:
            forks.append(_Fork())
            is_warming = "Warmup" in forked
        elif place:
            is_awaited = not (warm_up or is_warming)
            if is_awaited:
                forks[-1].places.append(int(place))
        elif label and not is_warming:  # the least amounts are given only as `≈ 10⁻⁴`
            forks[-1].values[label, per or "B/op"].append((allocated or "0").replace(",", "."))
        elif is_awaited and value:
            forks[-1].values["", unit].append(value.replace(",", "."))
            is_awaited = False
    return [fork for fork in forks if fork.places] or [_Fork()]

"""cubecl's `BenchmarkDurations`, printed under the line with which the program names it."""

import re
from collections import defaultdict

from bench_action.importers import identity
from bench_action.importers.builder import Builder, Truncated, check_count
from bench_action.results.quantities import NUMBER, number, rounding

NAME = "cubecl"

_START = re.compile(r"―{4,12}+ Result ―{4,12}+")
_END = re.compile(r"―{20,30}+")
_MEDIAN = re.compile(rf" Median ++({NUMBER})([nuµμm]?s) *+$", re.MULTILINE)
_CLOCK = re.compile(r" Timing ++(device|system|full)\b", re.IGNORECASE)
# What the runtime logs while the benchmark runs stands between the name and the block.
_LOG = re.compile(
    r"[\W_]*+$|\[?\d{4}[-/]\d\d[-/]\d\d|\{|\[?(?:TRACE|DEBUG|INFO|WARN(?:ING)?|ERROR)\b|warning: "
    r"|(?:Compiling|Finished|Running|Timestamp:|Git Hash:) "
)
_MEASURED = re.compile(r"\d\.\d")


def recognises(text: str) -> bool:
    return " Result ―" in text and bool(_START.search(text))


def read(text: str, builder: Builder) -> int:
    before, *parts = _START.split(text)
    check_count(len(parts) // 10)
    cases, blocks = [], []
    for part in parts:
        cases.append(_case(before, builder.target))
        block, *after = _END.split(part, 1)
        blocks.append(block)
        before = "".join(after) if after else block.rpartition(" Max ")[2].partition("\n")[2]
    for case, scope, block in zip(cases, _scopes(cases, builder), blocks, strict=True):
        if not (median := _MEDIAN.search(block)):
            builder.unreadable(case.name, scope=scope)
            continue
        value, unit = median.groups()
        runs = [[number(value)]]
        series = builder.add(case.name, runs, unit, scope=scope, resolution=rounding(value))
        if clock := _CLOCK.search(block):
            series.set_clock("device" if clock[1].lower() == "device" else "wall")
    if "―" not in parts[-1]:
        raise Truncated("its last result stops short")
    return text.rfind("―")


def _case(before: str, target: str) -> identity.Case:
    """Programs often print the sizes on one line, and the name on the next."""
    lines = [line for line in map(str.strip, before[-20_000:].split("\n")) if not _LOG.match(line)]
    *_, heading, name = "", "", *lines
    detail = "" if _MEASURED.search(heading) else heading[:200]
    return identity.Case(name.removeprefix("Benchmarking - ")[:500] or "benchmark", target, detail)


def _scopes(cases: list[identity.Case], builder: Builder) -> list[str]:
    if builder.target:  # cargo marks where each process begins
        return identity.scopes(cases)
    headings: dict[str, set[str]] = defaultdict(set)
    for case in cases:
        headings[case.name].add(case.detail)
    distinct = {name for name, found in headings.items() if len(found) > 1 and all(found)}
    return identity.scopes_across_runs(
        [identity.Case(name, detail if name in distinct else "") for name, _, detail in cases]
    )

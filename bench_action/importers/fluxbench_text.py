"""What fluxbench prints. Its JSON keeps more digits, and the thresholds."""

import itertools
import re

from bench_action.importers import fluxbench
from bench_action.importers.builder import Builder, Truncated, check_count
from bench_action.results.quantities import NUMBER, number, quantity, rounding

NAME = fluxbench.NAME

_TITLE = "FluxBench Results"
_STATUSES = {"✓": "passed", "✗": "failed", "💥": "crashed", "⊘": "skipped"}
_TIME = rf"({NUMBER}) ([nuµm]?s)"
_HEADING = re.compile(rf"Group: (\S.*)|(?<= )([{''.join(_STATUSES)}]) (\S.*)")
_MEAN = re.compile(rf" mean: {_TIME} ++median: ")
_SAMPLES = re.compile(r" samples: (\d{1,12}+) *+\n(?= {6}|\s*+\Z|.*+\n)")
_INTERVAL = re.compile(rf"% CI: \[{_TIME}, {_TIME}\]")
_ALLOCATIONS = re.compile(r" allocations: (?:(\d{1,20}) bytes \((\d{1,20}) allocs\))?")
_ERROR = re.compile(r" {6}error: (.*)")
_FALSE = re.compile(r" ✗ (\S++) : (.*)")
_CRITICAL = re.compile(r"(\d{1,9}) critical verification failure")


def recognises(text: str) -> bool:
    return _TITLE in text


def read(text: str, builder: Builder) -> int:
    for run in text.split(_TITLE)[1:]:
        benchmarks, *verifications = re.split(r"^Verifications *+$", run, maxsplit=1, flags=re.M)
        fluxbench.add(_results(benchmarks), builder)
        # It does not print their severities. Only standard error says how many were critical.
        false = _FALSE.findall("".join(verifications))
        critical = int(count[1]) if (count := _CRITICAL.search(run)) else 0
        for id, message in false:
            fluxbench.add_failed_verification(id, message.strip(), critical >= len(false), builder)
        if critical and critical != len(false):
            builder.fail(NAME, f"it reports {count and count[0]}(s)")
    last = text[text.rfind("\n") + 1 :]
    if last.startswith("  ") and last.strip() and "Total: " not in text[text.rfind(_TITLE) :]:
        raise Truncated("its last line stops short")
    return text.rfind("samples: ")


def _results(text: str) -> list[fluxbench.Result]:
    results: list[fluxbench.Result] = []
    group = ""
    headings = list(_HEADING.finditer(text))
    for heading, following in itertools.zip_longest(headings, headings[1:]):
        if heading[1]:
            group = heading[1].strip()
        elif " : " not in heading[3]:  # as a verification has
            body = text[heading.end() : following.start() if following else len(text)]
            result = fluxbench.Result(heading[3].strip(), group, _STATUSES[heading[2]])
            result.error = error[1].strip() if (error := _ERROR.search(body)) else ""
            _read_metrics(body, result)
            results.append(result)
            check_count(len(results))
    return results


def _read_metrics(body: str, result: fluxbench.Result) -> None:
    if not (mean := _MEAN.search(body)):
        return
    result.resolution = rounding(mean[1]) * quantity(mean[2]).factor
    result.metrics = metrics = fluxbench.Metrics(mean_ns=_nanoseconds(*mean.groups()))
    if samples := _SAMPLES.search(body):
        metrics.samples = number(samples[1])
    if interval := _INTERVAL.search(body):
        metrics.ci_lower_ns = _nanoseconds(*interval.group(1, 2))
        metrics.ci_upper_ns = _nanoseconds(*interval.group(3, 4))
    if allocations := _ALLOCATIONS.search(body):
        metrics.alloc_bytes, metrics.alloc_count = (
            number(total) if total else None for total in allocations.groups()
        )


def _nanoseconds(value: str, unit: str) -> float:
    return number(value) * quantity(unit).factor

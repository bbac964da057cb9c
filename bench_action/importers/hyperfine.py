"""hyperfine: `--export-json FILE`. Each of its times is a process."""

from typing import Any

from bench_action.importers.shapes import Many, Sample, Shape, first, has
from bench_action.importers.sheet import Sheet

NAME = "hyperfine"


class _Result(Shape):
    command: str
    times: Many[Sample] | None = None
    median: Sample = None
    mean: Sample = None
    user: Sample = None
    system: Sample = None
    memory_usage_byte: Many[Sample] | None = None
    exit_codes: Many[int | None] = []


class _File(Shape):
    results: Many[_Result]


def recognises(document: Any) -> bool:
    return has(first(document, "results"), "command")


def read(document: Any, sheet: Sheet) -> None:
    for result in _File.model_validate(document).results:
        name = result.command
        if failures := [code for code in result.exit_codes if code != 0]:
            ending = "was killed" if failures[0] is None else f"exited with status {failures[0]}"
            sheet.fail(name, f"it {ending} in {len(failures)} of {len(result.exit_codes)} runs")
            continue
        times = result.times or [result.mean if result.median is None else result.median]
        sheet.add(name, [[time and time * 1e9] for time in times], "ns")
        # CPU times are means of coarse ticks. The peak is over all commands so far, not this one.
        for metric, mean in (("user", result.user), ("system", result.system)):
            if mean is not None:
                sheet.add(name, [[mean]], "s", metric=metric).report_only()
        if peaks := result.memory_usage_byte:
            sheet.add(name, [[peak] for peak in peaks], "B", metric="memory").report_only()

"""A calibration as a printout."""

import json

from bench_action.report.printout import Printout
from bench_action.units import format_change, plural
from bench_action.verdict.calibration import Calibration, Rate, Sensitivity


def printout(calibration: Calibration) -> Printout:
    found = calibration.benchmarks
    columns = {
        "benchmark": [b.id for b in found],
        "threshold": [f"{b.threshold:g}%{' (too low)' if b.is_below_noise else ''}" for b in found],
        "would hold": [_percent(b.threshold_that_holds) for b in found],
        "detects": [_percent(b.smallest_detectable, 100) for b in found],
        "with extra work": [_with_extra_work(b) for b in found],
    }
    notes = [
        f"False alarms: {_rate(calibration.false_alarms, 'run')}, and "
        f"{_rate(calibration.false_comparisons, 'comparison')}. A run takes "
        f"{calibration.seconds_per_run:g} s; more --runs narrow the intervals.",
        "Would hold: the least threshold that clears unchanged code 19 times in 20. "
        "Detects: the least slowdown that is told from noise 9 times in 10.",
        *calibration.warnings,
    ]
    tables = [
        f"[benchmarks.{json.dumps(b.id, ensure_ascii=False)}]\nthreshold = {b.threshold_that_holds}"
        for b in found
        if b.threshold_that_holds is not None
    ]
    snippet = "\n\n".join(["# For bench.toml: the tightest thresholds that hold here.", *tables])
    title = f"Calibration of {calibration.device}"
    return Printout(title, columns, calibration.model_dump(), notes, snippet if tables else "")


def _percent(value: float | None, scale: int = 1) -> str:
    return "over 100%" if value is None else f"{scale * value:g}%"


def _with_extra_work(found: Sensitivity) -> str:
    if found.extra_work is None or found.measured is None:
        return ""
    is_under = 100 * found.extra_work <= found.threshold + 1e-9
    result = "caught" if found.caught else "within the threshold" if is_under else "missed"
    return f"{format_change(found.extra_work)} read as {format_change(found.measured)}, {result}"


def _rate(rate: Rate, noun: str) -> str:
    low, high = rate.interval
    return f"{rate.count:,} in {plural(rate.out_of, noun)} (95% interval {low:.1%} to {high:.1%})"

"""The verdict's reason, in one sentence."""

from collections import Counter
from collections.abc import Iterator, Sequence

from bench_action.results.baseline import same_hardware
from bench_action.units import format_change, plural
from bench_action.verdict.model import COMPARED, Report, Row

_FAULTS = {
    "failed": ("gives a wrong result", "give wrong results"),
    "error": ("did not run", "did not run"),
    "unchecked": ("has no reference", "have no reference"),
}


def reason(report: Report) -> str:
    return "; ".join(_failures(report) if report.verdict == "fail" else _summary(report))


def _failures(report: Report) -> Iterator[str]:
    failing = [row for row in report.benchmarks if row.fails]
    slower = [row for row in failing if row.change is not None or row.is_from_zero]
    faulty = [row for row in failing if row.change is None and not row.is_from_zero]
    for status, (one, many) in _FAULTS.items():
        if rows := [row for row in faulty if row.status == status]:
            yield f"{_names(rows)} {one if len(rows) == 1 else many}"
    if slower:
        yield _slower(slower)
    # An expression about a benchmark that did not run has no margin, and tells nothing new.
    is_explained = len(failing) > len(slower)
    if count := sum(c.fails and not (is_explained and c.margin is None) for c in report.verify):
        yield f"{plural(count, 'verify expression')} failed"
    if count := sum(change.fails for change in report.policy):
        yield f"{plural(count, 'policy change')} not accepted"
    if report.drift and (drifted := [row for row in report.drift.benchmarks if row.fails]):
        yield f"{_slower(drifted)} since {report.drift.ref}"


def _summary(report: Report) -> Iterator[str]:
    rows = report.benchmarks
    counts = Counter(row.outcome for row in rows)
    if not report.compared:
        if report.mode != "none":
            yield f"not compared: {_why_not(report)}"
        ran = [row for row in rows if row.outcome != "removed" and row.status != "unavailable"]
        checked = sum(row.status == "passed" for row in ran)
        yield f"{plural(len(ran), 'benchmark')} measured, {plural(checked, 'result')} checked"
    else:
        total = sum(counts[o] for o in COMPARED)
        if accepted := [row for row in rows if row.accepted]:
            yield f"{_slower(accepted)}, accepted"
        if minor := [row for row in rows if row.outcome == "regressed" and not row.accepted]:
            yield f"{_slower(minor)}, not critical"
        if counts["inconclusive"]:
            yield f"{counts['inconclusive']:,} of {plural(total, 'benchmark')} inconclusive"
        elif not counts["regressed"]:
            yield f"no regressions in {plural(total, 'benchmark')}"
        if counts["improved"]:
            yield f"{counts['improved']:,} improved"
    if unavailable := sum(row.status == "unavailable" for row in rows):
        yield f"{unavailable:,} unavailable"
    if false := sum(check.passed is False for check in report.verify):
        yield f"{plural(false, 'verify expression')} false, not gating"
    if report.drift and (
        drifted := [r for r in report.drift.benchmarks if r.outcome == "regressed"]
    ):
        yield f"{_slower(drifted)} since {report.drift.ref}"


def _why_not(report: Report) -> str:
    base, head = report.base_device, report.device
    if not same_hardware(base, head):
        return "the only baseline is from other hardware"
    if any(row.outcome != "new" for row in report.benchmarks):
        return "no benchmark is comparable with the base"
    return "the base has no such benchmarks yet" if report.mode == "paired" else "no baseline yet"


def _slower(rows: Sequence[Row]) -> str:
    worst = sorted(rows, key=lambda row: (not row.is_from_zero, -abs(row.change or 0)))
    change = "from 0" if worst[0].is_from_zero else format_change(worst[0].change or 0)
    return f"{_names(worst)} regressed ({change if len(rows) == 1 else f'worst {change}'})"


def _names(rows: Sequence[Row]) -> str:
    names = [row.id if len(row.id) <= 60 else f"{row.id[:59]}…" for row in rows[:2]]
    return " and ".join(names if len(rows) <= 2 else [names[0], f"{len(rows) - 1:,} more"])

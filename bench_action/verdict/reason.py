"""The verdict's reason, in one sentence."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from bench_action.results.baseline import same_hardware
from bench_action.stats.estimate import DOUBLING, slowdown
from bench_action.units import plural, some_of
from bench_action.verdict.model import COMPARED, Report, Row

_FAULTS = {
    "failed": ("gives a wrong result", "give wrong results"),
    "error": ("did not run", "did not run"),
}
_MOST_CAUSES = 3


def reason(report: Report) -> str:
    if report.ignored and not report.benchmarks:
        paths = some_of([_cut(path, 60) for path in report.ignored], 2)
        return f"only ignored files changed ({paths}), so nothing was run"
    found = list(_failures(report) if report.verdict == "fail" else _summary(report))
    quarantined = [row for row in report.benchmarks if row.quarantine and row.outcome != "removed"]
    aside = [f"{len(quarantined):,} quarantined ({_names(quarantined)})"] if quarantined else []
    if skipped := sum(row.is_skipped and row.identical for row in report.benchmarks):
        them = "it" if skipped == 1 else "them"
        count = f"{skipped:,}" if found else plural(skipped, "benchmark")
        aside.append(f"{count} not run, since the change cannot reach {them}")
    return "; ".join([*found, *_left_out(report), *aside])


def _failures(report: Report) -> Iterator[str]:
    if report.unfinished:
        left = some_of([_cut(id, 60) for id in report.unfinished], 3)
        yield f"stopped with {plural(len(report.unfinished), 'benchmark')} undecided ({left})"
    elif report.unfinished is not None:
        yield "stopped before its end"
    failing = [row for row in report.benchmarks if row.fails]
    slower = [row for row in failing if row.change is not None or row.is_from_zero]
    faulty = [row for row in failing if row.change is None and not row.is_from_zero]
    for status, (one, many) in _FAULTS.items():
        if rows := [row for row in faulty if row.status == status]:
            yield f"{_names(rows)} {one if len(rows) == 1 else many}{_shared_error(rows)}"
    if slower:
        yield _slower(slower)
    # An expression about a benchmark that did not run has no margin, and tells nothing new.
    is_explained = len(failing) > len(slower)
    if count := sum(c.fails and not (is_explained and c.margin is None) for c in report.verify):
        yield f"{plural(count, 'verify expression')} failed"
    if changes := [change for change in report.policy if change.fails]:
        text = re.split(r": |\. |(?<=differs from the base) ", changes[0].text)[0]
        first = f"{_cut(changes[0].subject, 60)}: {_cut(text, 100)}"
        more = f"; and {len(changes) - 1:,} more" if len(changes) > 1 else ""
        yield f"{plural(len(changes), 'policy change')} not accepted ({first}{more})"
    rest = [row for row in report.benchmarks if row.outcome == "regressed" and not row.fails]
    if accepted := sum(row.accepted for row in rest):
        yield f"{accepted:,} accepted"
    if len(rest) > accepted:
        yield f"{len(rest) - accepted:,} regressed without failing the gate"
    if report.drift and (drifted := [row for row in report.drift.benchmarks if row.fails]):
        yield f"{_slower(drifted)} since {report.drift.ref}"


def _shared_error(rows: Sequence[Row]) -> str:
    messages = {row.message for row in rows if row.status == "error"}
    message = messages.pop() if len(messages) == 1 else None
    return f" ({_cut(message, 100)})" if message else ""


def _summary(report: Report) -> Iterator[str]:
    rows = [row for row in report.benchmarks if not (row.is_untimed or row.is_skipped)]
    counts = Counter(row.outcome for row in rows)
    yield from _untimed(report)
    is_any_skipped = any(row.is_skipped for row in report.benchmarks)
    if not rows and report.benchmarks and not is_any_skipped:
        return
    if not any(row.outcome in COMPARED for row in rows) and is_any_skipped:
        pass  # `reason` counts those, and `_left_out` the others
    elif not any(row.outcome in COMPARED for row in rows):
        if report.mode != "none":
            yield f"not compared: {_why_not(report)}"
        ran = [row for row in rows if row.head]
        checked = sum(row.status == "passed" for row in ran)
        yield f"{plural(len(ran), 'benchmark')} measured, {plural(checked, 'result')} checked"
    else:
        total = sum(counts[o] for o in COMPARED)
        if accepted := [row for row in rows if row.accepted]:
            yield f"{_slower(accepted)}, accepted"
        if minor := [row for row in rows if row.outcome == "regressed" and not row.accepted]:
            is_quarantined = any(row.quarantine for row in minor)
            yield f"{_slower(minor)}, not {'gating' if is_quarantined else 'critical'}"
        if doubtful := [row for row in rows if row.is_doubtful]:
            yield f"{len(doubtful):,} of {plural(total, 'benchmark')} inconclusive"
            if gross := [row for row in doubtful if _slowdown(row) >= DOUBLING]:
                yield f"{_names(gross)} may be twice as slow or worse"
        elif not counts["regressed"] and any(row.is_lost for row in rows):
            yield f"only {plural(total, 'benchmark')} compared, and not slower"
        elif not counts["regressed"]:
            yield f"no regressions in {plural(total, 'benchmark')}"
        if counts["improved"]:
            yield f"{counts['improved']:,} improved"
        if maybe_better := counts["inconclusive"] - len(doubtful):
            yield f"{maybe_better:,} may be better"
        if far := [row for row in rows if _slowdown(row) > 0 and row.is_far_but_unchanged]:
            worst = max(far, key=_slowdown)
            size = worst.in_words(worst.change or 0)
            yield f"{_names(far)} within a wide threshold ({size})"
    if false := sum(check.passed is False for check in report.verify):
        yield f"{plural(false, 'verify expression')} false, not gating"
    if report.drift and (
        drifted := [r for r in report.drift.benchmarks if r.outcome == "regressed"]
    ):
        yield f"{_slower(drifted)} since {report.drift.ref}"


def _untimed(report: Report) -> Iterator[str]:
    rows = [row for row in report.benchmarks if row.is_untimed]
    if changed := [row for row in rows if any(check.status == "changed" for check in row.checks)]:
        yield f"other results from {_names(changed)}, accepted"
    elif same := [row for row in rows if row.outcome == "unchanged"]:
        count = sum(row.source is not None for row in same)
        yield (
            f"no wrong results in {plural(count, 'tested function')}"
            if count
            else "no code changed"
        )
    elif rows and len(rows) == len(report.benchmarks):
        yield "no results were compared"


def _left_out(report: Report) -> Iterator[str]:
    """Every benchmark that was neither compared nor named as a failure."""
    rows = [row for row in report.benchmarks if row.outcome not in COMPARED and not row.fails]
    # With no base, or one from other hardware, the summary has said it for all.
    has_base = report.compared or (
        any(row.outcome != "new" for row in rows)
        and same_hardware(report.base_device, report.device)
    )
    if has_base and (lost := [row for row in rows if row.is_lost]):
        yield f"{len(lost):,} not compared ({_causes(lost)})"
    rest = [row for row in rows if not (has_base and row.is_lost)]
    if unavailable := [row for row in rest if row.status == "unavailable"]:
        yield f"{len(unavailable):,} unavailable ({_names(unavailable)})"
    if has_base and (new := [row for row in rest if row.status != "unavailable"]):
        yield f"{len(new):,} new ({_names(new)})"


def _causes(lost: Sequence[Row]) -> str:
    alike: dict[str, list[Row]] = defaultdict(list)
    for row in lost:
        why = "missing from the head" if row.outcome == "removed" else row.note or row.message
        alike[_cut(why or "it has no samples", 100)].append(row)
    told = [f"{_names(rows)}: {why}" for why, rows in alike.items()][:_MOST_CAUSES]
    untold = sum(map(len, list(alike.values())[_MOST_CAUSES:]))
    if untold:
        told.append(f"{untold:,} for other reasons")
    return "; ".join(told)


def _why_not(report: Report) -> str:
    base, head = report.base_device, report.device
    if not same_hardware(base, head):
        return "the only baseline is from other hardware"
    if any(row.outcome != "new" for row in report.benchmarks):
        return "no benchmark is comparable with the base"
    if notes := [row.provenance for row in report.benchmarks if row.provenance and row.log]:
        return _cut(notes[0], 200)
    return "the base has no such benchmarks yet" if report.mode == "paired" else "no baseline yet"


def _slower(rows: Sequence[Row]) -> str:
    worst = sorted(rows, key=lambda row: (not row.is_from_zero, -_slowdown(row)))
    first = worst[0]
    change = "from 0" if first.is_from_zero else first.in_words(first.change or 0)
    if first.statistic == "mean":
        change += " in the mean"
    if len(rows) > 1:
        change = "the worst from 0" if first.is_from_zero else f"worst {change}"
    return f"{_names(worst)} regressed ({change})"


def _slowdown(row: Row) -> float:
    return slowdown(row.change or 0, row.better == "higher")


def _names(rows: Sequence[Row]) -> str:
    names = [_cut(row.id, 60) for row in rows[:2]]
    return " and ".join(names if len(rows) <= 2 else [names[0], f"{len(rows) - 1:,} more"])


def _cut(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"

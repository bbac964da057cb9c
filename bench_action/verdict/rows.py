"""One benchmark's row of the report."""

from typing import Any

import numpy as np

from bench_action.policy import least_severe
from bench_action.results import summary
from bench_action.results.model import Location, Measurement, Peak
from bench_action.stats.estimate import exceeds, slowdown
from bench_action.stats.steps import change_points
from bench_action.suite.dtypes import FP8
from bench_action.verdict import causes, nature, provenance
from bench_action.verdict.comparison import Comparison, Pair
from bench_action.verdict.model import Objection, Row, RowCheck, Summary

_LEVELS = np.array([*np.linspace(0, 1, 21), 0.99])
_BEYOND = 1.1  # times a measured limit, which may be a little low
_WAITS = "it waits for the GPU, so its time includes the host's share"
_ESTIMATED = ("change", "interval", "p_value", "tested", "note", "statistic")
_COPIED = {
    *("id", "status", "unit", "better", "check_waived", "message", "log", "error_at"),
    *(
        "max_error",
        "cosine",
        "is_untimed",
        "is_skipped",
        "group",
        "label",
        "source",
        "device",
        "clock",
        "cache",
    ),
}


def row(comparison: Comparison, pair: Pair) -> Row:
    """What was found. Whether it fails is for `gate` to say."""
    shown, head = pair.head or pair.base, pair.head
    assert shown is not None
    fields: dict[str, Any] = {name: getattr(shown, name) for name in _COPIED}
    old, new = map(_summary, (pair.base, head), pair.samples)
    history = [e.values[shown.id] for e in comparison.history[-30:] if shown.id in e.values]
    fields |= {"history": history, "change_points": change_points(history)}
    fields |= {"severity": pair.rule.severity, "threshold": pair.rule.threshold}
    fields |= {"rounds": len(head.runs) if head else 0, **_outcome(comparison, pair)}
    if head:
        base = pair.base if pair.is_comparable else None
        # Where both sides chose alike, that explains nothing, and only the fields below tell it.
        choices = causes.tuning(base, head) if base and base.tuning != head.tuning else []
        fields["causes"] = fields.get("causes", choices) + causes.counted(base, head)
        fields |= {"counts": head.counts, "base_counts": base and base.counts}
        fields |= {"tuning": head.tuning, "base_tuning": base.tuning if base else {}}
        if head.waits and not pair.identical:
            fields["note"] = "; ".join(filter(None, (fields.get("note"), _WAITS)))
        fields |= _checks(comparison, pair, head, fields)
    if told := provenance.of_row(comparison, pair):
        fields |= {"provenance": told, "note": "; ".join(filter(None, (fields.get("note"), told)))}
    fields["base_status"] = pair.base and pair.base.status
    if head and head.is_broken:
        fields["objection"] = Objection(severity="critical", acceptable=False)
    elif pair.base and pair.base.is_broken:
        fields["log"] = pair.base.log
    elif head and not pair.base and (unfit := comparison.unfit_base(head)):
        # A file of the head's may well fail on older code. The base's own must not.
        fields["log"] = None if unfit.files == "lent" else unfit.log
    if places := _changed_places(comparison, pair):
        fields["changed_sources"] = places
    of_peak = _of_peak(shown, new, comparison.evidence.head.peak)
    fields |= {"quarantine": pair.rule.quarantine, "was": pair.base and pair.base.was}
    return _excused(Row(base=old, head=new, of_peak=of_peak, **fields), comparison)


def _changed_places(comparison: Comparison, pair: Pair) -> list[Location]:
    """Where to look for the cause of a result that is wrong, or other than the base's."""
    base, head, evidence = pair.base, pair.head, comparison.evidence
    if not (head and evidence.base):
        return []
    if head.status != "failed" and all(check.ruling != "changed" for check in pair.checks):
        return []
    in_kernels = base and causes.changed_places(base, head, evidence.base, evidence.head)
    that_ran = [line for check in pair.checks if check.counts for line in check.changed_lines]
    return in_kernels or that_ran or evidence.changed_lines.get(head.id, [])


def _excused(row: Row, comparison: Comparison) -> Row:
    objection, limit = row.objection, comparison.limits.get(row.id)
    if objection and row.quarantine:
        objection.severity = "info"
    elif objection and objection.acceptable and limit is not None:
        objection.allowed = row.is_within(limit)
        if row.outcome == "regressed" and not objection.allowed:
            row.note = f"more than the {100 * limit:,.10g}% that was accepted"
    return row


def _outcome(comparison: Comparison, pair: Pair) -> dict[str, Any]:
    if not (pair.base and pair.head):
        return {"outcome": "new" if pair.head else "removed"}
    if pair.head.is_untimed:
        check = next(iter(pair.head.checks), None)
        outcome = "unchanged" if check and check.status == "passed" else "incomparable"
        return {"outcome": outcome, "note": check and check.message}
    if pair.identical:
        note = "identical device work on both sides"
        if pair.head.twin:
            note = "the code and files that it uses are identical on both sides"
        if pair.head.is_skipped:
            note = "not run: the change edits nothing that it runs or names"
        return {"outcome": "unchanged", "identical": True, "note": note}
    found = pair.obstacle or nature.assess(comparison, pair)
    if isinstance(found, str):
        return {"outcome": "incomparable", "note": found}
    estimate, rule = found.estimate, pair.rule
    fields: dict[str, Any] = {name: getattr(estimate, name) for name in _ESTIMATED}
    fields |= {"outcome": estimate.decision, "rounds": found.rounds}
    if found.threshold > rule.threshold:
        fields |= {"threshold": found.threshold, "own_threshold": rule.threshold}
    if estimate.p_value is not None and 1 in (len(pair.base.runs), len(pair.head.runs)):
        fields["note"] = estimate.note or "samples from one process"
    if estimate.finds_regression:
        limit = comparison.policy.fail_beyond
        worse = slowdown(estimate.change or 0, pair.head.better == "higher")
        is_minor = limit is not None and estimate.change is not None and not exceeds(worse, limit)
        severity = least_severe(rule.severity, "warning" if is_minor else "critical")
        fields |= {"severity": severity, "objection": Objection(severity=severity)}
    base, head = comparison.evidence.base, comparison.evidence.head
    if base and (estimate.finds_regression or estimate.decision == "improved"):
        fields |= {"launches": pair.head.launches, "profile": pair.head.profile}
        explained = causes.explain(pair.base, pair.head, base, head)
        fields["causes"], fields["changed_sources"] = explained
    return fields


def _checks(
    comparison: Comparison, pair: Pair, head: Measurement, so_far: dict[str, Any]
) -> dict[str, Any]:
    """A gain that came with a change to what is computed is none, until that is accepted."""
    is_by_another = any(check.ruling == "failed" for check in pair.checks)
    status, message = ("passed", None) if is_by_another else (head.status, head.message)
    found = [RowCheck(name="result", status=status, message=message)]
    found += [RowCheck(name=c.name, status=c.ruling, message=c.message) for c in pair.checks]
    changed = next((check for check in pair.checks if check.ruling == "changed"), None)
    if changed is None or head.is_broken or comparison.accepts(head.id) or "objection" in so_far:
        return {"checks": found}
    untimed = dict.fromkeys(("change", "interval", "p_value"))
    return untimed | {
        "checks": found,
        "outcome": "incomparable" if pair.base else "new",
        "identical": False,
        "note": changed.message,
        "objection": Objection(severity="critical"),
    }


def gain(row: Row) -> float | None:
    """The change in time of a benchmark that is faster, or would be but for what it computes."""
    if not (row.base and row.head and row.base.median > 0 and row.head.median > 0):
        return None
    is_apart = max(row.head.medians) < min(row.base.medians) and row.rounds > 2
    return row.head.median / row.base.median - 1 if is_apart or row.outcome == "improved" else None


def _summary(benchmark: Measurement | None, taken: summary.Samples) -> Summary | None:
    if benchmark is None or not taken.medians:
        return None
    samples = np.sort(taken.pooled)
    positions = _LEVELS * (samples.size - 1)
    *quantiles, p99 = np.interp(positions, np.arange(samples.size), samples).tolist()
    median = summary.typical([taken.medians])
    mean = float(samples.sum()) / samples.size
    squares = float(np.square(samples - mean).sum())
    return Summary(
        median=median,
        mean=mean,
        std_dev=(squares / max(samples.size - 1, 1)) ** 0.5,
        min=quantiles[0],
        max=quantiles[-1],
        p90=quantiles[18],
        p95=quantiles[19],
        p99=p99,
        samples=samples.size,
        medians=taken.medians,
        quantiles=quantiles,
        rates=summary.rates(benchmark, median),
    )


def _of_peak(benchmark: Measurement, samples: Summary | None, peak: Peak | None) -> float | None:
    if peak is None or samples is None or benchmark.device:
        return None
    rates = samples.rates
    limits = {"gflops": _most_gflops(benchmark, rates.get("gflops", 0), peak), "gbps": peak.gbps}
    return max(
        (100 * rates[k] / top for k, top in limits.items() if top and k in rates), default=None
    )


def _most_gflops(benchmark: Measurement, reached: float, peak: Peak) -> float | None:
    """The tensor cores' limit for CUDA work on narrow floats, and for work beyond the others'."""
    dtype = (benchmark.label and benchmark.label.dtype) or "f32"
    in_doubles = dtype in ("f64", "c128")
    plain = peak.gflops_f64 if in_doubles else peak.gflops
    is_narrow = dtype in ("f16", "bf16") or dtype in FP8
    if not (plain and peak.gflops_tensor):
        return plain
    if reached <= _BEYOND * plain and not (is_narrow and benchmark.is_cuda):
        return plain
    if in_doubles:
        return 2 * plain
    is_one_byte = dtype in ("i8", "u8") or dtype in FP8
    return peak.gflops_tensor * (2 if is_one_byte else 1 if is_narrow else 0.5)

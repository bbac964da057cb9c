"""One benchmark's row of the report."""

from typing import Any

import numpy as np

from bench_action.results import summary
from bench_action.results.model import Measurement, Peak
from bench_action.stats.steps import change_points
from bench_action.verdict import causes, timing
from bench_action.verdict.model import Row, Summary
from bench_action.verdict.sides import Pair, Sides

_LEVELS = np.array([*np.linspace(0, 1, 21), 0.99])
_COPIED = {
    *("id", "status", "unit", "better", "check_waived", "message", "log", "error_at"),
    *("max_error", "cosine", "group", "label", "source", "device", "clock", "cache"),
}


def row(sides: Sides, pair: Pair) -> Row:
    shown = pair.head or pair.base
    assert shown is not None
    fields: dict[str, Any] = {name: getattr(shown, name) for name in _COPIED}
    fields |= {"severity": pair.severity, "threshold": pair.threshold}
    old, new = map(_summary, (pair.base, pair.head), pair.samples)
    history = [e.values[shown.id] for e in sides.history[-30:] if shown.id in e.values]
    fields |= {"history": history, "change_points": change_points(history)}
    fields["rounds"] = len(pair.head.runs) if pair.head else 0
    result = Row(outcome="new", base=old, head=new, **fields)
    result.of_peak = _of_peak(result, sides.evidence.head.peak)

    if pair.head is None:
        result.outcome = "removed"
    elif pair.obstacle:
        result.outcome, result.note = "incomparable", pair.obstacle
    elif pair.identical:
        result.outcome, result.identical = "unchanged", True
        result.note = "identical device work on both sides"
    elif pair.base is not None:
        _compare(result, sides, pair)
    if pair.head:
        base = pair.base if pair.is_comparable else None
        result.causes += causes.counted(base, pair.head)
        result.counts, result.base_counts = pair.head.counts, base.counts if base else None
    if result.fails and sides.evidence.accept:
        result.fails, result.accepted = False, True
    if pair.head and pair.head.is_broken:
        result.fails = True
    return result


def _compare(result: Row, sides: Sides, pair: Pair) -> None:
    found = timing.assess(sides, pair)
    if isinstance(found, str):
        result.outcome, result.note = "incomparable", found
        return
    estimate = found.estimate
    result.outcome, result.note, result.rounds = estimate.decision, estimate.note, found.rounds
    result.change, result.interval = estimate.change, estimate.interval
    result.p_value, result.tested = estimate.p_value, estimate.tested
    if found.threshold > pair.threshold:
        result.threshold, result.own_threshold = found.threshold, pair.threshold
    if found.surely_slower:
        result.note = "undecided, but its whole interval lies above the threshold"
    elif result.is_from_one_process:
        result.note = result.note or "samples from one process"
    is_slower = estimate.decision == "regressed" or found.surely_slower
    result.fails = is_slower and pair.severity == "critical"
    base, head = sides.evidence.base, sides.evidence.head
    if base and pair.base and pair.head and (is_slower or estimate.decision == "improved"):
        result.launches = pair.head.launches
        result.causes, result.changed_sources = causes.explain(pair.base, pair.head, base, head)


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


def _of_peak(result: Row, peak: Peak | None) -> float | None:
    if peak is None or result.head is None or result.device:
        return None
    in_doubles = result.label is not None and result.label.dtype in ("f64", "c128")
    limits = {"gflops": peak.gflops_f64 if in_doubles else peak.gflops, "gbps": peak.gbps}
    rates = result.head.rates
    return max(
        (100 * rates[k] / top for k, top in limits.items() if top and k in rates), default=None
    )

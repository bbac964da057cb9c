"""Chooses and runs the comparison that a pair's samples allow."""

from dataclasses import dataclass, replace

from bench_action import limits
from bench_action.results.model import Measurement
from bench_action.results.summary import typical
from bench_action.stats import looks, paired, tail, unpaired
from bench_action.stats.estimate import DOUBLING, Estimate
from bench_action.verdict.comparison import Comparison, Pair

_TINY = 1 / limits.MAGNITUDE
_STOPPED = 1e-6  # of the slowest other sample: the stand-in for a throughput of 0


@dataclass(frozen=True)
class Timing:
    estimate: Estimate
    threshold: float
    """In percent, as applied."""
    rounds: int = 0


def assess(comparison: Comparison, pair: Pair) -> Timing | str:
    """The timings of a comparable pair compared, or why they cannot be."""
    base, head = pair.base, pair.head
    assert base and head
    for name, side in (("base", base), ("head", head)):
        if not (side.runs and all(side.runs)):
            return f"the {name} has no usable samples" + (
                f": {side.message}" if side.message else ""
            )
    if min(side.pooled.min() for side in pair.samples) >= _TINY:
        return _compared(comparison, pair)
    old, new = typical(base.runs), typical(head.runs)
    if head.better == "higher" and 0 <= new < _TINY <= old:
        timing = _compared(comparison, _above_zero(pair, _STOPPED))
        stopped = replace(timing.estimate, change=-1.0, interval=None, statistic="median")
        return replace(timing, estimate=stopped)
    if min(old, new) < _TINY:
        return _without_ratios(base, head, pair.rule.threshold)
    return _compared(comparison, _above_zero(pair, 0.5))


def _compared(comparison: Comparison, pair: Pair) -> Timing:
    base, head = pair.base, pair.head
    assert base and head
    if comparison.evidence.mode == "paired" and min(len(base.runs), len(head.runs)) > 1:
        timing = _paired(comparison, pair, head.better == "higher")
    else:
        timing = _unpaired(comparison, pair)
    is_open = timing.estimate.decision == "inconclusive" and base.exact and head.exact
    if is_open and all(side.pooled.min() == side.pooled.max() for side in pair.samples):
        # A count that repeats is no less sure than one that was taken once.
        values = base.runs[0][0], head.runs[0][0]
        ratio = unpaired.by_ratio(*values, timing.threshold / 100, head.better == "higher")
        return replace(timing, estimate=replace(ratio, note=None))
    return timing


def _paired(comparison: Comparison, pair: Pair, higher: bool) -> Timing:
    (base, head), threshold = pair.samples, pair.rule.threshold
    count = min(len(base.runs), len(head.runs))
    look = looks.latest(count, comparison.family, comparison.evidence.sequential)
    rounds = paired.Rounds.of(base.runs[: look.rounds], head.runs[: look.rounds])
    estimate = paired.compare(rounds, look, threshold / 100, higher, comparison.scatter)
    start = tail.first_long_round([len(run) for run in head.runs[: look.rounds]])
    old, new = (means[start : look.rounds] for means in pair.means)
    mean = tail.compare_paired(old, new, look, threshold / 100, higher, comparison.scatter_of_means)
    return Timing(tail.worse_of(estimate, mean), threshold, look.rounds)


def _unpaired(comparison: Comparison, pair: Pair) -> Timing:
    base, head, threshold = pair.base, pair.head, pair.rule.threshold
    assert base and head
    higher = head.better == "higher"
    old, new = (side.independent for side in pair.samples)
    if min(len(old), len(new)) == 1:
        learned = comparison.learned_band(head.id)
        is_declared = base.declared.threshold is not None
        is_own = (pair.rule.is_own or is_declared) and comparison.evidence.head.tool is not None
        if learned is not None:
            threshold = max(threshold, 100 * learned)
        elif comparison.policy.threshold is None and not (base.exact or head.exact or is_own):
            threshold = max(threshold, 100 * DOUBLING)
        ratio = unpaired.by_ratio(typical(base.runs), typical(head.runs), threshold / 100, higher)
        if ratio.decision != "unchanged" and _overlap(base, head):
            note = "untested: one number a side, and the tool's own intervals overlap"
            ratio = replace(ratio, decision="inconclusive", note=note)
        return Timing(ratio, threshold, len(head.runs))
    threshold = max(threshold, 100 * comparison.noise_band(head.id))
    terms = comparison.family, threshold / 100, higher
    estimate = unpaired.compare(old, new, *terms, comparison.scatter)
    mean = tail.compare_unpaired(pair.means[0], pair.means[1], *terms, comparison.scatter_of_means)
    return Timing(tail.worse_of(estimate, mean), threshold, len(head.runs))


def _overlap(base: Measurement, head: Measurement) -> bool:
    if not (base.bounds and head.bounds):
        return False
    return max(base.bounds[0], head.bounds[0]) < min(base.bounds[1], head.bounds[1])


def _above_zero(pair: Pair, share: float) -> Pair:
    """A coarse clock reads 0 now and then. Such a sample keeps its rank, and gets a logarithm."""
    floor = share * min(v for side in pair.samples for v in side.pooled.tolist() if v >= _TINY)
    base, head = (
        side and side.but(runs=[[max(v, floor) for v in run] for run in side.runs])
        for side in (pair.base, pair.head)
    )
    return replace(pair, base=base, head=head)


def _without_ratios(base: Measurement, head: Measurement, threshold: float) -> Timing | str:
    """Counts such as allocations can be 0, and no percentage follows from that."""
    old, new = typical(base.runs), typical(head.runs)
    if old == new:
        return Timing(Estimate("unchanged", 0.0, tested=False), threshold, len(head.runs))
    return f"a percentage needs values above 0; it went from {old:g} to {new:g}"

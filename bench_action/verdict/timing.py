"""Chooses and runs the comparison that a pair's samples allow."""

from dataclasses import dataclass, replace

from bench_action import limits
from bench_action.results.model import Measurement
from bench_action.results.summary import typical
from bench_action.stats import looks, paired, unpaired
from bench_action.stats.estimate import Estimate, exceeds, slowdown
from bench_action.verdict.comparison import Comparison, Pair

_TINY = 1 / limits.MAGNITUDE


@dataclass(frozen=True)
class Timing:
    estimate: Estimate
    threshold: float
    """In percent, as applied."""
    rounds: int = 0
    surely_slower: bool = False
    """Not significant, yet the whole interval lies above the threshold."""


def assess(comparison: Comparison, pair: Pair) -> Timing | str:
    """The timings of a comparable pair compared, or why they cannot be."""
    base, head = pair.base, pair.head
    assert base and head
    for name, side in (("base", base), ("head", head)):
        if not (side.runs and all(side.runs)):
            return f"the {name} has no usable samples" + (
                f": {side.message}" if side.message else ""
            )
    if min(side.pooled.min() for side in pair.samples) < _TINY:
        if min(typical(base.runs), typical(head.runs)) < _TINY:
            return _without_ratios(base, head, pair.rule.threshold)
        base, head = _above_zero(base, head)
        pair = replace(pair, base=base, head=head)
    if comparison.evidence.mode == "paired" and min(len(base.runs), len(head.runs)) > 1:
        timing = _paired(comparison, pair, head.better == "higher")
    else:
        timing = _unpaired(comparison, pair)
    estimate = timing.estimate
    ends = [slowdown(end, head.better == "higher") for end in estimate.interval or ()]
    over = bool(ends) and exceeds(min(ends), timing.threshold / 100)
    return replace(timing, surely_slower=over and estimate.decision == "inconclusive")


def _paired(comparison: Comparison, pair: Pair, higher: bool) -> Timing:
    (base, head), threshold = pair.samples, pair.rule.threshold
    count = min(len(base.runs), len(head.runs))
    look = looks.latest(count, comparison.family, comparison.evidence.sequential)
    rounds = paired.Rounds.of(base.runs[: look.rounds], head.runs[: look.rounds])
    estimate = paired.compare(rounds, look, threshold / 100, higher)
    if estimate.interval is None:
        # Too few rounds for an interval. A gross slowdown must not pass for that.
        gross = unpaired.compare(base.medians, head.medians, comparison.family, 1.0, higher)
        if gross.decision == "regressed":
            estimate = replace(estimate, decision="regressed", tested=False, note=gross.note)
    return Timing(estimate, threshold, look.rounds)


def _unpaired(comparison: Comparison, pair: Pair) -> Timing:
    base, head, threshold = pair.base, pair.head, pair.rule.threshold
    assert base and head
    higher = head.better == "higher"
    old, new = (side.runs[0] if len(side.runs) == 1 else side.medians for side in pair.samples)
    if min(len(old), len(new)) == 1:
        learned = comparison.learned_band(head.id)
        is_own = pair.rule.is_own and comparison.evidence.head.tool is not None
        if learned is not None:
            threshold = max(threshold, 100 * learned)
        elif comparison.policy.threshold is None and not (base.exact or head.exact or is_own):
            threshold = max(threshold, 100 * unpaired.DOUBLING)
        ratio = unpaired.by_ratio(typical(base.runs), typical(head.runs), threshold / 100, higher)
        if ratio.decision != "unchanged" and _overlap(base, head):
            note = "untested: one number a side, and the tool's own intervals overlap"
            ratio = replace(ratio, decision="inconclusive", note=note)
        return Timing(ratio, threshold, len(head.runs))
    threshold = max(threshold, 100 * comparison.noise_band(head.id))
    estimate = unpaired.compare(old, new, comparison.family, threshold / 100, higher)
    return Timing(estimate, threshold, len(head.runs))


def _overlap(base: Measurement, head: Measurement) -> bool:
    if not (base.bounds and head.bounds):
        return False
    return max(base.bounds[0], head.bounds[0]) < min(base.bounds[1], head.bounds[1])


def _above_zero(*sides: Measurement) -> list[Measurement]:
    """A coarse clock reads 0 now and then. Such a sample keeps its rank, and gets a logarithm."""
    floor = min(v for side in sides for run in side.runs for v in run if v >= _TINY) / 2
    return [
        side.model_copy(update={"runs": [[max(v, floor) for v in run] for run in side.runs]})
        for side in sides
    ]


def _without_ratios(base: Measurement, head: Measurement, threshold: float) -> Timing | str:
    """Counts such as allocations can be 0, and no percentage follows from that."""
    old, new = typical(base.runs), typical(head.runs)
    if old == new:
        return Timing(Estimate("unchanged", 0.0, tested=False), threshold, len(head.runs))
    return f"a percentage needs values above 0; it went from {old:g} to {new:g}"

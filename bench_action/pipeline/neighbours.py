"""Picks the benchmarks whose verdict must not rest on rounds in a process that others had used.

What a neighbour leaves behind, in the allocator for instance, is the same in every round, so no
statistic removes it. A process for each benchmark would, at several times the cost of a verdict.
So only a benchmark that is about to be called slower or faster gets one.
"""

import statistics
from collections.abc import Collection

from bench_action.stats import looks
from bench_action.verdict import timing
from bench_action.verdict.comparison import Comparison, Pair
from bench_action.verdict.verify import Verifier

EARLY_ROUND = 3
"""Suspects are also picked after this one, while there are few rounds to take again."""

_BEYOND_NOISE = 0.5  # of one round; it only decides how early the rounds are taken again


def suspects(comparison: Comparison, ids: Collection[str]) -> set[str]:
    """Those among `ids` that seem to have changed, or that a false expression may rest on."""
    if comparison.evidence.mode != "paired" or not ids:
        return set()
    found = {
        id for id in ids if id in comparison.pairs and _moved(comparison, comparison.pairs[id])
    }
    verifier = Verifier(comparison)
    if any(check.passed is False for check in verifier.checks()):
        found |= verifier.needed() & set(ids)
    return found


def _is_its_own_doing(comparison: Comparison, pair: Pair) -> bool:
    """On a GPU, a neighbour can leave settings that choose other kernels, and little else."""
    base, head, device = pair.base, pair.head, comparison.evidence.head.device
    if not (base and head and base.fingerprint and head.fingerprint and device):
        return False
    old, new = ({launch.kernel for launch in side.launches} for side in (base, head))
    return device.kind == "gpu" and old == new and base.fingerprint != head.fingerprint


def _moved(comparison: Comparison, pair: Pair) -> bool:
    if _is_its_own_doing(comparison, pair):
        return False
    base, head = pair.samples
    ratios = [new / old for old, new in zip(base.medians, head.medians, strict=False) if old * new]
    if not (pair.is_timed and ratios):
        return False
    ratio = statistics.median(ratios)
    if max(ratio, 1 / ratio) - 1 > pair.rule.threshold / 100 + _BEYOND_NOISE / len(ratios):
        return True
    if comparison.evidence.sequential and len(ratios) < looks.FIRST_LOOK:
        return False
    found = timing.assess(comparison, pair)
    return not isinstance(found, str) and (
        found.estimate.convicts or found.estimate.decision == "improved"
    )

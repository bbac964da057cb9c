"""Benchmarks are screened in shared processes, and a change is confirmed in fresh ones.

What a neighbour leaves behind, in the allocator for instance, is the same in every round, so no
statistic removes it. A process for each benchmark would, at several times the cost of a verdict.
So only a benchmark that is about to be called slower or faster gets one.
"""

import itertools
import statistics
from collections.abc import Collection, Sequence

from bench_action.schedule.facts import Measured
from bench_action.sources.model import Processes
from bench_action.stats import looks
from bench_action.verdict import timing
from bench_action.verdict.comparison import Comparison, Pair
from bench_action.verdict.verify import Verifier

_BEYOND_NOISE = 0.5  # of one round; it only decides how early the fresh rounds begin
_BEYOND_A_TEMPLATE = 0.25
_MOST_OF_IT = 0.75


def suspects(comparison: Comparison, ids: Collection[str], verifier: Verifier | None) -> set[str]:
    """Those among `ids` that seem to have changed, or that a false expression may rest on."""
    if comparison.evidence.mode != "paired" or not ids:
        return set()
    pairs = comparison.pairs
    found = {id for id in ids if id in pairs and _moved(comparison, pairs[id])}
    found |= {id for id in ids if _memory_moved(comparison, id)}
    if verifier and any(check.passed is False for check in verifier.checks()):
        found |= verifier.needed().intersection(ids)
    return found


def counted(runs: Sequence[Measured]) -> Sequence[Measured]:
    """Once a benchmark has been given fresh processes, its rounds in shared ones do not count."""
    if (start := _first_apart(runs)) is None:
        return runs
    if _is_confirmed(runs):
        return [*runs[: start - 1], *runs[start:]]  # so that it is judged at a planned look
    return [run for run in runs if not run.outcome.was_shared]


def is_only_screened(runs: Sequence[Measured]) -> bool:
    return _first_apart(runs) is None and any(run.outcome.was_shared for run in runs)


def processes(runs: Sequence[Measured]) -> Processes:
    """For its next round."""
    last = runs[-1].job.task.processes
    is_over = _first_apart(runs) is None or (last == "fresh" and _is_confirmed(runs))
    return "shared" if is_over else last


def is_on_a_gpu(runs: Sequence[Measured]) -> bool:
    """There a process is slow to start, and one round is precise enough to confirm the others."""
    first = runs[0]
    device = first.outcome.descriptions["head"].device if first.job.is_first else None
    return device is not None and device.kind == "gpu" and may_fork(runs, "fresh")


def may_fork(runs: Sequence[Measured], processes: Processes) -> bool:
    """A template can sway the host's time by some percent, so it only screens a smaller change."""
    last = runs[-1].outcome
    if not (last.may_fork and last.has_host_time) or processes == "shared":
        return last.may_fork
    screened = runs[: _first_apart(runs)]
    paired = [r for r in screened if all(map(r.outcome.has_samples, ("base", "head")))]
    return bool(paired) and abs(statistics.median(map(_change, paired))) > _BEYOND_A_TEMPLATE


def _is_confirmed(runs: Sequence[Measured]) -> bool:
    """On a GPU: whether the first fresh round showed most of the shared ones' change."""
    start = _first_apart(runs)
    if not (start and is_on_a_gpu(runs) and all(r.outcome.has_samples("base") for r in runs)):
        return False
    shared, fresh = statistics.median(map(_change, runs[:start])), _change(runs[start])
    return fresh * shared >= _MOST_OF_IT * shared**2


def _first_apart(runs: Sequence[Measured]) -> int | None:
    """Processes that cured no fault say nothing about the neighbours."""
    apart = (run.job.task.processes != "shared" and not run.outcome.faults for run in runs)
    return next(itertools.compress(itertools.count(), apart), None)


def _change(run: Measured) -> float:
    base, head = (run.outcome.readings[side][run.job.origin].samples for side in ("base", "head"))
    return statistics.median(head or [1.0]) / (statistics.median(base or [1.0]) or 1.0) - 1


def _is_its_own_doing(comparison: Comparison, pair: Pair) -> bool:
    """On a GPU, a neighbour can leave settings that choose other kernels, and little else."""
    base, head, device = pair.base, pair.head, comparison.evidence.head.device
    if not (base and head and base.fingerprint and head.fingerprint and device):
        return False
    old, new = ({launch.kernel for launch in side.launches} for side in (base, head))
    return device.kind == "gpu" and old == new and base.fingerprint != head.fingerprint


def _memory_moved(comparison: Comparison, id: str) -> bool:
    """On the host, where a neighbour's leftovers count."""
    is_moved = f"{id}:memory" in comparison.moved_overheads
    return is_moved and bool(comparison.head[id].overheads["memory"].process_peaks)


def _moved(comparison: Comparison, pair: Pair) -> bool:
    if not pair.is_timed or _is_its_own_doing(comparison, pair):
        return False
    base, head = pair.samples
    ratios = [new / old for old, new in zip(base.medians, head.medians, strict=False) if old * new]
    if not ratios:
        return False
    ratio = statistics.median(ratios)
    if max(ratio, 1 / ratio) - 1 > pair.rule.threshold / 100 + _BEYOND_NOISE / len(ratios):
        return True
    if comparison.evidence.sequential and len(ratios) < looks.FIRST_LOOK:
        return False
    found = timing.assess(comparison, pair)
    return not isinstance(found, str) and (
        found.estimate.finds_regression or found.estimate.decision == "improved"
    )

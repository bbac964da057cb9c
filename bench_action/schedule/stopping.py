"""After how many rounds a comparison is looked at, and which benchmarks a look leaves undecided."""

from collections.abc import Iterable
from dataclasses import dataclass

from bench_action.schedule.request import Request
from bench_action.stats import looks, unpaired
from bench_action.stats.estimate import slowdown
from bench_action.verdict import overheads, timing
from bench_action.verdict.comparison import Comparison
from bench_action.verdict.verify import Verifier

QUICK_ROUND_S = 15
"""A plain run whose first round takes longer has no others."""

_PLAIN_ROUNDS = 3


@dataclass(frozen=True)
class StoppingRule:
    """Fixed after the first round, before any difference is looked at."""

    family: int
    """How many tests share the error rate."""
    is_sequential: bool
    is_fixed: bool = False
    """The user gave the number of rounds."""
    rounds: int = _PLAIN_ROUNDS
    """For a benchmark that is only measured."""
    compared_rounds: int = _PLAIN_ROUNDS
    """For one that is compared, but not sequentially."""

    @classmethod
    def of(
        cls, request: Request, first: Comparison, family: int, first_round_s: float
    ) -> "StoppingRule":
        if request.rounds is not None:
            return cls(family, False, True, request.rounds, request.rounds)
        evidence, rounds = first.evidence, _PLAIN_ROUNDS if first_round_s < QUICK_ROUND_S else 1
        if request.for_baseline:
            rounds = unpaired.processes_wanted(len(first.head) + len(evidence.head.deselected))
        is_compared = any(p.is_timed for p in first.pairs.values()) or overheads.undecided(first)
        is_sequential = evidence.mode == "paired" and bool(is_compared)
        return cls(family, is_sequential, False, rounds, unpaired.processes_wanted(family))

    @property
    def looks(self) -> list[int]:
        """The numbers of rounds after which a benchmark may stop."""
        if self.is_sequential:
            return [look.rounds for look in looks.schedule(self.family)]
        for_limits = () if self.is_fixed else (looks.FULL_LOOK,)
        return sorted({self.rounds, self.compared_rounds, *for_limits})

    @property
    def obligatory(self) -> int:
        """Up to here time is no object, so that no slowdown passes for want of rounds."""
        return looks.first_to_detect(self.family).rounds if self.is_sequential else self.looks[-1]


def undecided(
    comparison: Comparison, rule: StoppingRule, ids: Iterable[str], verifier: Verifier | None
) -> dict[str, bool]:
    """Those that need more rounds, each with whether it looks about to fail the gate."""
    found = {id: _look(comparison, rule, id) for id in ids}
    more = set() if rule.is_fixed else overheads.undecided(comparison)
    if verifier and not rule.is_fixed:
        enough = rule.obligatory if rule.is_sequential else looks.FULL_LOOK
        more |= verifier.undecided()
        more |= {id for id in verifier.shared() if len(comparison.head[id].runs) < enough}
    return {
        id: bool(is_suspect)
        for id, is_suspect in found.items()
        if comparison.head[id].runs and (is_suspect is not None or id in more)
    }


def _look(comparison: Comparison, rule: StoppingRule, id: str) -> bool | None:
    """`None` where it is decided."""
    pair, head = comparison.pairs[id], comparison.head[id]
    if pair.identical or not head.runs:
        return None
    if not (pair.is_timed and rule.is_sequential):
        wanted = max(rule.rounds, rule.compared_rounds if pair.is_timed else 0)
        return False if len(head.runs) < wanted else None
    if len(head.runs) < looks.FIRST_LOOK:
        return False
    found = timing.assess(comparison, pair)
    if isinstance(found, str) or found.estimate.settled:
        return None
    worse = slowdown(found.estimate.change or 0, head.better == "higher")
    return comparison.policy.gates(pair.rule.severity) and worse > pair.rule.threshold / 200

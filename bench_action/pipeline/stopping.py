"""How many rounds a run may take, and what those so far leave open."""

from collections import Counter

from bench_action.measure.rounds import Open, Schedule
from bench_action.results.model import Evidence
from bench_action.run.request import Observer, Request
from bench_action.stats import looks, unpaired
from bench_action.stats.estimate import slowdown
from bench_action.verdict import gate, overheads, rows, timing
from bench_action.verdict.comparison import Comparison
from bench_action.verdict.verify import Verifier

_PLAIN_ROUNDS = 3
_QUICK_ROUND_S = 15


def rounds_may_follow(request: Request, evidence: Evidence, elapsed_s: float) -> bool:
    """While the first round is under way: whether its programs are worth keeping for a second."""
    if request.rounds is not None:
        return request.rounds > 1
    return evidence.mode != "none" or request.for_baseline or elapsed_s < _QUICK_ROUND_S


class Stopping:
    def __init__(
        self, request: Request, first: Comparison, observer: Observer, first_round_s: float
    ) -> None:
        evidence = first.evidence
        self._observer = observer
        self._is_fixed = request.rounds is not None
        self._open = set(first.head)
        self._settled: set[str] = set()
        self._has_failed = False
        self.family = first.family
        is_compared = any(p.is_timed for p in first.pairs.values()) or bool(
            overheads.undecided(first)
        )
        self.is_sequential = evidence.mode == "paired" and is_compared and not self._is_fixed
        self._compared_rounds = unpaired.processes_wanted(self.family)
        if request.rounds is not None:
            self._rounds = self._compared_rounds = request.rounds
        elif request.for_baseline:
            self._rounds = unpaired.processes_wanted(
                len(first.head) + len(evidence.head.deselected)
            )
        else:
            self._rounds = _PLAIN_ROUNDS if first_round_s < _QUICK_ROUND_S else 1

    def schedule(self, budget: float | None) -> Schedule:
        if self.is_sequential:
            planned = [look.rounds for look in looks.schedule(self.family)]
            return Schedule(planned, looks.first_to_convict(self.family).rounds, budget)
        stops = {
            self._rounds,
            self._compared_rounds,
            *([] if self._is_fixed else [looks.FULL_LOOK]),
        }
        return Schedule(sorted(stops), obligatory=max(stops))

    def look(self, comparison: Comparison) -> Open:
        undecided, suspects = set(), set()
        for id in self._open - self._settled:
            pair, head = comparison.pairs[id], comparison.head[id]
            if pair.identical or not head.runs:
                continue
            if pair.is_timed and self.is_sequential and len(head.runs) < looks.FIRST_LOOK:
                undecided.add(id)
            elif pair.is_timed and self.is_sequential:
                found = timing.assess(comparison, pair)
                if isinstance(found, str) or found.estimate.settled:
                    self._settled.add(id)
                    continue
                undecided.add(id)
                worse = slowdown(found.estimate.change or 0, head.better == "higher")
                if (
                    comparison.policy.gates(pair.rule.severity)
                    and worse > pair.rule.threshold / 200
                ):
                    suspects.add(id)
            elif len(head.runs) < max(self._rounds, self._compared_rounds * pair.is_timed):
                undecided.add(id)
        if not self._is_fixed:
            verifier = Verifier(comparison)
            undecided |= verifier.undecided() | overheads.undecided(comparison)
            convicting = looks.first_to_convict(self.family).rounds
            enough = convicting if self.is_sequential else looks.FULL_LOOK
            undecided |= {
                id for id in verifier.shared() if 0 < len(comparison.head[id].runs) < enough
            }
        self._finish(comparison, undecided)
        # One run serves all the benchmarks of an origin.
        sharing = Counter(b.origin for id, b in comparison.head.items() if id in undecided)
        costs = {
            id: (b.cost or 0.0) / (sharing[b.origin] or 1) for id, b in comparison.head.items()
        }
        return Open(undecided, suspects, costs, self._has_failed)

    def end(self, comparison: Comparison) -> None:
        self._finish(comparison, set())

    def _finish(self, comparison: Comparison, undecided: set[str]) -> None:
        for id in (id for id in comparison.head if id in self._open and id not in undecided):
            row = gate.ruled(rows.row(comparison, comparison.pairs[id]), comparison.policy)
            self._has_failed |= row.fails
            self._observer.finished(row)
        self._open &= undecided

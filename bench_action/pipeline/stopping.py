"""How many rounds a run may take, and what those so far leave open."""

from collections import Counter

from bench_action.measure.rounds import Open, Plan
from bench_action.pipeline.request import Observer, Request
from bench_action.results.model import Evidence
from bench_action.stats import looks, unpaired
from bench_action.stats.estimate import slowdown
from bench_action.verdict import rows, timing
from bench_action.verdict.sides import Sides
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
        self, request: Request, evidence: Evidence, observer: Observer, first_round_s: float
    ) -> None:
        self._evidence = evidence
        self._observer = observer
        self._is_fixed = request.rounds is not None
        self._open = set(evidence.head.by_id())
        self._settled: set[str] = set()
        sides = Sides(evidence)
        self._family = evidence.family = sides.family
        is_compared = any(pair.is_timed for pair in sides.pairs.values())
        self._compared_rounds = unpaired.processes_wanted(self._family)
        if request.rounds is not None:
            self._rounds = self._compared_rounds = request.rounds
        elif request.for_baseline:
            self._rounds = unpaired.processes_wanted(
                len(sides.head) + len(evidence.head.deselected)
            )
        else:
            self._rounds = _PLAIN_ROUNDS if first_round_s < _QUICK_ROUND_S else 1
        evidence.sequential = evidence.mode == "paired" and is_compared and not self._is_fixed

    def plan(self, budget: float | None) -> Plan:
        if self._evidence.sequential:
            planned = [look.rounds for look in looks.schedule(self._family)]
            return Plan(planned, obligatory=planned[1], budget=budget)
        stops = {
            self._rounds,
            self._compared_rounds,
            *([] if self._is_fixed else [looks.FIRST_LOOK]),
        }
        return Plan(sorted(stops), obligatory=max(stops))

    def look(self) -> Open:
        sides = Sides(self._evidence)
        undecided, suspects = set(), set()
        for id in self._open - self._settled:
            pair, head = sides.pairs[id], sides.head[id]
            if pair.identical or not head.runs:
                continue
            if pair.is_timed and self._evidence.sequential:
                found = timing.assess(sides, pair)
                if isinstance(found, str) or (
                    len(head.runs) >= looks.FIRST_LOOK and found.estimate.settled
                ):
                    self._settled.add(id)
                    continue
                undecided.add(id)
                worse = slowdown(found.estimate.change or 0, head.better == "higher")
                if pair.severity == "critical" and worse > pair.threshold / 200:
                    suspects.add(id)
            elif len(head.runs) < max(self._rounds, self._compared_rounds * pair.is_timed):
                undecided.add(id)
        if not self._is_fixed:
            verifier = Verifier(sides)
            undecided |= verifier.undecided()
            enough = looks.schedule(self._family)[self._evidence.sequential].rounds
            undecided |= {id for id in verifier.shared() if 0 < len(sides.head[id].runs) < enough}
        self._finish(sides, undecided)
        # One run of a command serves all its benchmarks.
        sharing = Counter(
            b.command for id, b in sides.head.items() if b.command and id in undecided
        )
        costs = {
            id: (b.cost or 0.0) / (sharing[b.command or ""] or 1) for id, b in sides.head.items()
        }
        return Open(undecided, suspects, costs)

    def end(self) -> None:
        self._finish(Sides(self._evidence), set())

    def _finish(self, sides: Sides, undecided: set[str]) -> None:
        for id in (id for id in sides.head if id in self._open and id not in undecided):
            self._observer.finished(rows.row(sides, sides.pairs[id]))
        self._open &= undecided

"""Paired rounds of one benchmark between two commits, added to until a question is answered."""

import itertools
import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from bench_action.errors import UserError
from bench_action.results import overheads
from bench_action.results.model import Location, Measurement, Results
from bench_action.run.loop import gather
from bench_action.run.observer import Observer
from bench_action.schedule.request import Request
from bench_action.stats import looks, paired
from bench_action.stats.estimate import Estimate
from bench_action.stats.exact import Floats
from bench_action.variants.workspace import Workspace
from bench_action.verdict import causes
from bench_action.verdict.comparison import Comparison

_MARGIN = 2.5  # standard errors


def measure(
    request: Request, observer: Observer, base: str, head: str, rounds: int, workspace: Workspace
) -> Comparison:
    paired = replace(request, against=base, head=head, rounds=rounds, drift=False)
    names = {overheads.split(pattern)[1] for pattern in request.selection.filters}
    if len(names) != 1 or not (name := names.pop()):
        return Comparison(*gather(paired, observer, workspace))
    # The same work on a device may take another time to launch.
    evidence, policy = gather(replace(paired, measure_all=True), observer, workspace)
    assert evidence.base
    old, new = (_as_overheads(side, name) for side in (evidence.base, evidence.head))
    return Comparison(evidence.but(base=old, head=new), policy)


def _as_overheads(side: Results, name: overheads.Name) -> Results:
    """With each benchmark's host time or memory in its place, as one run for each round."""

    def own(owner: Measurement) -> Measurement:
        if not (owner.is_sound and name in owner.overheads):
            return owner
        record = overheads.record(owner, name)
        # A device's memory is counted once. No ratio can be taken to nothing.
        runs = itertools.islice(itertools.cycle(record.runs), len(owner.runs))
        return record.but(runs=[[max(value, 1) for value in run] for run in runs])

    records = [own(record) for record in side.benchmarks]
    kept = [b for b in records if not b.is_sound or overheads.split(b.id)[1] == name]
    if records and not kept:
        raise UserError(
            f"{records[0].id} has no `:{name}` on this device. Leave that out of --filter."
        )
    return side.but(benchmarks=kept)


class CommitPair:
    """One benchmark's part of some evidence. More rounds can be pooled with it."""

    def __init__(self, id: str, comparison: Comparison) -> None:
        self.id = id
        self._evidence = comparison.evidence
        self._pair = comparison.pairs.get(id)
        self._base: list[list[float]] = []
        self._head: list[list[float]] = []
        self.obstacle = _obstacle(id, comparison)
        """Why the two commits cannot be compared."""
        self.is_identical = bool(self._pair and self._pair.identical)
        self.add(comparison)

    @property
    def rounds(self) -> int:
        return len(self._head)

    @property
    def threshold(self) -> float:
        """As a logarithm, like `shifts`."""
        return math.log1p(self._pair.rule.threshold / 100) if self._pair else 0.0

    @property
    def shifts(self) -> Floats:
        """Each round's log ratio, above 0 where the head is worse."""
        shifts = paired.Rounds.of(self._base, self._head).shifts
        return -shifts if self._higher else shifts

    @property
    def shift(self) -> float:
        return float(np.median(self.shifts)) if self.rounds else 0.0

    @property
    def is_slower(self) -> bool:
        return self.shift > self.threshold

    @property
    def work(self) -> str:
        """What it is that can be identical."""
        return "work" if self._pair and self._pair.head and self._pair.head.twin else "device work"

    def add(self, comparison: Comparison) -> None:
        pair = comparison.pairs.get(self.id)
        self.obstacle = self.obstacle or _obstacle(self.id, comparison)
        if pair and pair.base and pair.head and not (self.obstacle or self.is_identical):
            for old, new in zip(pair.base.runs, pair.head.runs, strict=False):
                self._base.append(old)
                self._head.append(new)

    def side_of(self, limit: float, others: Iterable["CommitPair"] = ()) -> int:
        """1 where the slowdown is clearly above a limit, -1 where clearly below, else 0.

        `others` compare the same benchmark: they show its noise better than two rounds can.
        """
        if not self.rounds:
            return -1
        pairs = [d for d in {self, *others} if d.rounds]
        # The mean deviation is less swayed by one disturbed round than the standard one.
        deviation = sum(float(np.abs(d.shifts - d.shift).sum()) for d in pairs)
        error = 1.4 * deviation / max(sum(d.rounds - 1 for d in pairs), 1) / math.sqrt(self.rounds)
        offset = self.shift - limit
        return int(np.sign(offset)) if abs(offset) > _MARGIN * error else 0

    def estimate(self) -> Estimate:
        rounds = paired.Rounds.of(self._base, self._head)
        return paired.compare(rounds, looks.single(self.rounds, 1), 0.0, self._higher)

    def explain(self) -> tuple[list[str], list[Location]]:
        pair, evidence = self._pair, self._evidence
        assert pair and pair.base and pair.head and evidence.base
        return causes.explain(pair.base, pair.head, evidence.base, evidence.head)

    @property
    def _higher(self) -> bool:
        return bool(self._pair and self._pair.head and self._pair.head.better == "higher")


def _obstacle(id: str, comparison: Comparison) -> str | None:
    pair, evidence = comparison.pairs.get(id), comparison.evidence
    assert evidence.base
    base = (pair and pair.base) or comparison.unfit.get(id)
    for record, side in ((pair and pair.head, evidence.head), (base, evidence.base)):
        commit = (side.commit or "")[:7]
        # A file or a command that fails stands in for all of its benchmarks.
        record = record or next((b for b in side.benchmarks if b.is_broken), None)
        if record is None:
            return f"{commit} has no such benchmark"
        if not record.is_sound:
            return f"at {commit}, {record.message or 'it does not run'}"
    assert pair and pair.base and pair.head
    if pair.obstacle or pair.identical:
        return pair.obstacle
    runs = [*pair.base.runs, *pair.head.runs]
    if not (pair.base.runs and pair.head.runs and all(run and min(run) > 0 for run in runs)):
        return "it has no samples above 0 to take a ratio of"
    return None

"""Profiles both sides of each callable that got slower, in short turns."""

import itertools
import random
import time
from pathlib import Path

from bench_action.errors import UserError
from bench_action.measure.probe import Probe, Profile
from bench_action.measure.side import Side
from bench_action.measure.sources.functions import lodging
from bench_action.processes.worker import Fault
from bench_action.profiles.python.gains import gains
from bench_action.profiles.python.in_worker import SampleStacks
from bench_action.profiles.python.naming import Names, Sampled
from bench_action.profiles.python.tree import flames
from bench_action.results.model import CallProfile, Measurement
from bench_action.results.summary import typical
from bench_action.units import plural
from bench_action.variants.environment import cpu_allowance
from bench_action.verdict import rows
from bench_action.verdict.comparison import Comparison, Pair
from bench_action.verdict.model import Row
from bench_action.worker import messages

_MOST_BENCHMARKS = 20
_ALL_S = 20.0  # after which no other benchmark is begun
_EACH_S = 4.0  # after which one takes only the fewest turns
_LONGEST_RUN_NS = 5e9
_TURN_NS, _SHORT_TURN_NS = 10e6, 2e6
_WITH_WHOLE_TURNS = 5  # the worst; the turns of the others are shorter, and as many as they need
_FEWEST_TURNS = 3
_LOOKS = (6, 12, 24, 48)
_EXPLAINED = 0.75  # of the extra time, after which no more turns are needed
_PATIENCE = 10  # times a round's cost; the profiler slows a run by less than that
_LEAST_PATIENCE_S = 10.0


class Profiler(Probe):
    def wants(self, row: Row) -> bool:
        return row.outcome == "regressed"

    def collect(self, comparison: Comparison) -> Profile:
        """The worst first, while there is time. One that cannot be profiled goes without."""
        scene = self.scene
        found = (rows.row(comparison, p) for p in comparison.pairs.values() if self._can_see(p))
        slower = sorted(filter(self.wants, found), key=lambda row: -(row.change or 0))
        if not (slower := slower[:_MOST_BENCHMARKS]) or scene.base is None:
            return Profile()
        scene.stage(f"Profiling {plural(len(slower), 'benchmark')}", len(slower))
        deadline, profiles = time.monotonic() + _ALL_S, {}
        names: dict[Path, Names] = {}
        for rank, row in enumerate(slower):
            turn_ns = _TURN_NS if rank < _WITH_WHOLE_TURNS else _SHORT_TURN_NS
            head, sides = comparison.head[row.id], (scene.base.home(row.id), scene.head)
            root = sides[0].project.root
            self._names = names[root] = names.get(root) or Names(*sides)
            try:
                profile = self._profile(sides, head, row.change or 0, turn_ns)
                profiles["head", row.id] = {"profile": profile}
            except (Fault, UserError, RecursionError):
                for side in sides:
                    side.close()
            scene.advance(row.id)
            if time.monotonic() > deadline:
                break
        return Profile(of_benchmarks=profiles)

    def _can_see(self, pair: Pair) -> bool:
        """Work on a device is not where the host's stack is."""
        head = pair.head
        if not (pair.is_timed and head and head.runs and head.unit == "ns"):
            return False
        is_callable = all((side, head.id) in self.scene.entries for side in ("base", "head"))
        is_on_host = head.clock == "wall" and not head.is_opencl
        return is_callable and is_on_host and typical(head.runs) < _LONGEST_RUN_NS

    def _profile(
        self, sides: tuple[Side, Side], head: Measurement, change: float, turn_ns: float
    ) -> CallProfile:
        entries = [self.scene.entries[side.name, head.id] for side in sides]
        workers = [
            lodging.alone(side, entry) if entry.target.kind else side.worker(head.device)
            for side, entry in zip(sides, entries, strict=True)
        ]
        seed, limit = random.getrandbits(32), entries[1].timeout
        waits = [
            worker.send(messages.Prepare(entry.target, False, seed), limit)
            for worker, entry in zip(workers, entries, strict=True)
        ]
        for wait in waits:
            wait()
        patience = min(limit, max(_LEAST_PATIENCE_S, _PATIENCE * (head.cost or 0)))
        for worker in workers:
            worker.call(messages.WarmUp(), patience)
        runs = max(1, round(turn_ns / max(typical(head.runs), 50)))
        cpu, deadline = random.choice(cpu_allowance()), time.monotonic() + _EACH_S
        sampled: dict[bool, Sampled] = {False: ([], []), True: ([], [])}
        for turn in range(1, _LOOKS[-1] + 1):
            for is_hooked, index in itertools.product(sampled, (turn % 2, 1 - turn % 2)):
                request = SampleStacks((runs + 1) // 2 if is_hooked else runs, is_hooked, cpu)
                sampled[is_hooked][index].append(dict(workers[index].call(request, patience)))
            is_late = turn >= _FEWEST_TURNS and time.monotonic() > deadline
            if is_late or turn in _LOOKS:
                timed, hooked = self._names.of(*sampled.values())
                found = gains(timed, hooked, change)
                is_sure = turn * change >= 2  # a small slowdown needs more turns to stand out
                if is_late or (is_sure and sum(gain.share for gain in found) >= _EXPLAINED):
                    break
        return CallProfile(gains=found, flames=flames(timed, hooked))


class EagerProfiler(Profiler):
    """For a caller that judges the rounds by a test of its own."""

    def wants(self, row: Row) -> bool:
        return (row.change or 0) > 0

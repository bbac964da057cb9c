"""Profiles both sides of each callable that got slower, in short turns."""

import itertools
import random
import time
from collections.abc import Sequence
from functools import cache

from bench_action.errors import UserError
from bench_action.processes.pool import Pool
from bench_action.processes.worker import Fault, Worker
from bench_action.profiles.gains import gains
from bench_action.profiles.python.in_worker import SampleStacks
from bench_action.profiles.python.naming import Names, Sampled
from bench_action.profiles.tree import flames
from bench_action.progress import Progress
from bench_action.results.model import CallProfile
from bench_action.results.summary import typical
from bench_action.sources.functions import workers
from bench_action.sources.functions.discovery import Entry
from bench_action.sources.functions.subject import Subject
from bench_action.units import plural
from bench_action.variants.environment import cpu_allowance
from bench_action.worker import messages

_MOST_BENCHMARKS = 20
_ALL_S = 20.0  # after which no other benchmark is begun
_EACH_S = 4.0  # after which one takes only the fewest turns
_TURN_NS, _SHORT_TURN_NS = 10e6, 2e6
_WITH_WHOLE_TURNS = 5  # the worst; the turns of the others are shorter, and as many as they need
_FEWEST_TURNS = 3
_LOOKS = (6, 12, 24, 48)
_EXPLAINED = 0.75  # of the extra time, after which no more turns are needed
_PATIENCE = 10  # times a round's cost; the profiler slows a run by less than that
_LEAST_PATIENCE_S = 10.0


def profile_calls(
    slower: Sequence[tuple[Subject, float]], pool: Pool, progress: Progress
) -> dict[str, CallProfile]:
    """The worst first, while there is time. One that cannot be profiled goes without."""
    if not (slower := slower[:_MOST_BENCHMARKS]):
        return {}
    progress.stage(f"Profiling {plural(len(slower), 'benchmark')}", len(slower))
    deadline, profiles, names = time.monotonic() + _ALL_S, {}, cache(Names)
    for rank, (subject, change) in enumerate(slower):
        entries = subject.entries["base"], subject.entries["head"]
        turn_ns = _TURN_NS if rank < _WITH_WHOLE_TURNS else _SHORT_TURN_NS
        try:
            leased = [workers.outside_rounds(pool, entry) for entry in entries]
            patience = _prepare(leased, entries, subject.head.cost or 0)
            runs = max(1, round(turn_ns / max(typical(subject.head.runs), 50)))
            own = names(*(entry.variant for entry in entries))
            profiles[subject.head.id] = _profile(leased, own, runs, change, patience)
        except (Fault, UserError, RecursionError):
            pool.close()
        progress.advance(subject.head.id)
        if time.monotonic() > deadline:
            break
    return profiles


def _prepare(leased: Sequence[Worker], entries: Sequence[Entry], cost: float) -> float:
    """Returns the seconds to wait for a turn."""
    seed, limit = random.getrandbits(32), entries[1].timeout
    waits = [
        worker.send(messages.Prepare(entry.target, False, seed), limit)
        for worker, entry in zip(leased, entries, strict=True)
    ]
    for wait in waits:
        wait()
    patience = min(limit, max(_LEAST_PATIENCE_S, _PATIENCE * cost))
    for worker in leased:
        worker.call(messages.WarmUp(), patience)
    return patience


def _profile(
    leased: Sequence[Worker], names: Names, runs: int, change: float, patience: float
) -> CallProfile:
    cpu, deadline = random.choice(cpu_allowance()), time.monotonic() + _EACH_S
    sampled: dict[bool, Sampled] = {False: ([], []), True: ([], [])}
    for turn in range(1, _LOOKS[-1] + 1):
        for is_hooked, index in itertools.product(sampled, (turn % 2, 1 - turn % 2)):
            request = SampleStacks((runs + 1) // 2 if is_hooked else runs, is_hooked, cpu)
            sampled[is_hooked][index].append(dict(leased[index].call(request, patience)))
        is_late = turn >= _FEWEST_TURNS and time.monotonic() > deadline
        if is_late or turn in _LOOKS:
            timed, hooked = names.of(*sampled.values())
            found = gains(timed, hooked, change)
            is_sure = turn * change >= 2  # a small slowdown needs more turns to stand out
            if is_late or (is_sure and sum(gain.share for gain in found) >= _EXPLAINED):
                break
    found = [
        gain if gain.function.is_touched else gain.but(calls=names.edited_callee(gain.function))
        for gain in found
    ]
    return CallProfile(gains=found, flames=flames(timed, hooked))

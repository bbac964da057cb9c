"""Shares the time for replays among the rows, and gives most to what is near the change."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence

from bench_action.checks.recorded.change import ANYWHERE, Change
from bench_action.checks.recorded.choices import for_large_indexes
from bench_action.checks.recorded.requests import SEED
from bench_action.checks.recorded.search import Search, in_turn
from bench_action.checks.recorded.sides import Matched
from bench_action.recipes.recipe import Recipe

RECORDING_S, REPLAYING_S, VARYING_S = 20, 12, 12
SHRINKING_S, PAST_2G_S = 6, 6
FAR = 0.25  # of those times, for what is further from the change


def replay(searches: Sequence[Search], change: Change) -> None:
    """Every call of a benchmark, and those of tests for which there is time."""
    calls = {matched for search in searches for matched in search.calls}
    of_tests = {m: () for m in calls if m.source.entries["base"].target.kind == "tests"}
    near = _nearest(of_tests, change)
    for some, seconds in (
        (calls.difference(of_tests), math.inf),
        (near, REPLAYING_S),
        (of_tests.keys() - near, FAR * REPLAYING_S),
    ):
        _share({s: s.as_recorded(some, change.lines) for s in searches}, seconds, change)


def vary(searches: Sequence[Search], change: Change) -> None:
    agreed = _agreed(searches)
    near = _nearest(agreed, change)
    far = {matched for matched in agreed if _distance(matched, change) < math.inf} - near
    seconds = VARYING_S * (FAR if _has_failed(searches) else 1)
    _share({search: search.varied(near, change.lines) for search in searches}, seconds, change)
    if not _has_failed(searches):
        take([search.varied(far, change.lines) for search in searches], FAR * VARYING_S)


def replay_compiled(searches: Sequence[Search], change: Change) -> None:
    take([search.compiled() for search in searches], REPLAYING_S)


def enlarge(searches: Sequence[Search], change: Change) -> None:
    """This comes last, since each side's process may be lost to it."""
    owners = {matched: search for search in searches for matched in search.agreed}
    near = _nearest(_agreed(searches), change)
    deadline = time.monotonic() + PAST_2G_S
    for matched in for_large_indexes(m for m in owners if m in near):
        if not _has_failed(searches) and time.monotonic() < deadline:
            list(owners[matched].once(matched, Recipe(SEED, sizes="past-2g")))


def take(steps: Sequence[Iterator[None]], seconds: float) -> None:
    """A step of each in turn, for that long after the first, which may start a framework."""
    deadline = math.inf
    for _ in in_turn(steps):
        if time.monotonic() > (deadline := min(deadline, time.monotonic() + seconds)):
            return


def _share(steps: Mapping[Search, Iterator[None]], seconds: float, change: Change) -> None:
    """Half goes first to functions that ran changed lines, or that edited compiled code names."""

    def is_likely(search: Search) -> bool:
        names = {matched.call.function.rpartition(".")[2] for matched in search.calls}
        ran = (lines for m, lines in search.agreed.items() if not m.call.is_on_a_gpu)
        return any(ran) or bool(names & change.compiled_names)

    started = time.monotonic()
    take([steps[search] for search in filter(is_likely, steps)], seconds / 2)
    take(list(steps.values()), seconds - min(seconds / 2, time.monotonic() - started))


def _has_failed(searches: Sequence[Search]) -> bool:
    return any(search.difference for search in searches)


def _agreed(searches: Sequence[Search]) -> dict[Matched, Sequence[tuple[str, int]]]:
    return {matched: lines for search in searches for matched, lines in search.agreed.items()}


def _distance(matched: Matched, change: Change) -> float:
    return change.distance(matched.call.source, matched.call.function)


def _nearest(lines: Mapping[Matched, Sequence[object]], change: Change) -> set[Matched]:
    """Those that ran changed `lines`, or name them: a kernel's lines leave no trace."""
    distances = {matched: _distance(matched, change) for matched in lines}
    least = min(distances.values(), default=0)  # a nearer test may have made no call
    if least >= ANYWHERE and not any(lines.values()):
        return {matched for matched in lines if distances[matched] < math.inf}
    most = max(least, 0) + 1 if least < ANYWHERE else 1
    return {matched for matched, ran in lines.items() if ran or distances[matched] < most}

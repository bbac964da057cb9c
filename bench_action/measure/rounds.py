"""Spends rounds on the undecided benchmarks, from one planned look to the next."""

import itertools
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

DEFAULT_BUDGET_S = 25.0

_OVERTIME = 3  # times the budget, for a benchmark that looks about to fail the gate
_HEADROOM = 1.5  # a large suite's default budget, in times what its obligatory rounds took


@dataclass(frozen=True)
class Open:
    """What the rounds so far leave undecided."""

    undecided: set[str]
    suspects: set[str]
    """Those of them that look about to fail the gate."""
    costs: Mapping[str, float]
    """Seconds that a round of each benchmark takes."""
    has_failed: bool = False
    """The verdict is known, so only the suspects are worth a budget that has grown."""


@dataclass(frozen=True)
class Schedule:
    looks: Sequence[int]
    """The numbers of rounds after which benchmarks may stop."""
    obligatory: int
    """Up to here time is no object, so that no slowdown passes for want of rounds."""
    budget: float | None = None


def run(
    schedule: Schedule,
    measure: Callable[[set[str]], None],
    look: Callable[[], Open],
    announce: Callable[[set[str], int, int], None],
    started: float,
    clock: Callable[[], float] = time.monotonic,
) -> None:
    """Go on from the first round. A stage starts only if it can reach its look in time."""
    done, overhead = 1, 0.0
    budget = given = schedule.budget or DEFAULT_BUDGET_S
    state = look()
    active = set(state.undecided)

    def ends_at(rounds: int, ids: set[str]) -> float:
        each = overhead + sum(state.costs[id] for id in ids)
        return clock() - started + (rounds - done) * each

    for target in (rounds for rounds in schedule.looks if rounds > 1):
        if target > schedule.obligatory:
            others, active = active - state.suspects, active & state.suspects
            left = (given if state.has_failed else budget) - ends_at(target, active)
            active |= _cheapest(others, state.costs, left / (target - done))
            if ends_at(target, active) > _OVERTIME * budget:
                return
        if not active:
            return
        announce(active, done, target)
        began = clock()
        for _ in range(target - done):
            measure(active)
        each = (clock() - began) / (target - done)
        state = look()
        overhead = max(0.0, each - sum(state.costs[id] for id in active))
        active &= state.undecided
        done = target
        if done <= schedule.obligatory and schedule.budget is None:
            budget = max(budget, _HEADROOM * (clock() - started))


def _cheapest(ids: set[str], costs: Mapping[str, float], seconds: float) -> set[str]:
    """As many as fit into a round of this length."""
    ordered = sorted(ids, key=lambda id: (costs[id], id))
    totals = itertools.accumulate(costs[id] for id in ordered)
    return {id for id, total in zip(ordered, totals, strict=True) if total <= seconds}

"""Which of the undecided benchmarks there is time for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

DEFAULT_BUDGET_S = 25.0

_OVERTIME = 3  # times the budget, for a benchmark that looks about to fail the gate
_HEADROOM = 1.5  # a large suite's default budget, in times what its obligatory rounds took


@dataclass(frozen=True)
class RoundRequest:
    """The rounds that would bring a benchmark to its next look."""

    origin: str
    rounds: int
    cost: float
    """Seconds a round."""
    is_obligatory: bool = False
    is_suspect: bool = False
    """It looks about to fail the gate."""


@dataclass(frozen=True)
class Spent:
    """In seconds."""

    total: float
    on_obligatory: float
    """Up to the end of the last obligatory round."""
    overhead: float = 0.0
    """What a round takes beyond its benchmarks' costs."""


def affordable(
    requests: Sequence[RoundRequest],
    spent: Spent,
    budget: float | None,
    has_failed: Callable[[], bool],
) -> list[RoundRequest]:
    """A request is met whole or not at all: rounds short of a look decide nothing.

    Once the run `has_failed`, only the suspects are worth a budget that has grown.
    """
    given = budget or DEFAULT_BUDGET_S
    grown = budget or max(given, _HEADROOM * spent.on_obligatory)

    def ends_at(chosen: Sequence[RoundRequest]) -> float:
        rounds = max(request.rounds for request in requests)
        return spent.total + rounds * spent.overhead + sum(w.rounds * w.cost for w in chosen)

    chosen = [request for request in requests if request.is_obligatory]
    optional = [request for request in requests if not request.is_obligatory]
    if not optional:
        return chosen
    suspects = [request for request in optional if request.is_suspect]
    if ends_at([*chosen, *suspects]) > _OVERTIME * grown:
        return chosen
    chosen += suspects
    left = (given if grown > given and has_failed() else grown) - ends_at(chosen)
    for request in sorted(
        optional, key=lambda request: (request.rounds * request.cost, request.origin)
    ):
        if not request.is_suspect and (left := left - request.rounds * request.cost) >= 0:
            chosen.append(request)
    return chosen

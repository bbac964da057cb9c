"""Where benchmarks come from: a folder for each kind."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from bench_action.measure.ledger import Ledger
from bench_action.measure.observation import Observation
from bench_action.measure.side import Side
from bench_action.policy import Policy
from bench_action.results.model import Measurement
from bench_action.selection import Setting

Step = Sequence[tuple[str, Observation]]
"""What one round of one benchmark showed, each with its side's name."""


@dataclass(frozen=True)
class Brief:
    """What every source is told."""

    ledger: Ledger
    """To read only. From `build` on, it holds just what was selected."""
    policy: Policy
    samples: int | None
    settings: Sequence[Setting]
    extra_work: bool
    """Slow the head by a known share, to calibrate with."""


@dataclass(frozen=True)
class Survey:
    """What the first round is told besides."""

    stored: Mapping[str, Measurement]
    """A baseline's records, which stand in for a base that is not being run."""
    wanted: Callable[[Measurement | None, Measurement], tuple[str, ...]]
    """Given the base's and the head's records of a benchmark, the names of the sides to time."""
    rounds_follow: Callable[[], bool]


class Source(Protocol):
    def __init__(self, brief: Brief) -> None: ...

    def discover(self, side: Side) -> list[Observation]:
        """What a side offers, with no samples. What cannot be loaded has a broken `result`."""

    def build(self, announce: Callable[[str], None]) -> None:
        """Get ready what was selected. The time that this takes is outside the budget."""

    def survey(self, survey: Survey) -> Iterator[Step]:
        """The first round: run and check all that was selected."""

    def round(self, ids: set[str]) -> Iterator[Step]:
        """One more round of those among `ids` that are its own, in fresh processes."""

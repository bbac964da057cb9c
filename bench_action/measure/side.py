"""One side of a comparison while it is being measured."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol

from bench_action.measure.isolation import Isolation
from bench_action.measure.project import Project
from bench_action.measure.worker import Fault, Worker
from bench_action.results.model import Measurement, Results


@dataclass
class Side:
    name: str
    project: Project
    results: Results
    scratch: Path
    device: str
    isolation: Isolation
    setup_fault: Fault | None = None
    _forks: bool = False
    _workers: dict[str, Worker] = field(default_factory=dict)

    def worker(self, device: str | None = None) -> Worker:
        """This round's worker for a device; a new one if it has died."""
        selector = device or self.device
        if selector not in self._workers or not self._workers[selector].is_alive:
            self._workers[selector] = Worker(
                self.isolation, selector, self.scratch, self.name, self._forks
            )
        return self._workers[selector]

    def twin(self, name: str) -> "Side":
        """The same checkout as another side, with workers and results of its own."""
        return replace(self, name=name, results=self.results.model_copy(deep=True), _workers={})

    def begin_round(self, forks: bool) -> None:
        """`forks`: a device times all of the round's work, so `worker.forking` may serve it."""
        if forks != self._forks:
            self.close()
        self._forks = forks

    def end_round(self) -> None:
        for worker in self._workers.values():
            worker.end_round()

    def close(self) -> None:
        self._forks = False
        while self._workers:
            self._workers.popitem()[1].close()


def record_fault(benchmark: Measurement, fault: Fault) -> None:
    benchmark.status, benchmark.message = fault.status, str(fault)
    benchmark.log, benchmark.error_at = fault.log, fault.where
    benchmark.runs = []


Wanted = Callable[[Measurement | None, Measurement], tuple[str, ...]]
"""Given the base's and the head's records of a benchmark, the names of the sides to time."""


class Source(Protocol):
    """A kind of benchmark that the rounds can measure."""

    def discover(self, side: Side) -> list[Measurement]:
        """What a side offers, as records with no samples."""

    def survey(self, wanted: Wanted) -> None:
        """The first round: run and check whichever of its records the sides' results hold."""

    def measure(self, ids: set[str]) -> None:
        """One more round of those among `ids` that are its own, in fresh processes."""

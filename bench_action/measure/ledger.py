"""The latest observation of each benchmark on each side."""

from collections import defaultdict
from collections.abc import Mapping

from bench_action.measure.observation import Observation
from bench_action.results.model import Placeholder


class Ledger:
    """The one thing that a run changes as it goes."""

    def __init__(self) -> None:
        self._sides: dict[str, dict[str, dict[str, Observation]]] = defaultdict(dict)

    def enter(self, side: str, observation: Observation) -> None:
        """A benchmark takes the place of the placeholder that stood for it."""
        spec = observation.spec
        alike = self._sides[side].setdefault(spec.origin, {})
        if (earlier := alike.get(spec.origin)) and isinstance(earlier.spec, Placeholder):
            del alike[spec.origin]
        alike[spec.id] = observation

    def of(self, side: str) -> list[Observation]:
        return [seen for alike in self._sides[side].values() for seen in alike.values()]

    def get(self, side: str, origin: str) -> Mapping[str, Observation]:
        """Those with this origin, by id."""
        return self._sides[side].get(origin, {})

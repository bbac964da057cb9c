"""Which of a benchmark's rounds ran in a process that another had used."""

import statistics
from collections import defaultdict
from collections.abc import Sequence

from bench_action.measure.sources.functions.attempt import Attempt

_MOST_OF_IT = 0.75


class Company:
    def __init__(self) -> None:
        self.apart: set[str] = set()
        """Those that get a process to themselves."""
        self._had_company: dict[str, list[bool]] = defaultdict(list)
        self._borne_out: set[str] = set()
        """Those on a GPU for which one round alone showed what the others did."""

    def unconfirmed(self) -> set[str]:
        return {id for id, rounds in self._had_company.items() if any(rounds)} - self._borne_out

    def retake(self, ids: set[str]) -> None:
        """Their next round is to replace their only one."""
        self._had_company |= {id: [True] for id in ids}
        self._borne_out -= ids
        self.apart |= ids

    def note(
        self, id: str, attempts: Sequence[Attempt], has_company: bool, is_on_a_gpu: bool
    ) -> None:
        """The round just taken. Taken apart, it replaces one that had company."""
        rounds = self._had_company[id]
        if id in self.apart and any(rounds):
            for attempt in attempts:
                attempt.forget_run(rounds.index(True))
            rounds.remove(True)
            # A context takes long to open, and one round on a GPU is precise enough to tell.
            if is_on_a_gpu and _agree(attempts, [*rounds, has_company]):
                self._borne_out.add(id)
                self.apart.remove(id)
        rounds.append(has_company)


def _agree(attempts: Sequence[Attempt], had_company: Sequence[bool]) -> bool:
    """Whether the rounds without company show most of the change that those with it do."""
    runs = [attempt.seen.record.runs for attempt in attempts]
    if len(runs) < 2 or any(len(side) != len(had_company) for side in runs):
        return False
    shifts: dict[bool, list[float]] = {False: [], True: []}
    for one, other, has_company in zip(*runs, had_company, strict=True):
        shifts[has_company].append(statistics.median(one) / statistics.median(other) - 1)
    if not all(shifts.values()):
        return False
    alone, together = map(statistics.median, shifts.values())
    return alone * together >= _MOST_OF_IT * together**2

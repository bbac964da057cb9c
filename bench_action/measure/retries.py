"""Which faults earn another try, so that one lost process does not lose a benchmark."""

from dataclasses import dataclass

from bench_action.processes.worker import Fault, Hang, Killed
from bench_action.results.model import Finding

_TRIES = 3
"""Of the base in one round; and of the head in all, since its own appetite may get it killed."""


@dataclass
class Retries:
    """Those of one benchmark."""

    _head_kills: int = 0

    def allow(self, side: str, fault: Fault, tries: int, has_run: bool) -> bool:
        """`tries` counts this round's so far. `has_run`: the side has come through before.

        The base is only the control, so any fault of it may be passed over. The head's own crash
        is a finding, however rare.
        """
        if fault.finding.status != "error":
            return False
        if side == "head":
            self._head_kills += isinstance(fault, Killed)
            return isinstance(fault, Killed) and self._head_kills < _TRIES
        if isinstance(fault, Hang):
            return has_run and tries == 1
        return tries < (_TRIES if has_run or isinstance(fault, Killed) else 2)


def recovered(id: str, side: str, fault: Fault) -> str:
    return f"{id} was run again after a fault on the {side}: {str(fault).rstrip('.')}."


def given_up(id: str, rounds: int, base: Finding) -> str:
    return (
        f"{id} is judged on the rounds so far ({rounds}), since the base then kept failing: "
        f"{str(base.message).rstrip('.')}."
    )

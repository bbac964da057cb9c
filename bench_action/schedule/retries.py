"""Which faults earn another try, so that no lost process or neighbour loses a benchmark."""

import itertools
import re
from collections.abc import Iterator, Sequence

from bench_action.processes.worker import Crash, Hang, Killed
from bench_action.schedule.facts import Found, Measured
from bench_action.sources.model import Processes

_TRIES = 3
"""Of the base in one round; and of the head in all, since its own appetite may get it killed."""
_IN_THE_CODE = re.compile(
    r"(Attribute|Import|ModuleNotFound|Name|Type)Error: |.*:\d+ does not build: "
)
"""What the other side cannot have caused, and what a new benchmark usually meets on the base."""


def may_be_from_neighbours(found: Found) -> bool:
    """Whether it is a script's fault that the others beside it can have caused."""
    fault = found.offers[0].result.message if found.was_shared else None
    return bool(fault and not _IN_THE_CODE.match(fault))


def next_try(runs: Sequence[Measured]) -> Processes | None:
    """How to take the last of a benchmark's runs again; `None` where it stands.

    The base is only the control, so any fault of it may be passed over. The head's own crash is a
    finding, however rare.
    """
    last = runs[-1]
    side = "head" if "head" in last.outcome.faults else "base"
    if (fault := last.outcome.faults.get(side)) is None or fault.finding.status == "failed":
        return None
    if any(f.finding.is_out_of_memory for f in last.outcome.faults.values()):
        alone = (run for run in runs if run.job.task.processes == "serial" and run.outcome.faults)
        if not last.job.task.offers[side].spec.command:
            return "serial" if len(list(alone)) < _TRIES - 1 else None
    is_own_base = side == "base" and not last.job.task.offers[side].spec.lent
    if _IN_THE_CODE.match(str(fault)) and not (is_own_base or last.outcome.was_shared):
        return None
    if not isinstance(fault, Killed) and (apart := _apart(last, side)):
        return apart
    if side == "head":
        tries = sum(isinstance(run.outcome.faults.get(side), Killed) for run in runs)
        most = _TRIES if isinstance(fault, Killed) else 0
    else:
        tries = len(list(itertools.takewhile(lambda run: side in run.outcome.faults, runs[::-1])))
        most = _TRIES if isinstance(fault, Killed) or not last.job.is_first else 2
        most = most - 1 if isinstance(fault, Hang) else most
    if tries >= most or fault.finding.status != "error":
        return None
    # The last try is alone: the two sides may not fit in memory together.
    is_function = len(last.job.task.offers) > 1 and not last.job.task.offers[side].spec.command
    return "serial" if is_function and tries + 1 == most else last.job.task.processes


def is_given_up(runs: Sequence[Measured]) -> bool:
    """The base ran at first and now keeps failing. The rounds so far stand."""
    last = runs[-1]
    return not last.job.is_first and set(last.outcome.faults) == {"base"} and not next_try(runs)


def warnings(origin: str, runs: Sequence[Measured], rounds: int) -> Iterator[str]:
    if is_given_up(runs):
        yield (
            f"{origin} is judged on the rounds so far ({rounds}), since the base then kept "
            f"failing: {str(runs[-1].outcome.faults['base']).rstrip('.')}."
        )
    elif not runs[-1].outcome.faults:
        then = ""
        if runs[-1].job.task.processes == "serial":
            then = " Its sides then took turns with whole processes."
        for side, fault in (item for run in runs for item in run.outcome.faults.items()):
            cause = str(fault).rstrip(".")
            yield f"{origin} was run again after a fault on the {side}: {cause}.{then}"


def _apart(last: Measured, side: str) -> Processes | None:
    """Where another benchmark, or the other side, may have caused a first round's fault."""
    task, fault = last.job.task, last.outcome.faults[side]
    if not last.job.is_first or task.offers[side].spec.command or task.processes == "serial":
        return None
    # Of two that want one port or one lock, just one gets it.
    has_winner = not _IN_THE_CODE.match(str(fault)) and any(
        last.is_sound(other) for other in task.offers
    )
    if has_winner and not (side == "head" and isinstance(fault, Crash)):
        return "serial"
    is_error = fault.finding.status == "error" and not isinstance(fault, Hang)
    return "fresh" if is_error and last.outcome.was_shared else None

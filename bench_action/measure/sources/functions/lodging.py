"""Which process another tool's case runs in: one for each file, or for each case."""

import contextlib
from collections.abc import Mapping, Sequence

from bench_action.measure.side import Side
from bench_action.measure.sources.functions.attempt import Attempt
from bench_action.measure.sources.functions.catalog import Entry
from bench_action.processes.worker import Fault, Worker
from bench_action.worker.messages import Enter, Vacate


def workers(
    sides: Mapping[str, Side], entries: Mapping[str, Entry], is_alone: bool
) -> dict[str, Worker]:
    """By side. Where a process does not end well, that is no fault of the next case."""

    def current() -> dict[str, Worker]:
        return {n: sides[n].worker_for(e.target.kind, e.frameworks) for n, e in entries.items()}

    waits = [
        worker.send(Vacate(entries[name].target.file, is_alone or entries[name].is_alone))
        for name, worker in current().items()
    ]
    for wait in waits:
        with contextlib.suppress(Fault):
            wait()
    return current()


def alone(side: Side, entry: Entry) -> Worker:
    """A process that no other case has used, for work outside the rounds."""
    worker = workers({side.name: side}, {side.name: entry}, is_alone=True)[side.name]
    worker.call(Enter(entry.target, is_watched=False), entry.timeout)
    return worker


def enter(attempts: Sequence[Attempt], is_first: bool) -> bool:
    """Returns whether the case has company that a process of its own would rid it of.

    A script's timings cannot do without the ones before them.
    """
    waits = [attempt.send(Enter(attempt.entry.target, is_first)) for attempt in attempts]
    answers = [wait() for wait in waits]
    return False in answers and attempts[0].entry.target.kind != "script"

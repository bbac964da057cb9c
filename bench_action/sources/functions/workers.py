"""Which process a benchmark runs in. Another tool's case has one for each file, or to itself."""

import contextlib
from collections.abc import Mapping

from bench_action.processes.pool import Pool
from bench_action.processes.worker import Fault, Worker
from bench_action.sources.functions.discovery import Entry
from bench_action.worker.messages import EndIfUsed, LoadFile


def lease(
    pool: Pool, entries: Mapping[str, Entry], is_fresh: bool, forks: bool = False
) -> dict[str, Worker]:
    """By side. Another tool's case must then be sent `LoadFile`."""

    def current() -> dict[str, Worker]:
        return {
            side: pool.lease_for_tool(entry.variant, entry.target.kind, entry.frameworks)
            if entry.target.kind
            else pool.lease(entry.variant, entry.device, forks=forks)
            for side, entry in entries.items()
        }

    waits = []
    for worker, entry in zip(current().values(), entries.values(), strict=True):
        if entry.target.kind:
            waits.append(worker.send(EndIfUsed(entry.target.file, is_fresh or entry.is_alone)))
        elif is_fresh and worker.used_by:
            waits.append(worker.ending())
    for wait in waits:
        with contextlib.suppress(Fault):  # which is the last benchmark's, and not this one's
            wait()
    return current()


def outside_rounds(pool: Pool, entry: Entry, is_fresh: bool = True, forks: bool = False) -> Worker:
    """One that is ready for `Prepare`. Raises Fault."""
    worker = lease(pool, {"": entry}, is_fresh and bool(entry.target.kind), forks)[""]
    worker.call(LoadFile(entry.target, is_watched=False), entry.timeout)
    return worker

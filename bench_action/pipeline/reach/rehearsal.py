"""Runs the head's benchmarks once more, untimed, to see which open nothing that differs.

What has opened such a file may have kept it, in a module or in a cache. So its process and its
scratch folder are thrown away before the next benchmark runs.
"""

import contextlib
import itertools
import shutil
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from bench_action.errors import UserError
from bench_action.measure.side import Side
from bench_action.measure.sources.functions import lodging
from bench_action.measure.sources.functions.catalog import Entry
from bench_action.pipeline.reach.differences import Differences, Doubt
from bench_action.processes.worker import Fault, Worker
from bench_action.results.model import Measurement
from bench_action.sources.turns import MOST_S, MOST_SAMPLES
from bench_action.variants.environment import cpu_allowance
from bench_action.variants.file_watch import FileWatch
from bench_action.worker import messages

_PATIENCE_S = 5.0  # that one file's benchmarks may take in vain, beyond the cost of a round


def unreached(
    head: Side, differences: Differences, entries: Mapping[str, Entry], first: Sequence[Measurement]
) -> set[str]:
    """`first` has the first round of each benchmark to try. May raise Doubt or OSError."""
    side = replace(head, scratch=head.scratch / "reach")
    side.scratch.mkdir()
    with (
        contextlib.closing(FileWatch(head.project.root / ".git/HEAD")) as wire,
        contextlib.closing(side),
    ):
        rehearsal = _Rehearsal(side, wire, differences, entries)
        files = itertools.groupby(first, lambda record: entries[record.id].target.file)
        return {id for _, records in files for id in rehearsal.of_file(list(records))}


class _Rehearsal:
    def __init__(
        self, side: Side, wire: FileWatch, differences: Differences, entries: Mapping[str, Entry]
    ) -> None:
        self._side = side
        self._wire = wire
        self._differences = differences
        self._entries = entries
        self._is_clean = False

    def of_file(self, records: Sequence[Measurement]) -> Iterator[str]:
        self._is_clean = False
        patience = _PATIENCE_S + sum(record.cost or 0 for record in records)
        for record in records:
            entry, started = self._entries[record.id], time.monotonic()
            if not (worker := self._loaded(entry, record.device)):
                return
            if self._runs_clear(worker, entry, record):
                yield record.id
                continue
            self._is_clean = False
            patience -= time.monotonic() - started
            if patience < 0 or entry.target.kind == "script":  # whose timings follow each other
                return

    def _loaded(self, entry: Entry, device: str | None) -> Worker | None:
        """The process that a round would give it, unless loading its file opens a difference."""
        if not self._is_clean:
            self._clean()
            self._worker(entry, device).end_round()  # waits for a new template to start
            if self._wire.is_tripped():
                raise Doubt  # as where each side has its own NumPy
        with contextlib.suppress(Fault, UserError):
            worker = self._worker(entry, device)
            worker.call(messages.Enter(entry.target, is_watched=False), entry.timeout)
            return None if self._wire.is_tripped() else worker
        return None

    def _worker(self, entry: Entry, device: str | None) -> Worker:
        if entry.target.kind:
            return lodging.workers({"head": self._side}, {"head": entry}, is_alone=False)["head"]
        return self._side.worker(device, forks=True)

    def _runs_clear(self, worker: Worker, entry: Entry, record: Measurement) -> bool:
        """Through all that a round does, with no fewer calls than any round would make."""
        count = len(record.runs[0])
        sample = messages.Sample(count + count // 2, record.batch, True, cpu_allowance()[0])
        steps: list[messages.Call[Any]] = [
            messages.Prepare(entry.target, describe=False),
            messages.CheckFirstRun(None, None),
            messages.WarmUp(),
        ]
        with contextlib.suppress(Fault, UserError):
            for step in steps:
                worker.call(step, entry.timeout)
                if self._wire.is_tripped():
                    return False
            deadline = time.monotonic() + 2 * MOST_S
            for _ in range(0, MOST_SAMPLES, count):
                worker.call(sample, 2 * entry.timeout)
                if time.monotonic() > deadline:
                    break
            worker.call(messages.Finish(rounds_follow=False), entry.timeout)
            return not self._wire.is_tripped()
        return False

    def _clean(self) -> None:
        self._side.end_round()
        shutil.rmtree(self._side.scratch)
        self._side.scratch.mkdir()
        for file in self._differences.files:
            if file.suffix != ".py":
                file.touch()  # or a compiler's cache may trust its age, and not open it
        self._wire.set(self._differences.paths())
        self._is_clean = True

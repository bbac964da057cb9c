"""Proves that a change cannot reach a callable, which then needs no further rounds.

The head runs alone, untimed, while the kernel says whether any process opens a file that the sides
differ in. Whatever is in doubt is measured.
"""

import contextlib
import itertools
import os
import shutil
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from bench_action.errors import UserError
from bench_action.processes.pool import Pool
from bench_action.processes.worker import Fault, Worker
from bench_action.results.model import Measurement
from bench_action.sources.functions import workers
from bench_action.sources.functions.discovery import Entry
from bench_action.sources.functions.reach.differences import Differences, NotProvable
from bench_action.sources.turns import MOST_S, MOST_SAMPLES
from bench_action.variants.environment import cpu_allowance
from bench_action.variants.file_watch import FileWatch
from bench_action.variants.variant import Variant
from bench_action.worker import messages

_PATIENCE_S = 5.0  # that one file's benchmarks may take in vain, beyond the cost of a round


@dataclass(frozen=True)
class Candidate:
    entry: Entry
    """The head's."""
    record: Measurement
    """With its first round."""
    opened_change: bool = False
    """In that round, or as its file was loaded."""


def unreached(base: Variant, candidates: Sequence[Candidate], pool: Pool) -> set[str]:
    """Their ids. All candidates are of one variant."""
    head, found = candidates[0].entry.variant, set[str]()
    with contextlib.suppress(NotProvable, OSError), contextlib.ExitStack() as stack:
        if (differences := Differences.between(base, head)).lone:
            raise NotProvable
        watch = stack.enter_context(contextlib.closing(FileWatch(head.project.root / ".git/HEAD")))
        group = stack.enter_context(contextlib.closing(pool.group(pool.scratch / "reach")))
        runner = _WatchedRuns(group, watch, differences)
        by_file = itertools.groupby(candidates, lambda candidate: candidate.entry.target.file)
        found = {id for _, some in by_file for id in runner.clear_of_them(list(some))}
    # Something outside the run's folders has then kept what it read, and any benchmark may use it.
    is_cached = any(c.opened_change and c.record.id in found for c in candidates)
    return set() if is_cached else found


class _WatchedRuns:
    """What has opened a differing file may have kept it, so its process and files are discarded."""

    def __init__(self, pool: Pool, watch: FileWatch, differences: Differences) -> None:
        self._pool, self._watch = pool, watch
        self._files, self._repositories = differences.files, differences.repositories
        self._is_clean = False

    def clear_of_them(self, candidates: Sequence[Candidate]) -> Iterator[str]:
        """Of one file's benchmarks."""
        self._is_clean = False
        patience = _PATIENCE_S + sum(candidate.record.cost or 0 for candidate in candidates)
        for candidate in candidates:
            entry, started = candidate.entry, time.monotonic()
            if not (worker := self._loaded(entry)):
                return
            if self._runs_clear(worker, entry, candidate.record):
                yield candidate.record.id
                continue
            self._is_clean = False
            patience -= time.monotonic() - started
            if patience < 0 or entry.target.kind == "script":  # whose timings follow each other
                return

    def _loaded(self, entry: Entry) -> Worker | None:
        """The process that a round would give it, unless loading its file opens a difference."""
        if not self._is_clean:
            self._clean()
            # Waits for a new template to start.
            workers.lease(self._pool, {"": entry}, is_fresh=False, forks=True)[""].end_round()
            if self._watch.is_tripped():
                raise NotProvable  # as where each side has its own NumPy
        with contextlib.suppress(Fault, UserError):
            worker = workers.outside_rounds(self._pool, entry, is_fresh=False, forks=True)
            return None if self._watch.is_tripped() else worker
        return None

    def _runs_clear(self, worker: Worker, entry: Entry, record: Measurement) -> bool:
        """Through all that a round does, with no fewer calls than any round would make."""
        count = len(record.runs[0])
        sample = messages.Sample(count + count // 2, record.batch, True, cpu_allowance()[0])
        steps: list[messages.Message[Any]] = [
            messages.Prepare(entry.target, describe=False),
            messages.CheckFirstRun(None, None),
            messages.WarmUp(),
        ]
        with contextlib.suppress(Fault, UserError):
            for step in steps:
                worker.call(step, entry.timeout)
                if self._watch.is_tripped():
                    return False
            deadline = time.monotonic() + 2 * MOST_S
            for _ in range(0, MOST_SAMPLES, count):
                worker.call(sample, 2 * entry.timeout)
                if time.monotonic() > deadline:
                    break
            worker.call(messages.Finish(rounds_follow=False), entry.timeout)
            return not self._watch.is_tripped()
        return False

    def _clean(self) -> None:
        self._pool.end_round()
        shutil.rmtree(self._pool.scratch, ignore_errors=True)
        self._pool.scratch.mkdir()
        # Bytecode and other caches trust a file's age, to the second, and would not open it.
        for file in self._files:
            os.utime(file, (later := max(time.time(), file.stat().st_mtime + 1), later))
        self._watch.set([*self._files, *self._repositories])
        self._is_clean = True

"""Proves that a change cannot reach a callable, which then needs no further rounds.

Two sides that start alike do the same work until one of them opens a file that they differ in. So
it is enough to list those files, and to run the head alone, untimed, while the kernel says whether
any process opens one. Whatever is in doubt is measured.
"""

import contextlib
import itertools
import os
import shutil
import stat
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench_action.errors import UserError
from bench_action.patterns import ignore_patterns
from bench_action.processes.pool import Pool
from bench_action.processes.worker import Fault, Worker
from bench_action.results.model import Measurement
from bench_action.sources.functions import workers
from bench_action.sources.functions.discovery import Entry
from bench_action.sources.turns import MOST_S, MOST_SAMPLES
from bench_action.variants.diff import Diff
from bench_action.variants.environment import child_environment, cpu_allowance
from bench_action.variants.file_watch import FileWatch
from bench_action.variants.isolation import BOOKKEEPING, TEMPORARY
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


class _NotProvable(Exception):
    """The sides may differ in a way that no opening of a file shows."""


def unreached(base: Variant, candidates: Sequence[Candidate], pool: Pool) -> set[str]:
    """Their ids. All candidates are of one variant."""
    head, found = candidates[0].entry.variant, set[str]()
    with contextlib.suppress(_NotProvable, OSError), contextlib.ExitStack() as stack:
        files, repositories = _differences(base, head)
        watch = stack.enter_context(contextlib.closing(FileWatch(head.project.root / ".git/HEAD")))
        group = stack.enter_context(contextlib.closing(pool.group(pool.scratch / "reach")))
        runner = _WatchedRuns(group, watch, files, repositories)
        by_file = itertools.groupby(candidates, lambda candidate: candidate.entry.target.file)
        found = {id for _, some in by_file for id in runner.clear_of_them(list(some))}
    # Something outside the run's folders has then kept what it read, and any benchmark may use it.
    is_cached = any(c.opened_change and c.record.id in found for c in candidates)
    return set() if is_cached else found


def _differences(base: Variant, head: Variant) -> tuple[list[Path], list[Path]]:
    """The head's files that differ, and each `.git`, through which any of them can be read.

    All that a side has is compared, builds beside its checkout included.
    """
    old, new = base.project.config, head.project.config
    if old.python_path != new.python_path or child_environment(old.env) != child_environment(
        new.env
    ):
        raise _NotProvable
    root, own = head.project.root, head.isolation.folder
    is_ignored = ignore_patterns(old.ignore, base.project.config_name.rpartition("/")[0])
    configs = {base.project.config_name, head.project.config_name}

    def may_be_absent(name: str) -> bool:
        top, _, inner = name.partition("/")
        return top == root.name and (inner in configs or is_ignored(inner))

    checkouts = Diff.between(base.project.root.parent, root.parent)
    installs = Diff.between(base.isolation.folder, own, BOOKKEEPING)
    files = [root.parent / name for name in _contents_only(checkouts, may_be_absent)]
    files += [
        own / name
        for name in _contents_only(installs, lambda name: name.startswith(f"{TEMPORARY}/"))
    ]
    return files, [root.parent / name for name in checkouts.repositories]


def _contents_only(diff: Diff, may_be_absent: Callable[[str], bool]) -> list[str]:
    """A program can see that a file exists, or where a link leads, without opening anything."""
    if not all(map(may_be_absent, diff.one_sided)):
        raise _NotProvable
    if any((diff.base[name] ^ diff.head[name]) & stat.S_IXUSR for name in diff.other_permissions):
        raise _NotProvable
    # Behind a socket or a pipe there may be a program that has read the change already.
    kinds = {stat.S_IFMT(mode) for mode in diff.head.values()}
    names = [name for name in diff.files if name in diff.head]
    modes = (side.get(name, stat.S_IFREG) for name in names for side in (diff.base, diff.head))
    if kinds - {stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK} or not all(map(stat.S_ISREG, modes)):
        raise _NotProvable
    return names


class _WatchedRuns:
    """What has opened a differing file may have kept it, so its process and files are discarded."""

    def __init__(
        self, pool: Pool, watch: FileWatch, files: Collection[Path], repositories: Collection[Path]
    ) -> None:
        self._pool, self._watch = pool, watch
        self._files, self._repositories = files, repositories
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
                raise _NotProvable  # as where each side has its own NumPy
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

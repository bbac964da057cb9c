"""Records what a benchmark runs and reads, in one untimed run.

The worker says which functions ran. Linux says which files were opened, by any process. A file that
was opened more often than the worker imported or overwrote it has been read, and counts whole.
"""

import contextlib
import os
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from bench_action.errors import UserError
from bench_action.hooks import imports
from bench_action.processes.pool import Pool
from bench_action.processes.worker import Fault, Worker
from bench_action.results.model.reach import Held, Lines, Reach
from bench_action.sources.functions.discovery import Entry
from bench_action.sources.functions.reach.differences import name_of
from bench_action.variants.file_watch import FileWatch
from bench_action.variants.isolation import BOOKKEEPING, TEMPORARY
from bench_action.variants.variant import Variant
from bench_action.worker import messages, registries

_BYTECODE = "__pycache__"


class Recorder:
    """Raises OSError wherever it could miss something."""

    def __init__(self, variant: Variant) -> None:
        self._variant, git = variant, variant.project.root / ".git"
        self._watch = FileWatch(next(filter(Path.is_file, (git / "HEAD", git)), git))
        self._imported: set[str] = set()

    def close(self) -> None:
        self._watch.close()

    def begin(self, worker: Worker, is_script: bool = False) -> None:
        """Before the worker loads a file."""
        worker.call(messages.TraceUsage(is_script))
        self._imported = set()
        folders = list(watched_folders(self._variant))
        caches = [folder / _BYTECODE for folder in folders]
        for cache in caches if self._variant.isolation.others else ():
            with contextlib.suppress(OSError):  # a copy's workers would make it, unwatched
                if any(cache.parent.glob("*.py")):
                    cache.mkdir()
        repository = self._variant.project.root / ".git"
        self._watch.set([*folders, *filter(Path.exists, [*caches, repository])])

    def take(self, worker: Worker, is_repeat: bool = False) -> Reach:
        """What is new since `begin`, or since the last call."""
        usage = worker.call(messages.TakeUsage(is_repeat))
        opens = Counter[Path]()
        for file, count in self._watch.opens().items():
            opens[_source(file)] += count
        opens.subtract({Path(name): count for name, count in usage.outputs.items()})
        self._imported |= usage.code.keys()
        for name, count in usage.imports.items():
            if str(file := _source(Path(name))) in self._imported or file.is_dir():
                opens[file] -= count
        folders = set(filter(Path.is_dir, +opens))
        files = [*((+opens).keys() - folders), *map(Path, usage.unseen)]
        return Reach(
            code=self._by_name(usage.code),
            files=self._names(file for file in files if file.parent.name != _BYTECODE),
            searched=self._names([*folders, *map(Path, usage.searched)]),
            held={name: self._held(held) for name, held in sorted(usage.found.held.items())},
            lost=self._by_name(usage.found.lost),
            holds_more=usage.found.holds_more,
        )

    def of_file(self, entries: Sequence[Entry], pool: Pool) -> tuple[Reach, dict[str, Reach]]:
        """Its loading, and each benchmark's own. None may find what another has cached."""
        loading, own = Reach(), dict[str, Reach]()
        for entry in entries:
            with contextlib.suppress(Fault, UserError, OSError):
                worker = _unused(pool, entry)
                self.begin(worker)
                worker.call(messages.LoadFile(entry.target, is_watched=False), entry.timeout)
                loading |= self.take(worker, is_repeat=bool(own))
                worker.call(messages.Prepare(entry.target, describe=False), entry.timeout)
                worker.call(messages.CheckFirstRun(None, None), entry.timeout)
                own[entry.target.id] = self.take(worker)
        return loading, own

    def _held(self, held: registries.Held) -> Held:
        return Held(code=self._by_name(held.code), variables=sorted({*held.variables}))

    def _by_name(self, code: Lines) -> Lines:
        names = {name_of(Path(file), self._variant): lines for file, lines in code.items()}
        return {name: sorted({*lines}) for name, lines in names.items() if name}

    def _names(self, paths: Iterable[Path]) -> list[str]:
        return sorted({name for path in paths if (name := name_of(path, self._variant))})


def watched_folders(variant: Variant) -> Iterator[Path]:
    """Of its checkout and of what its set-up installs, without packages from elsewhere."""
    own = variant.isolation.folder
    left_out = {own / name for name in (*BOOKKEEPING, TEMPORARY)}
    for top in (variant.project.root, own):
        for folder, inner, _ in os.walk(top):
            yield Path(folder)
            inner[:] = [
                name
                for name in inner
                if name not in (".git", "node_modules", _BYTECODE)
                and (place := Path(folder, name)) not in left_out
                and not imports.is_environment(str(place))
            ]


def _unused(pool: Pool, entry: Entry) -> Worker:
    """A fork of a process that has at most loaded the benchmark's file."""

    def lease() -> Worker:
        if kind := entry.target.kind:
            return pool.lease_for_tool(entry.variant, kind, entry.frameworks)
        return pool.lease(entry.variant, entry.device, forks=True, preloaded=entry.frameworks)

    lease().call(messages.EndIfUsed(entry.target.file, is_alone=True))
    for kept in pool.scratch.glob("*-existing/*"):  # such as what asv's setup_cache made
        shutil.rmtree(kept, ignore_errors=True)
    return lease()


def _source(file: Path) -> Path:
    """Bytecode stands for its module."""
    if file.parent.name == _BYTECODE and file.suffix == ".pyc":
        return file.parent.parent / f"{file.name.partition('.')[0]}.py"
    return file

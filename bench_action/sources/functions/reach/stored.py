"""Keeps the reach of a commit's benchmarks, and tells by it which of them a change leaves alone."""

import contextlib
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePath

from bench_action import git
from bench_action.devices.digests import digest
from bench_action.errors import UserError
from bench_action.paths import cache_dir, shown
from bench_action.results import redacted, storage
from bench_action.results.model import FileReach, Reach, Results, RunStatus, Spec
from bench_action.sources.functions.reach import recorder
from bench_action.sources.functions.reach.closure import Closure, Sources
from bench_action.sources.functions.reach.definitions import edited_bodies
from bench_action.sources.functions.reach.differences import (
    Differences,
    NotProvable,
    idle_files,
    name_of,
    path_of,
)
from bench_action.variants.diff import is_document
from bench_action.variants.environment import settings_of
from bench_action.variants.project import Project
from bench_action.variants.variant import Variant

_UNREADABLE = (OSError, SyntaxError, ValueError, RecursionError)
_MOST_KEPT = 50
_RECORDER_VERSION = 2  # rises where an earlier record would lack something


@dataclass(frozen=True)
class Cleared:
    """What a change does not reach."""

    benchmarks: Sequence[Spec] = ()
    files: dict[str, list[Spec] | RunStatus] = field(default_factory=dict)
    """Those that need not even be loaded, with their benchmarks, or why they have none."""
    edits: Sequence[str] = ()
    """The change's functions, as a report names them."""


def key(project: Project, repository: Path, commit: str) -> str:
    """Equal where a record holds: for the same files, suites and variables."""
    is_idle = idle_files(project)
    entries = git.git(repository, "ls-tree", "-rz", commit).split("\0")
    files = [entry for entry in entries if not is_idle(entry.partition("\t")[2])]
    suites = [(s.kind, shown(s.path, project.root)) for s in project.suites]
    settings = settings_of(project.config.env)
    return digest((_RECORDER_VERSION, files, suites, project.config_name, settings))


def load(key: str, baselines: Iterable[Results]) -> list[FileReach]:
    """From baselines, and from this machine's earlier runs."""
    found = [record for baseline in baselines for record in baseline.reach]
    with contextlib.suppress(UserError):
        found += storage.load(Results, _file(key)).reach
    return [record for record in found if record.hash == key]


def keep(key: str, records: Sequence[FileReach]) -> None:
    """Beside those of other files and devices."""
    with contextlib.suppress(UserError, OSError):
        _file(key).parent.mkdir(parents=True, exist_ok=True)
        merged = _merged([*load(key, ()), *redacted.record(list(records))])
        storage.save(Results(reach=merged), _file(key))
        for old in sorted(_file(key).parent.glob("*.json"), key=os.path.getmtime)[:-_MOST_KEPT]:
            old.unlink()


def cleared(
    base: Variant, head: Variant, records: Sequence[FileReach], needed: Iterable[str]
) -> Cleared:
    """`records` are the base's, for this device. The ids that are `needed` are run in any case."""
    try:
        change = _Change(base, head)
    except (NotProvable, OSError):
        return Cleared()
    benchmarks, files, needed = [], dict[str, list[Spec] | RunStatus](), set(needed)
    for record in _merged(records):
        file = record.file
        if not (head.project.root / file).is_file() or change.reaches(file, record.loading):
            continue
        if record.fault and change.edits_more_than_python():
            continue  # the fault may be over, and nothing says what it would load after that
        clear = [
            spec
            for spec in record.benchmarks
            if spec.id not in needed and (own := record.own.get(spec.id)) is not None
            if own == Reach() or not change.reaches(file, record.loading | own)
        ]
        benchmarks += clear
        if len(clear) == len(record.benchmarks):
            files[file] = _not_run(record.fault) if record.fault else clear
    return Cleared(benchmarks, files, list(change.functions()))


def _not_run(fault: str) -> RunStatus:
    message = f"not run: the change does not reach it, and on the base it fails: {fault}"
    return RunStatus(status="unavailable", message=message)


class _Change:
    def __init__(self, base: Variant, head: Variant) -> None:
        if not (base.isolation.python.exists() and head.isolation.python.exists()):
            raise NotProvable  # asking makes the environments, which are compared too
        self._base, folders = base, set(recorder.watched_folders(head))
        self._edits: dict[str, dict[int, str] | None] = {}
        """For each file, its functions that differ; `None` where more than their bodies does."""
        self._lone: set[PurePath] = set()
        """The files that come or go, and their folders."""
        differences = Differences.between(base, head)
        for file in dict.fromkeys([*differences.files, *differences.lone]):
            name = name_of(file, head)
            is_config = file.name == PurePath(head.project.config_name).name
            if name is None or file.parent not in folders or is_config:
                raise NotProvable
            is_python = file.suffix == ".py"
            self._edits[name] = edited_bodies(path_of(name, base), file) if is_python else None
            if file in differences.lone:
                self._lone |= {PurePath(name), PurePath(name).parent}
        files = [file for folder in folders for file in folder.glob("*.py")]
        files += (file for file in differences.lone if file.suffix == ".py")
        names = filter(None, (name_of(file, head) for file in files))
        self._sources = Sources(names, lambda name: path_of(name, base))

    def functions(self) -> Iterator[str]:
        for file, edits in self._edits.items():
            for line, name in edits.items() if edits and file in self._base.diff else ():
                yield f"`{name}` ({file}:{line})"

    def edits_more_than_python(self) -> bool:
        return not all(name.endswith(".py") or is_document(name) for name in self._edits)

    def reaches(self, file: str, reach: Reach) -> bool:
        if any(name in self._edits or ".git" in PurePath(name).parts for name in reach.files):
            return True
        if not self._lone.isdisjoint(map(PurePath, reach.searched)):
            return True
        absent = [name for name in reach.files if not path_of(name, self._base).exists()]
        if any((tree / n).exists() for tree in self._base.isolation.others[:1] for n in absent):
            return True  # it needs data that git does not track, and its run will say so
        try:
            closure = Closure(reach, self._sources, file)
        except _UNREADABLE:
            return True

        def is_reached(name: str, edits: dict[int, str] | None) -> bool:
            if PurePath(name).name in closure.words:
                return True
            if edits is not None and name in closure.modules:
                edited = {self._sources.module(name).at(line) for line in edits}
                return None in edited or not edited.isdisjoint(closure.definitions)
            if name.endswith(".py"):
                return name in closure.modules
            # What a run built, it may have built from any file, and not have opened that again.
            return bool(absent) and name in self._base.diff and not is_document(name)

        return any(is_reached(name, edits) for name, edits in self._edits.items())


def _merged(records: Iterable[FileReach]) -> list[FileReach]:
    """Shards and filtered runs each record some of a file's benchmarks. A fault may be chance."""
    parts: dict[tuple[str, str], list[FileReach]] = defaultdict(list)
    for record in sorted(records, key=lambda record: record.fault is None):
        parts[record.file, record.device].append(record)
    merged = []
    for first, *others in parts.values():
        loading, own = first.loading, dict(first.own)
        for other in others:
            loading, own = loading | other.loading, own | other.own
        merged.append([first, *others][-1].but(loading=loading, own=own))
    return merged


def _file(key: str) -> Path:
    return cache_dir() / "reach" / f"{key}.json"

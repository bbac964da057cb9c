"""Proves that a command does the same work on both sides, and so needs no further rounds.

Two sides that start alike do the same until one names a file that they differ in, lists a folder
that they differ in, or hears from something outside. So the head runs once more, untimed, while
strace shows each such call. Whatever is in doubt is measured.
"""

import contextlib
import os
import re
import stat
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench_action import scratch
from bench_action.sources.commands import untimed
from bench_action.sources.commands.discovery import Entry
from bench_action.variants import elf, system_calls
from bench_action.variants.diff import Diff
from bench_action.variants.isolation import BOOKKEEPING
from bench_action.variants.system_calls import Call
from bench_action.variants.variant import Variant
from bench_action.variants.workspace import Workspace

_PATIENCE_S = 5.0  # beyond twice the cost of a round
_POLL_S = 0.02
_HEADER_BYTES = 1024  # in which a program names its interpreter


@dataclass(frozen=True)
class Candidate:
    base: Entry
    head: Entry
    ids: Sequence[str]
    """Of the records that both report."""
    cost: float


def unreached(candidates: Sequence[Candidate], workspace: Workspace) -> set[str]:
    """Their records' ids."""
    found: set[str] = set()
    for candidate in filter(_starts_alike, candidates if system_calls.is_available() else ()):
        with contextlib.suppress(OSError):
            # Anew for each, since a run may write files.
            differences = _Differences(candidate.base.variant, candidate.head.variant, workspace)
            found.update(candidate.ids if _runs_clear(candidate, differences) else ())
    return found


def _starts_alike(candidate: Candidate) -> bool:
    def start(entry: Entry) -> object:
        isolation, project = entry.variant.isolation, entry.variant.project
        texts = [isolation.moved(entry.command.run), *isolation.lasting_settings()]
        return [scratch.anonymous(os.fsencode(text)) for text in texts], project.python_path

    return start(candidate.base) == start(candidate.head)


def _runs_clear(candidate: Candidate, differences: "_Differences") -> bool:
    entry, deadline = candidate.head, time.monotonic() + _PATIENCE_S + 2 * candidate.cost
    with scratch.temporary() as folder:
        log = system_calls.Log(Path(folder, "calls"))
        process = untimed.start(entry, entry.command.run, system_calls.under(log.path))
        has_started = False
        with contextlib.closing(process):
            while process.returncode is None and time.monotonic() < deadline:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(_POLL_S)
                for call in log.new_calls():
                    has_started = True
                    if differences.may_show_in(call):
                        return False
            return has_started and process.returncode == 0


class _Differences:
    """A file is known by its last name, which any path to it must hold, or else a link's must."""

    def __init__(self, base: Variant, head: Variant, workspace: Workspace) -> None:
        self._began = workspace.began
        self._tops = tuple(f"{top}/" for top in (head.project.root.parent, head.isolation.folder))
        self._sources = {head.project.root / name for name in head.diff}
        self._differing: set[str] = {".git"}
        self._folders: set[str] = set()
        self._edited: dict[str, list[tuple[Path, Path, int]]] = defaultdict(list)
        self._entries: dict[str, list[str]] = defaultdict(list)
        self._clear: set[str] = set()
        self._add(base.project.root.parent, head.project.root.parent, ())
        self._add(base.isolation.folder, head.isolation.folder, BOOKKEEPING)

    def may_show_in(self, call: Call) -> bool:
        if call.is_opaque or (call.lists and not self._folders.isdisjoint(call.paths)):
            return True
        if call.only_writes and not call.has_failed:
            return False
        names = [name for path in call.paths if not _is_outside(path) for name in path.split("/")]
        if call.executes:  # the system opens its interpreter, with no call
            names += (word for path in call.paths for word in self._first_words(path))
        return any(map(self._differs, names)) or any(map(self._is_new_outside, call.paths))

    def _add(self, old: Path, new: Path, without: Sequence[str]) -> None:
        diff = Diff.between(old, new, without)
        for name in (n for n in diff.base | diff.head if diff.base.get(n) != diff.head.get(n)):
            self._differing.add(name.rpartition("/")[2])
            self._folders.add(str((new / name).parent))
        for name in diff.edited:
            self._edited[name.rpartition("/")[2]].append((old / name, new / name, _age(new / name)))
        for name, mode in diff.head.items():
            self._entries[last := name.rpartition("/")[2]].append(f"{new}/{name}")
            if stat.S_ISFIFO(mode):  # behind it there may be a program that has read the change
                self._differing.add(last)

    def _differs(self, name: str) -> bool:
        """Files are compared only once they are named. After one that differs, nothing is asked."""
        if name in self._clear:
            return False
        self._clear.add(name)
        links = filter(Path.is_symlink, map(Path, self._entries.get(name, ())))
        return (
            name in self._differing
            or not all(self._agree(*files) for files in self._edited.get(name, ()))
            or any(self._differs(part) for link in links for part in link.readlink().parts)
        )

    def _agree(self, old: Path, new: Path, age: int) -> bool:
        """A build may write its own folder's name into what it makes, and describe its source."""
        if new in self._sources or _age(new) != age:
            return False
        one, other = (
            scratch.anonymous(bytes(file.readlink()) if file.is_symlink() else file.read_bytes())
            for file in (old, new)
        )
        is_program = os.access(new, os.X_OK)
        return elf.behaviour(one) == elf.behaviour(other) if is_program else one == other

    def _first_words(self, path: str) -> Iterator[str]:
        for file in filter(Path.is_file, map(Path, self._entries.get(Path(path).name, ()))):
            with file.open("rb") as data:
                paths = re.findall(rb"(?:^#! *|\0(?=[./]))([^\s\0]+)", data.read(_HEADER_BYTES))
            yield from (name for path in paths for name in os.fsdecode(path).split("/"))

    def _is_new_outside(self, path: str) -> bool:
        """Something of this run has written it, perhaps for one side alone."""
        if path[:1] != "/" or os.path.normpath(path).startswith((*self._tops, "/proc/", "/sys/")):
            return False
        with contextlib.suppress(OSError):
            real = Path(path).resolve()
            is_own = str(real).startswith((*self._tops, "/proc/"))
            return not is_own and real.is_file() and real.stat().st_ctime_ns >= self._began
        return False


def _age(file: Path) -> int:
    return file.lstat().st_ctime_ns


def _is_outside(path: str) -> bool:
    """Of every run's folder, by its name and by where it leads."""
    is_within = scratch.holds(path) or scratch.holds(os.path.realpath(path))
    return path[:1] == "/" and not (is_within or path.startswith("/proc/"))

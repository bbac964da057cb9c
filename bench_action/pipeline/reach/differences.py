"""Lists the files that two sides differ in, once both have been built and have run."""

import filecmp
import glob
import os
import stat
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from bench_action.measure.side import Side
from bench_action.variants.environment import child_environment
from bench_action.variants.isolation import BOOKKEEPING, TEMPORARY

_CACHE = "__pycache__"


class Doubt(Exception):
    """The sides may differ in a way that no opening of a file shows."""


@dataclass
class Differences:
    """The head's copies."""

    files: list[Path] = field(default_factory=list)
    repositories: list[Path] = field(default_factory=list)
    """Each `.git`, through which any file of the change can be read."""

    def paths(self) -> Iterator[Path]:
        """With the bytecode that now stands in for them."""
        yield from self.repositories
        for file in self.files:
            yield file
            if file.suffix == ".py":
                for folder in _bytecode_folders(file):
                    yield from folder.glob(f"{glob.escape(file.stem)}.*.pyc")


def between(base: Side, head: Side, may_be_absent: Callable[[str], bool]) -> Differences:
    """Raises Doubt, unless the sides differ only in what their files hold.

    A program can ask whether a file exists without opening it. `may_be_absent` names the files of
    the checkout that none is to ask about.
    """
    old, new = base.project.config, head.project.config
    if old.python_path != new.python_path:
        raise Doubt
    if child_environment(old.env) != child_environment(new.env):
        raise Doubt
    found, edited = Differences(), set(head.isolation.edited)
    _compare(base.project.root, head.project.root, found, edited, may_be_absent)
    own = base.isolation.folder, head.isolation.folder
    _compare(*own, found, (), lambda name: name.startswith(f"{TEMPORARY}/"), BOOKKEEPING)
    return found


def _compare(
    base: Path,
    head: Path,
    found: Differences,
    edited: Collection[str],
    may_be_absent: Callable[[str], bool],
    without: Collection[str] = (),
) -> None:
    old, new = (dict(_modes(top, "", edited, without)) for top in (base, head))
    lone = old.keys() ^ new.keys()
    holders = {str(folder) for name in lone for folder in Path(name).parents}
    if not all(map(may_be_absent, lone - holders)):
        raise Doubt
    for name, mode in new.items():
        if old.get(name, mode) != mode or not _is_ordinary(mode):
            raise Doubt
        if name.rpartition("/")[2] == ".git":
            found.repositories.append(head / name)
        elif stat.S_ISLNK(mode):
            if name not in old or (base / name).readlink() != (head / name).readlink():
                raise Doubt
        elif stat.S_ISREG(mode) and not (
            name in old and filecmp.cmp(base / name, head / name, shallow=False)
        ):
            found.files.append(head / name)


def _modes(
    top: Path, within: str, edited: Collection[str], without: Collection[str]
) -> Iterator[tuple[str, int]]:
    """Each name's kind, and whether it is executable. Bytecode counts through its source."""
    with os.scandir(top / within) as entries:
        listed = [(f"{within}{entry.name}", entry) for entry in entries]
    for name, entry in listed:
        is_bytecode = within.endswith(f"{_CACHE}/") and name.endswith(".pyc")
        if name in without or (is_bytecode and name not in edited):
            continue
        mode = entry.stat(follow_symlinks=False).st_mode
        mode = stat.S_IFMT(mode) | mode & stat.S_IXUSR
        if not (stat.S_ISDIR(mode) and entry.name == _CACHE):
            yield name, mode
        if stat.S_ISDIR(mode) and entry.name != ".git":
            yield from _modes(top, f"{name}/", edited, without)


def _is_ordinary(mode: int) -> bool:
    """Behind a socket or a pipe there may be a program that has read the change already."""
    return stat.S_ISREG(mode) or stat.S_ISDIR(mode) or stat.S_ISLNK(mode)


def _bytecode_folders(source: Path) -> Iterator[Path]:
    yield source.parent / _CACHE
    if prefix := os.environ.get("PYTHONPYCACHEPREFIX"):
        if not Path(prefix).is_absolute():
            raise Doubt
        yield Path(prefix, *source.parent.parts[1:])

"""How two folders differ: two checkouts, or all that two sides have built from them."""

import ast
import contextlib
import filecmp
import os
import re
import stat
import warnings
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePath

_BYTECODE = "__pycache__"
_DOCUMENT = re.compile(r".*\.(md|rst|pyc)|(docs/|\.github/|LICENSE).*(?<!\.py)|baselines/.*\.json")


@dataclass(frozen=True)
class Diff:
    """Names are from the top of either folder. A `.git` is one entry, and is not compared."""

    base: dict[str, int]
    head: dict[str, int]
    """Each entry's kind and permissions, as in `st_mode`."""
    edited: list[str]
    """Both have these, with other contents."""

    @classmethod
    def between(cls, base: Path, head: Path, without: Collection[str] = ()) -> "Diff":
        old, new = (dict(entries(top, "", without)) for top in (base, head))
        both = (name for name in new if name in old and not _is_git(name))
        edited = [n for n in both if not _agree(f"{base}/{n}", f"{head}/{n}", old[n], new[n])]
        return cls(old, new, edited)

    @property
    def one_sided(self) -> list[str]:
        """What only one has. A folder is named only if it is empty."""
        names = self.base.keys() ^ self.head.keys()
        return sorted(names - {str(folder) for name in names for folder in PurePath(name).parents})

    @property
    def files(self) -> list[str]:
        """The files and links that were edited, added or removed."""
        modes = self.base | self.head
        lone = (n for n in self.one_sided if not (stat.S_ISDIR(modes[n]) or _is_git(n)))
        return sorted({*self.edited, *lone})

    @property
    def other_permissions(self) -> list[str]:
        """The files in which nothing else differs."""
        edited = set(self.edited)
        return [
            name
            for name, mode in self.head.items()
            if stat.S_ISREG(mode) and self.base.get(name, mode) != mode and name not in edited
        ]

    @property
    def repositories(self) -> list[str]:
        return [name for name in self.head if _is_git(name)]


def is_document(name: str) -> bool:
    """Such a file defines no benchmark, and has no code to check. It may still be read."""
    return bool(_DOCUMENT.fullmatch(name))


def is_same_python(old: Path, new: Path) -> bool:
    """Apart from comments and layout."""
    errors = OSError, SyntaxError, ValueError, RecursionError
    with contextlib.suppress(*errors), warnings.catch_warnings(action="ignore"):
        trees = (ast.dump(ast.parse(file.read_bytes())) for file in (old, new))
        return old.suffix == ".py" and len(set(trees)) == 1
    return False


def entries(top: Path, within: str, without: Collection[str]) -> Iterator[tuple[str, int]]:
    """Each name with its mode. A `.git` is one, and bytecode that follows its source is none."""
    with os.scandir(top / within) as found:
        listed = [(f"{within}{entry.name}", entry) for entry in found]
    for name, entry in listed:
        if name in without or (within.endswith(f"{_BYTECODE}/") and _follows_its_source(entry)):
            continue
        mode = entry.stat(follow_symlinks=False).st_mode
        if not (stat.S_ISDIR(mode) and entry.name == _BYTECODE):
            yield name, mode
        if stat.S_ISDIR(mode) and entry.name != ".git":
            yield from entries(top, f"{name}/", without)


def _follows_its_source(entry: os.DirEntry[str]) -> bool:
    """Python checks all bytecode against its source, but for that with the flags 1 (PEP 552)."""
    if not (entry.name.endswith(".pyc") and entry.is_file()):
        return False
    with Path(entry).open("rb") as file:
        return file.read(5)[4:] != b"\1"


def _agree(one: str, other: str, old_mode: int, new_mode: int) -> bool:
    if stat.S_IFMT(old_mode) != stat.S_IFMT(new_mode):
        return False
    if stat.S_ISLNK(new_mode):
        return Path(one).readlink() == Path(other).readlink()
    return not stat.S_ISREG(new_mode) or filecmp.cmp(one, other, shallow=False)


def _is_git(name: str) -> bool:
    return name.rpartition("/")[2] == ".git"

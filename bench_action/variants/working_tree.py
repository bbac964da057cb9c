"""Makes two checkouts that differ in the change and in nothing else.

The working tree differs from a fresh checkout: it lies on another file system, and has bytecode,
old builds and its own line endings. So the head is a copy of it, without what git ignores.
"""

import contextlib
import os
import re
import shutil
import stat
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from bench_action import git
from bench_action.errors import UserError
from bench_action.hooks.imports import is_environment
from bench_action.paths import entries_under, files_under

_LITTER = re.compile(r"__pycache__|.*\.py[co]|\.\w+_cache|.*\.egg-info|\.DS_Store|\.idea|\.vscode")
_AT_ONCE = 200  # paths on one command line
_MOST_DATA = 2 << 30  # bytes that are copied without being asked for
_BLOCK = 4096


@dataclass(frozen=True)
class WorkingTree:
    """Paths are relative to `root`."""

    root: Path
    scratch: Path
    """The run's own folder, which may lie inside."""
    _links_back: dict[tuple[str, ...], dict[str, str]] = field(default_factory=dict, compare=False)

    @cached_property
    def untracked(self) -> list[str]:
        """Files and repositories that git neither tracks nor ignores: uncommitted work."""
        return self.without_litter(self._others())

    def files(self) -> list[str]:
        """Those that a copy has."""
        return [*self._tracked, *self.untracked]

    def ignored(self) -> list[str]:
        """A folder stands for all that it holds."""
        return self._others("--ignored", "--directory")

    def copy(self, target: Path, also: Iterable[Path] = (), without: Collection[str] = ()) -> None:
        """As it is now. The files in `also` are copied even where git ignores them."""
        git.borrow(self.root, git.attempt(self.root, "rev-parse", "-q", "--verify", "HEAD"), target)
        staged = git.Git(self.root).run("ls-files", "-z", "--stage")
        git.Git(target).run("update-index", "-z", "--index-info", given=staged)
        named = (str(path.relative_to(self.root)) for path in also)
        extra = (name for name in (*self.untracked, *named) if not _is_among(name, without))
        folders: dict[str, list[str]] = defaultdict(list)
        for name in sorted({*self._tracked, *extra}):
            folders[name.rstrip("/").rpartition("/")[0]].append(name)
        for folder, names in folders.items():
            # What is gone was deleted, or lies outside a sparse checkout.
            if (self.root / folder).is_dir() and (target / folder).resolve() == target / folder:
                with writing(target / folder):
                    (target / folder).mkdir(parents=True, exist_ok=True)
                    for name in names:
                        with contextlib.suppress(FileNotFoundError, PermissionError):
                            self._copy_one(name, target, without)

    def _copy_one(self, name: str, target: Path, without: Collection[str]) -> None:
        source, copy = f"{self.root}/{name}", f"{target}/{name}"  # Paths would double the time
        mode = os.lstat(source).st_mode
        if stat.S_ISREG(mode) or stat.S_ISLNK(mode):
            shutil.copy(source, copy, follow_symlinks=False)
        elif os.path.lexists(f"{source}/.git"):
            inner = [os.path.relpath(other, name) for other in without]
            WorkingTree(Path(source), self.scratch).copy(Path(copy), without=inner)
        elif stat.S_ISDIR(mode):
            Path(copy).mkdir(exist_ok=True)

    def matching(self, pattern: str) -> list[str]:
        """What a pattern names that git does not track. A folder stands for all that it holds."""
        found = self.root.glob(pattern.rstrip("/"))
        return [name for path in sorted(found) for name in self._untracked_at(path)]

    def share(self, names: Iterable[str], target: Path) -> None:
        """Link each into a checkout, except where that has a file of its own.

        A link among them that leads back to the working tree, as a workspace's in node_modules
        does, leads to the checkout instead. The folders above such a link are the checkout's own.
        """
        shared = tuple(names)
        if shared not in self._links_back:
            self._links_back[shared] = dict(self._find_links_back(shared))
        back = self._links_back[shared]
        holders = {str(folder) for name in back for folder in Path(name).parents}

        def link(name: str, is_ignored: bool) -> None:
            source, own = self.root / name, target / name
            is_new = not os.path.lexists(own)
            with writing(own):
                if is_new:
                    own.parent.mkdir(parents=True, exist_ok=True)
                    if name in back:
                        own.symlink_to(os.path.relpath(target / back[name], own.parent.resolve()))
                    elif name in holders:
                        own.mkdir()
                    else:
                        own.symlink_to(os.path.normpath(source))
                    if not is_ignored:
                        git.ignore(target, name)
            if own.is_dir() and source.is_dir() and not own.is_symlink():
                for inner in source.iterdir():
                    link(f"{name}/{inner.name}", is_ignored or is_new)

        for name in shared:
            link(name, is_ignored=False)

    def _find_links_back(self, shared: Sequence[str]) -> Iterator[tuple[str, str]]:
        """Each link at or under these, with the place in the working tree that it leads to."""
        for name in shared:
            top = self.root / name
            inside = entries_under(top) if not is_environment(str(top)) else ()
            links = (entry.path for entry in inside if entry.is_symlink())
            for link in [str(top)] if top.is_symlink() else links:
                aim = os.path.relpath(os.path.realpath(link), self.root)
                if Path(aim).parts[:1] != ("..",) and not _is_among(aim, shared):
                    yield name + link.removeprefix(str(top)), aim

    def copy_data(self, names: Iterable[str], target: Path) -> list[str]:
        """Copies files and folders that git does not track. A link would let a run write to them.

        Returns those that were too large, and were left out.
        """
        places = (name.rstrip("/") for name in names)
        sizes = {name: _size(self.root / name) for name in places}
        room, left_out = _MOST_DATA, []
        for name in sorted(sizes, key=sizes.__getitem__):
            if (room := room - sizes[name]) < 0:
                left_out.append(name)
                continue
            for file in _files_at(self.root / name):
                copy = target / file.relative_to(self.root)
                if not os.path.lexists(copy) and copy.parent.resolve() == copy.parent:
                    with writing(copy), contextlib.suppress(FileNotFoundError, PermissionError):
                        copy.parent.mkdir(parents=True, exist_ok=True)
                        self._copy_one(str(file.relative_to(self.root)), target, ())
            if (self.root / name).is_dir() and not os.path.lexists(target / name):
                (target / name).mkdir(parents=True)
        return left_out

    def redirect_links(self, target: Path) -> None:
        """Links into the working tree stay in their own checkout; those that leave still do."""
        for link in [Path(entry) for entry in entries_under(target) if entry.is_symlink()]:
            text, folder = link.readlink(), link.parent.relative_to(target)
            aim = Path(os.path.normpath(self.root / folder / text))
            if text.is_absolute() or not aim.is_relative_to(self.root):
                aim = aim if aim.is_relative_to(self.root) else Path(os.path.realpath(aim))
                if aim.is_relative_to(self.root):  # relative, to read the same on each side
                    aim = Path(os.path.relpath(aim, self.root / folder))
                link.unlink()
                link.symlink_to(aim)
                # Or a `git reset --hard` in a build would bring back the way to the working tree.
                git.attempt(link.parent, "update-index", "--skip-worktree", "--", link.name)

    def level(self, base: Path, names: Collection[str]) -> set[str]:
        """Of these files of the base, returns those that differ only in how they were checked out.

        They become the working tree's. The others get its line endings, where git allows that.
        """
        blobs, levelled = git.staged(base), set()
        for inner in (name for name in blobs if os.path.lexists(base / name / ".git")):
            within = [os.path.relpath(n, inner) for n in names if n.startswith(f"{inner}/")]
            found = WorkingTree(self.root / inner, self.scratch).level(base / inner, within)
            levelled |= {f"{inner}/{name}" for name in found}
        both = [n for n in names if n in blobs and _is_plain(base / n) and _is_plain(self.root / n)]
        for start in range(0, len(both), _AT_ONCE):
            some = both[start : start + _AT_ONCE]
            hashes = git.git(self.root, "hash-object", "--", *some).split()
            for name, blob in zip(some, hashes, strict=True):
                with writing(base / name):
                    if blob == blobs[name]:
                        shutil.copy(self.root / name, base / name)
                        levelled.add(name)
                    else:
                        self._match_line_endings(name, base / name, blobs[name])
        return levelled

    def _match_line_endings(self, name: str, file: Path, blob: str) -> None:
        if (wants_crlf := _has_crlf(self.root / name)) != _has_crlf(file):
            text = file.read_bytes().replace(b"\r\n", b"\n")
            text = text.replace(b"\n", b"\r\n") if wants_crlf else text
            question = ("hash-object", "--stdin", f"--path={name}")
            if git.Git(self.root).text(*question, given=text) == blob:
                file.write_bytes(text)

    @cached_property
    def _tracked(self) -> Collection[str]:
        return git.staged(self.root)

    @cached_property
    def _tracked_folders(self) -> set[str]:
        return {str(folder) for name in self._tracked for folder in Path(name).parents}

    def _untracked_at(self, path: Path) -> Iterator[str]:
        name = os.path.relpath(path, self.root)
        if ".git" in Path(name).parts or path.name == "__pycache__":
            return
        if name in self._tracked_folders and path.is_dir():
            for inner in sorted(path.iterdir()):
                yield from self._untracked_at(inner)
        elif name not in self._tracked:
            yield name

    def _others(self, *flags: str) -> list[str]:
        listing = git.git(self.root, "ls-files", "-z", "--others", "--exclude-standard", *flags)
        return list(filter(None, listing.split("\0")))

    def without_litter(self, names: list[str]) -> list[str]:
        """Caches and environments are no part of a change, and no benchmark's data."""
        places = {place for name in names for place in (Path(name), *Path(name).parents[:-1])}
        useless = {
            str(place)
            for place in places
            if _LITTER.fullmatch(place.name)
            or self.root / place == self.scratch
            or is_environment(str(self.root / place))
        }
        return [name for name in names if not _is_among(name, useless)]


def _files_at(place: Path) -> Iterable[Path]:
    return files_under(place) if place.is_dir() and not place.is_symlink() else [place]


def _size(place: Path) -> int:
    """As far as it matters: a folder of a million files is not walked to its end."""
    size = 0
    for file in _files_at(place):
        with contextlib.suppress(OSError):
            size += _BLOCK + file.lstat().st_size
        if size > _MOST_DATA:
            break
    return size


def _is_among(name: str, places: Collection[str]) -> bool:
    parts: Sequence[Path] = (Path(name), *Path(name).parents)
    return any(str(part) in places for part in parts)


def _is_plain(file: Path) -> bool:
    return file.is_file() and not file.is_symlink() and os.access(file, os.R_OK)


def _has_crlf(file: Path) -> bool:
    with file.open("rb") as data:
        start = data.read(1 << 16)
    return b"\r\n" in start and b"\0" not in start


@contextlib.contextmanager
def writing(file: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(
            f"{file}: cannot be written ({error.strerror}). Each side needs a copy of the "
            "repository's files: set TMPDIR to a folder with room, or have git ignore large ones."
        ) from None

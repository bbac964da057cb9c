"""Keeps a commit's build for later runs, for as long as nothing that went into it changes.

A base from an older compiler would differ from the head in more than the change. So a build is kept
only if strace saw all that it used, and is reused only while each of those files is as it was.
Programs hold the path that they were built at, so a link there leads to the new checkout.
"""

import contextlib
import hashlib
import os
import shutil
import stat
import tempfile
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

from bench_action import paths, scratch
from bench_action.devices import machine
from bench_action.results.model import Model
from bench_action.variants import system_calls
from bench_action.variants.diff import entries
from bench_action.variants.isolation import BOOKKEEPING, Isolation
from bench_action.variants.system_calls import Call

LEAST_S = 2.0  # a quicker build is not worth its room
MOST_BYTES = 4 << 30  # of all that are kept

_MANIFEST = "manifest.json"
_NO_INPUT = ("/proc/", "/sys/", "/dev/")
_CARGO_USAGE = ".global-cache"  # where each cargo notes when it last used a download
_Stamp = tuple[int, ...]


class _Manifest(Model):
    """A name follows the side's folder: `/NAME` with the checkout, or `-own/NAME` beside it."""

    homes: list[str]
    """The checkout's folder as the files know it: that of each build that went into them."""
    inputs: dict[str, _Stamp]
    listed: list[str]
    made: list[str]
    times: dict[str, int]
    """Of all that the side has afterwards. Build tools compare them."""
    size: int


class KeptBuilds:
    """One serves a workspace. Its links last until `close`."""

    def __init__(self) -> None:
        self._stack = contextlib.ExitStack()
        self._revived: set[Path] = set()
        self._homes: dict[str, list[str]] = {}

    @cached_property
    def are_wanted(self) -> bool:
        """Tracing slows a build, which is no use on a machine that keeps nothing between runs."""
        if not (has_lasted := _folder().is_dir()):
            with contextlib.suppress(OSError):
                _folder().mkdir(parents=True)
        return has_lasted and system_calls.is_available()

    def close(self) -> None:
        self._stack.close()

    def place_for(self, side: Isolation, commit: str, command: str) -> Path:
        """Ask just before the build. A side may have been lent files, or have been built before."""
        texts = [commit, side.moved(command), *side.lasting_settings(), *machine.processor()]
        digest = hashlib.sha256(scratch.anonymous(os.fsencode(repr(texts))))
        for name, state in sorted(states(side).items()):
            file = Path(_home(side) + name)
            data = file.read_bytes() if stat.S_ISREG(state.st_mode) else b""
            data = bytes(file.readlink()) if file.is_symlink() else data
            digest.update(f"{name!a} {state.st_mode} {len(data)}".encode())
            digest.update(scratch.anonymous(data))
        return _folder() / digest.hexdigest()[:32]

    def restore(self, side: Isolation, place: Path) -> bool:
        home, draft = _home(side), side.folder.with_name(f"{place.name}.restored")
        try:
            kept = _Manifest.model_validate_json((place / _MANIFEST).read_bytes())
            if _stamps(kept.inputs, kept.listed) != kept.inputs:
                return False
            for number in range(len(kept.made)):  # first, since another run may be removing them
                _copy(place / str(number), draft / str(number))
            for old in kept.homes:
                self._link(Path(old), home)
            os.utime(place)
        except (OSError, ValueError):
            return False
        for name in sorted(states(side).keys() - kept.times.keys(), reverse=True):
            _remove(Path(home + name))
        for number, name in enumerate(kept.made):
            _remove(Path(home + name))
            (draft / str(number)).rename(home + name)
        for name, ns in kept.times.items():
            os.utime(home + name, ns=(ns, ns), follow_symlinks=False)
        self._homes[home] = [*self._homes.get(home, ()), *kept.homes]
        return True

    def keep(
        self, side: Isolation, place: Path, before: dict[str, os.stat_result], calls: list[Call]
    ) -> None:
        """`before` are the side's `states` as the build began."""
        home, after = _home(side), states(side)
        made = [name for name, new in sorted(after.items()) if _is_made(before.get(name), new)]
        size = sum(after[name].st_size for name in made)
        if not (made and calls) or size > MOST_BYTES / 2 or any(c.is_opaque for c in calls):
            return
        listed = [path for call in calls if call.lists for path in call.paths]
        manifest = _Manifest(
            homes=[home, *self._homes.get(home, ())],
            inputs=_stamps(_inputs(calls), listed),
            listed=listed,
            made=made,
            times={name: state.st_mtime_ns for name, state in after.items()},
            size=size,
        )
        _make_room(place.parent, size)
        with tempfile.TemporaryDirectory(dir=place.parent) as folder:
            for number, name in enumerate(made):
                _copy(Path(home + name), Path(folder, "new", str(number)))
            Path(folder, "new", _MANIFEST).write_text(manifest.model_dump_json())
            shutil.rmtree(place, ignore_errors=True)
            Path(folder, "new").rename(place)

    def _link(self, old: Path, home: str) -> None:
        """Raises OSError where that path is in use."""
        if old.parent not in self._revived:
            self._stack.enter_context(scratch.revived(old.parent))
            self._revived.add(old.parent)
        for ending in ("", "-own"):
            if (link := Path(f"{old}{ending}")).resolve() != Path(home + ending):
                link.symlink_to(home + ending)


def _folder() -> Path:
    return paths.cache_dir() / "builds"


def _home(side: Isolation) -> str:
    return str(side.project.root.parent)


def states(side: Isolation) -> dict[str, os.stat_result]:
    tops = {"/": side.project.root.parent, "-own/": side.folder}
    return {
        start + name: (top / name).lstat()
        for start, top in tops.items()
        for name, _ in entries(top, "", BOOKKEEPING if start != "/" else ())
        if name != f"{side.project.root.name}/.git"
    }


def _is_made(old: os.stat_result | None, new: os.stat_result) -> bool:
    if old and stat.S_ISDIR(old.st_mode) and stat.S_ISDIR(new.st_mode):
        return False
    return old is None or old.st_ctime_ns != new.st_ctime_ns


def _inputs(calls: Iterable[Call]) -> Iterator[str]:
    """From outside the run's folders, or linked from there. The commit stands for git's files."""
    for path in {path for call in calls for path in call.paths if path[:1] == "/"}:
        path = os.path.realpath(path) if scratch.holds(path) else path
        is_aside = path.startswith(_NO_INPUT) or "/.git/" in path or _CARGO_USAGE in path
        if not (is_aside or scratch.holds(os.path.realpath(path))):
            yield path


def _stamps(inputs: Iterable[str], listed: Iterable[str]) -> dict[str, _Stamp]:
    """What changes when a file does, or a folder that was listed. Empty for what is not there."""
    stamps, folders = dict[str, _Stamp](), set(listed)
    for path in inputs:
        stamps[path] = ()
        with contextlib.suppress(OSError):
            state = Path(path).stat()
            is_read = stat.S_ISREG(state.st_mode) or path in folders
            stamps[path] = (state.st_ino, state.st_size, state.st_mtime_ns) if is_read else (0,)
    return stamps


def _copy(source: Path, target: Path) -> None:
    """A folder without what it holds."""
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir() and not source.is_symlink():
        target.mkdir(exist_ok=True)
    else:
        shutil.copy2(source, target, follow_symlinks=False)


def _remove(place: Path) -> None:
    if place.is_dir() and not place.is_symlink():
        shutil.rmtree(place)
    else:
        place.unlink(missing_ok=True)


def _make_room(folder: Path, size: int) -> None:
    """Those that were used least lately go."""
    for place in sorted(folder.iterdir(), key=lambda place: -place.stat().st_mtime):
        size += sum(file.stat(follow_symlinks=False).st_size for file in paths.entries_under(place))
        if size > MOST_BYTES:
            shutil.rmtree(place, ignore_errors=True)

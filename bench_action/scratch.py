"""A run's temporary folder, and the room that it needs, so that a full disk blames no change."""

import contextlib
import fcntl
import os
import re
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from bench_action.errors import UserError
from bench_action.paths import cache_home

_DAY_S = 24 * 3600
_PREFIX = "bench-action-"
_OF_A_SIDE = re.compile(rf"{_PREFIX}\w{{8}}/\w{{4}}(?!\w)".encode())
_HELD = ".held-while-in-use"
_ROOM = 16 << 20
"""Bytes: enough for a compiler's files."""
_CACHES = ("bench-action", "pocl")
_LONGEST = 40
"""Bytes of a scratch folder's path. That of a socket, far below it, may have 107 at most."""
_LINKS = Path("/tmp")


@contextlib.contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """Removed afterwards; or, if this process is killed, when the next one is made in `parent`.

    Where the user's cache cannot be written, everything caches in this folder for the while.
    """
    parent = (parent or Path(tempfile.gettempdir())).resolve()
    for left in parent.glob(f"{_PREFIX}*/{_HELD}"):
        with contextlib.suppress(OSError), _held(left.parent):
            if left.parent.lstat().st_uid == os.geteuid() and not left.parent.is_symlink():
                remove(left.parent)
                (_LINKS / left.parent.name).unlink(missing_ok=True)
    with contextlib.ExitStack() as stack:
        # Python passes over a TMPDIR that it cannot write to, and compilers do not.
        if "TMPDIR" in os.environ:
            stack.enter_context(_variable("TMPDIR", tempfile.gettempdir()))
        _require_room(Path(tempfile.gettempdir()), "TMPDIR")
        own = stack.enter_context(temporary(parent))
        if len(bytes(own)) > _LONGEST:
            with contextlib.suppress(OSError):
                stack.enter_context(_short_link(own))
        if not _can_cache():
            stack.enter_context(_variable("XDG_CACHE_HOME", str(own / "cache")))
        yield own


@contextlib.contextmanager
def temporary(parent: Path | None = None) -> Iterator[Path]:
    """A folder that is removed afterwards, or else by the next `scratch_folder` in `parent`."""
    with contextlib.ExitStack() as stack:
        own = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
        stack.callback(remove, own)
        with contextlib.suppress(OSError):  # where nothing can be locked, nothing is ever cleared
            stack.enter_context(_held(own))
            (own / _HELD).touch()
        yield own


def shortest(path: Path) -> Path:
    """Another path to a place in a scratch folder, where its own leaves sockets too little room."""
    for folder in (folder for folder in path.parents if folder.name.startswith(_PREFIX)):
        with contextlib.suppress(OSError):
            link = _LINKS / folder.name
            if link.readlink() == folder and link.lstat().st_uid == os.geteuid():
                return link / path.relative_to(folder)
    return path


def anonymous(data: bytes) -> bytes:
    """With the same name, of the same length, for every run's folder and every side's in it."""
    return _OF_A_SIDE.sub(f"{_PREFIX}--------/----".encode(), data)


def holds(path: str) -> bool:
    """Whether it names any run's folder, or something in one."""
    return bool(re.search(rf"/{_PREFIX}\w{{8}}(/|$)", path))


@contextlib.contextmanager
def revived(folder: Path) -> Iterator[None]:
    """An earlier run's folder, empty. Raises OSError if it exists."""
    folder.mkdir(mode=0o700)
    try:
        with _held(folder):
            (folder / _HELD).touch()
            yield
    finally:
        remove(folder)


def require_room() -> None:
    """Call when something has failed: raises UserError if a full disk may be why."""
    _require_room(Path(tempfile.gettempdir()), "TMPDIR")
    with contextlib.suppress(RuntimeError):
        _require_room(cache_home(), "XDG_CACHE_HOME")


def _can_cache() -> bool:
    """PoCL offers no device, or builds no kernel, unless it can."""
    try:
        for name in _CACHES:
            _require_room(cache_home() / name, "XDG_CACHE_HOME")
    except (UserError, RuntimeError):  # the latter for a user with no home
        return False
    return True


def _require_room(place: Path, variable: str) -> None:
    # By trying: free space tells nothing of quotas, inodes or permissions.
    try:
        place.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=place) as file:
            if sys.platform == "linux":
                os.posix_fallocate(file.fileno(), 0, _ROOM)
            else:
                file.write(bytes(_ROOM))
    except OSError as error:
        raise UserError(
            f"{place}: cannot take another {_ROOM >> 20} MiB ({error.strerror}). Free some space, "
            f"or set {variable} to another folder."
        ) from None


@contextlib.contextmanager
def _held(place: Path) -> Iterator[None]:
    """Raises OSError if it is in use. The system lets go however this process ends."""
    handle = os.open(place, os.O_RDONLY)
    try:
        fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(handle)


@contextlib.contextmanager
def _short_link(folder: Path) -> Iterator[None]:
    for left in _LINKS.glob(f"{_PREFIX}*"):
        with contextlib.suppress(OSError):
            # A live run in another container may have a folder that cannot be seen from here.
            is_old = time.time() - left.lstat().st_mtime > _DAY_S
            if is_old and left.is_symlink() and not left.exists():
                left.unlink()
    (link := _LINKS / folder.name).symlink_to(folder)
    try:
        yield
    finally:
        link.unlink(missing_ok=True)


@contextlib.contextmanager
def _variable(name: str, value: str) -> Iterator[None]:
    before = os.environ.get(name)
    os.environ[name] = value
    try:
        yield
    finally:
        del os.environ[name]
        os.environ.update({} if before is None else {name: before})


def remove(place: Path) -> None:
    """A file, a link or a whole folder, as far as it can be."""
    if place.is_symlink() or not place.is_dir():
        with contextlib.suppress(OSError):
            place.unlink()
        return
    for parent, inner, _ in os.walk(place):
        for path in (Path(parent, name) for name in inner):
            with contextlib.suppress(OSError):
                if not path.is_symlink():
                    path.chmod(0o700)  # builds leave read-only folders, as Go's does
    shutil.rmtree(place, ignore_errors=True)

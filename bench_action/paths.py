"""Where bench-action keeps things on a machine."""

import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

PREFIX_VARIABLE = "BENCH_ACTION_PREFIX"


def prefixes() -> list[Path]:
    """This Python's environment; and, in a worker of the project's own, bench-action's too."""
    return list(map(Path, dict.fromkeys([sys.prefix, os.environ.get(PREFIX_VARIABLE, sys.prefix)])))


def of(text: str) -> Path:
    """What a pickled path names to make itself."""
    return Path(text)


def cache_home() -> Path:
    """Where this user's programs keep what is safe to lose. It may not exist yet."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path("~/.cache").expanduser())


def cache_dir() -> Path:
    return cache_home() / "bench-action"


def bytecode_dir() -> Path:
    """Holds, under their own paths, that of the packages in users' environments."""
    return cache_dir() / "bytecode"


def builtin_suite() -> Path:
    """The built-in suite: inside the package when installed, beside it in a checkout."""
    package = Path(__file__).resolve().parent
    installed = package / "kernels"
    return installed if installed.is_dir() else package.parent / "kernels"


def entries_under(top: Path | str) -> Iterator[os.DirEntry[str]]:
    """Files and links, without git's own. Links are not followed."""
    with contextlib.suppress(OSError), os.scandir(top) as entries:
        for entry in (entry for entry in entries if entry.name != ".git"):
            yield from entries_under(entry.path) if entry.is_dir(follow_symlinks=False) else [entry]


def files_under(top: Path) -> Iterator[Path]:
    return map(Path, entries_under(top))


@contextlib.contextmanager
def written_whole(path: Path) -> Iterator[BinaryIO]:
    """Another process that reads the file meanwhile finds the old contents or the new."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{path.name}.{os.getpid()}")
    try:
        with draft.open("wb") as file:
            yield file
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def shown(path: Path, root: Path) -> str:
    """`path` as reports name it: the same on both sides of a comparison."""
    if path.is_relative_to(root):
        return path.relative_to(root).as_posix()
    if path.is_relative_to(builtin_suite()):
        return f"builtin/{path.relative_to(builtin_suite()).as_posix()}"
    return str(path)

"""Whether two checkouts differ in anything that code could read."""

import hashlib
from fnmatch import fnmatchcase
from pathlib import Path

from bench_action import git

_NOT_CODE = ("*.md", "*.rst", "docs/*", ".github/*", "LICENSE*", "baselines/*.json", "*.pyc")


def digest(root: Path, with_python: bool = True) -> str | None:
    """Of the tracked and untracked files, apart from documents; `None` outside a repository."""
    listed = git.attempt(root, "ls-files", "-z", "--stage")
    edited = git.attempt(root, "ls-files", "-z", "--modified", "--others", "--exclude-standard")
    if listed is None or edited is None:
        return None
    blobs = {
        path: meta.split()[1]
        for meta, _, path in (line.partition("\t") for line in listed.split("\0") if line)
    }
    for path in filter(_is_code, filter(None, edited.split("\0"))):
        if (root / path).is_dir():
            return None  # an edited submodule
        blobs[path] = _contents(root / path)
    code = sorted(item for item in blobs.items() if _is_code(item[0]))
    code = [item for item in code if with_python or not item[0].endswith(".py")]
    return hashlib.sha256(repr(code).encode(errors="replace")).hexdigest()


def _is_code(path: str) -> bool:
    return path.endswith(".py") or not any(fnmatchcase(path, pattern) for pattern in _NOT_CODE)


def _contents(file: Path) -> str:
    try:
        with file.open("rb") as data:
            return hashlib.file_digest(data, "sha256").hexdigest()
    except OSError:
        return "gone"

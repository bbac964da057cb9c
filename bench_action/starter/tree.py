"""The files of a folder that are the project's own."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from bench_action import files, git
from bench_action.errors import UserError

SOURCE_BYTES = 1 << 20

_VENDORED = {
    *("node_modules", "vendor", "external", "target", "site-packages", "subprojects", "_deps"),
    *("third_party", "third-party", "thirdparty", "3rdparty"),
}


class Tree:
    """Paths are relative to `folder`, the shallowest first."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.paths = sorted(set(_paths(folder)), key=lambda path: (len(path.parts), path))
        self._known = set(self.paths)

    def __contains__(self, path: Path) -> bool:
        return path in self._known

    def named(self, *names: str) -> list[Path]:
        return [path for path in self.paths if any(map(path.match, names))]

    def having(self, pattern: str, *names: str) -> list[Path]:
        return [path for path in self.named(*names) if re.search(pattern, self.text(path), re.M)]

    def text(self, path: Path) -> str:
        return text_of(self.folder / path)


def text_of(file: Path) -> str:
    """Empty where it cannot be read."""
    try:
        return files.read_text(file, SOURCE_BYTES) if file.is_file() else ""
    except (UserError, OSError):
        return ""


def _paths(root: Path) -> Iterator[Path]:
    listing = git.attempt(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    if listing is not None:
        paths = map(Path, filter(None, listing.split("\0")))
        own = (path for path in paths if _VENDORED.isdisjoint(path.parts))
        yield from (path for path in own if os.path.lexists(root / path))
        return
    for folder, inner, names in os.walk(root):
        inner[:] = [n for n in inner if n == ".github" or not (n[0] == "." or n in _VENDORED)]
        yield from (Path(folder, name).relative_to(root) for name in names)

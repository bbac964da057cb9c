"""Patterns that name ids, or paths."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase

_SET = re.compile(r"\[!?+\]?+[^\]]*\]")
_METRIC = re.compile(r"(?<=[^:]):[^:\[\]()]+$")


def matches(id: str, pattern: str) -> bool:
    """Brackets may be a set of characters, or the id's own, as in pytest's `test[10]`."""
    return id == pattern or any(fnmatchcase(id, glob) for glob in readings(pattern))


def readings(pattern: str) -> tuple[str, ...]:
    """As globs, the narrowest first."""
    return (pattern.replace("[", "[[]"), pattern) if "[" in pattern else (pattern,)


def without_metric(id: str) -> str:
    """`gzip` for `gzip:memory`."""
    return _METRIC.sub("", id)


class Patterns:
    """Finds those that name an id without trying each: a config can have thousands.

    A pattern is filed under its plain start and end and, if it has no `*`, the length that it
    takes. That keeps apart even pytest's `test[1]`, `test[2]`, which read as patterns too.
    """

    def __init__(self, patterns: Iterable[str]) -> None:
        self._places = {pattern: place for place, pattern in enumerate(patterns)}
        self._filed: dict[tuple[str, str, int | None], list[tuple[str, str]]] = defaultdict(list)
        """Each with its longest later piece, which is far quicker to look for than a match."""
        self._known: dict[str, list[str]] = {}
        for pattern in self._places:
            shape = _SET.sub("?", pattern)
            start, *rest = re.split(r"[*?]", shape)
            if rest:
                length = None if "*" in shape else len(shape)
                self._filed[start, rest[-1], length].append((max(rest, key=len), pattern))
        self._ends = {(len(start), len(end)) for start, end, _ in self._filed}

    def naming(self, id: str) -> list[str]:
        """In their own order, and the id itself last."""
        if id not in self._known:
            size = len(id)
            keys = {(id[:a], id[size - b :], n) for a, b in self._ends for n in (None, size)}
            near = (p for key in keys for piece, p in self._filed.get(key, ()) if piece in id)
            found = (pattern for pattern in near if fnmatchcase(id, pattern))
            self._known[id] = sorted(found, key=self._places.__getitem__)
        return self._known[id] + [id] * (id in self._places)


def literally(name: str) -> str:
    """As a .gitignore pattern with no wildcards."""
    return re.sub(r"[][*?\\]", r"\\\g<0>", name)


def ignore_patterns(patterns: Iterable[str], folder: str = "") -> Callable[[str], bool]:
    """Whether a .gitignore in `folder` would match a path. A pattern may start with `../`."""
    from pathspec import GitIgnoreSpec

    lines = []
    for pattern in patterns:
        sign, text = ("!", pattern[1:]) if pattern.startswith("!") else ("", pattern)
        if not text.strip():
            raise ValueError(pattern)
        start = [literally(part) for part in folder.split("/") if part]
        is_anchored = "/" in text.rstrip("/") or text.startswith(("./", "../"))
        text = text.removeprefix("./").removeprefix("/")
        while text.startswith("../") and start:
            start, text = start[:-1], text[3:]
        lines.append(sign + "/".join(["", *start, *["**"] * (not is_anchored), text or "**"]))
    return GitIgnoreSpec.from_lines(lines).match_file

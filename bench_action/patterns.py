"""Patterns that name ids, or paths."""

import os
import re
import string
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase

_BRACKETS = r"\[!?+\]?+[^\]]*\]"
_WILDCARD = re.compile(rf"([*?]|{_BRACKETS})")
_SET = re.compile(r"\[!?+[-\]]?+(?:[0-9]-[0-9]|[a-z]-[a-z]|[A-Z]-[A-Z]|[^-\]])*+-?\]")
_RANGE = re.compile(r"\w-\w")
_METRIC = re.compile(r"(?<=[^:]):[^:\[\]()]+$")
_EDGE = "\0"


def matches(id: str, pattern: str) -> bool:
    """For filters, tables, expressions and acceptance alike.

    Brackets are the id's own, as in pytest's `test[10-*]`, or else a set of characters.
    """
    return any(fnmatchcase(id, glob) for glob in _globs(pattern))


def narrowest(pattern: str, ids: Collection[str]) -> set[str]:
    """Of the ids that it matches: itself, or else those whose brackets it spells out, or all."""
    if pattern in ids:
        return {pattern}
    found = ({id for id in ids if fnmatchcase(id, glob)} for glob in _globs(pattern))
    return next(filter(None, found), set())


def without_metric(id: str) -> str:
    """`gzip` for `gzip:memory`."""
    return _METRIC.sub("", id)


def covering(some: Sequence[str], ids: Collection[str]) -> str | None:
    """A pattern for several ids, such as a function's sizes, that names no other benchmark."""
    shared = os.path.commonprefix(list(some))  # noqa: RUF071 (they are no paths)
    start = re.match(r".*[\[(/_=, -]", shared)
    if len(some) < 2 or not start:
        return None
    pattern = f"{start[0]}*"
    named = {without_metric(id) for id in ids if matches(id, pattern)}
    return pattern if named == set(some) else None


class Patterns:
    """Finds those that match an id without trying each: a config can have thousands.

    Each is filed under text that an id must hold to match it, and that the fewest others need.
    """

    def __init__(self, patterns: Iterable[str]) -> None:
        self._places = {pattern: place for place, pattern in enumerate(patterns)}
        needs = [
            (pattern, list(_needed_texts(glob)))
            for pattern in self._places
            for glob in _globs(pattern)
            if "*" in pattern or "?" in pattern or "[" in pattern
        ]
        uses = Counter(text for _, choices in needs for texts in choices for text in texts)
        self._filed: dict[str, list[str]] = defaultdict(list)
        for pattern, choices in needs:
            for text in min(choices, key=lambda texts: _rank(texts, uses)):
                self._filed[text].append(pattern)
        self._windows = {(len(t), t[:1] == _EDGE, t[-1:] == _EDGE) for t in self._filed}
        self._known: dict[str, list[str]] = {}

    def naming(self, id: str) -> list[str]:
        """In their own order, and the id itself last."""
        if id not in self._known:
            near = {pattern for text in self._texts(id) for pattern in self._filed.get(text, ())}
            found = (pattern for pattern in near - {id} if matches(id, pattern))
            self._known[id] = sorted(found, key=self._places.__getitem__)
            if id in self._places:
                self._known[id].append(id)
        return self._known[id]

    def _texts(self, id: str) -> Iterator[str]:
        whole = _EDGE + id + _EDGE
        for size, is_start, is_end in self._windows:
            if is_start:
                yield whole[:size]
            elif is_end:
                yield whole[-size:]
            else:
                yield from (whole[at : at + size] for at in range(len(whole) - size))


def _globs(pattern: str) -> list[str]:
    """The narrower first. `[64-float]` is no set, or its range would take in every `]`."""
    literal, brackets = pattern.replace("[", "[[]"), re.findall(_BRACKETS, pattern)
    return [literal, pattern] if brackets and all(map(_SET.fullmatch, brackets)) else [literal]


def _needed_texts(glob: str) -> Iterator[set[str]]:
    """A matching id, between two `_EDGE`s, holds one text of each of these sets."""
    parts = _WILDCARD.split(_EDGE + glob + _EDGE)
    yield from ({text} for text in parts[::2])
    for before, wildcard, after in zip(parts[::2], parts[1::2], parts[2::2], strict=False):
        if wildcard[0] == "[" and wildcard[1] != "!":
            members = set(wildcard[1:-1])
            for first, _, last in _RANGE.findall(wildcard):
                members.update(c for c in string.printable if first <= c <= last)
            yield {before + member + after for member in members}


def _rank(texts: set[str], uses: Counter[str]) -> tuple[bool, int, int]:
    """Every id holds a bare edge. Of texts that are as rare, fewer ids hold the longer."""
    size = len(min(texts, key=len).strip(_EDGE))
    return not size, sum(uses[text] for text in texts), -size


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
        if not is_anchored:
            start.append("**")
        lines.append(sign + "/".join(["", *start, text or "**"]))
    return GitIgnoreSpec.from_lines(lines).match_file

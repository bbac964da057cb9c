"""The code that a change edits, and how near to it each other file is. Nothing is run for that."""

import difflib
import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path

from bench_action import git
from bench_action.checks.recorded.intercept import SUITE_FILE
from bench_action.variants.diff import is_document, is_same_python

_ANYWHERE = 1000.0
_MOST_HOMES = 8  # files that define a name, such as `logger`, before it tells nothing
_MOST_FILES = 200  # that are compared line by line
_DEFINITION = re.compile(r"^(?:(?:async +)?def +|class +|(?=\w+ *[:=]))(\w+)", re.M)


class Change:
    def __init__(self, base: Path, head: Path, diff: Sequence[str]) -> None:
        self._base, self._head, self.diff = base, head, diff

    @cached_property
    def files(self) -> list[str]:
        """Without documents, suites, and Python in which only comments and spacing changed."""
        names = (name for name in self.diff if not is_document(name))
        return [
            name
            for name in names
            if not name.endswith(".py")
            or not (SUITE_FILE.search(name) or is_same_python(self._base / name, self._head / name))
        ]

    def distance(self, name: str) -> float:
        """0 for a changed file, 1 for one that uses its names, and so on; infinite if none does.

        Where nothing names a changed file, as with C or a plugin, it may concern any.
        """
        distances, is_traced = self._distances
        if name not in distances:  # it may be an installed copy, or compiled
            copies = (far for source, far in distances.items() if source.endswith(f"/{name}"))
            distances[name] = min(copies, default=_ANYWHERE)
        return distances[name] if is_traced else min(distances[name], _ANYWHERE)

    @cached_property
    def lines(self) -> dict[str, set[int]]:
        """The head's new lines of Python, by file. A deletion counts for the line after it."""
        found = {}
        for name in (name for name in self.files[:_MOST_FILES] if name.endswith(".py")):
            old, new = (_text(root / name).splitlines() for root in (self._base, self._head))
            steps = difflib.SequenceMatcher(None, old, new).get_opcodes()
            spans = ((a, max(b, a + 1)) for kind, _, _, a, b in steps if kind != "equal")
            found[str(self._head / name)] = {n + 1 for span in spans for n in range(*span)}
        return found

    @cached_property
    def _distances(self) -> tuple[dict[str, float], bool]:
        listed = git.attempt(self._base, "ls-files", "-zco", "--exclude-standard", "*.py") or ""
        texts = {name: _text(self._base / name) for name in listed.split("\0") if name}
        defined = {name: set(_DEFINITION.findall(text)) for name, text in texts.items()}
        used = {name: set(re.findall(r"\w+", texts[name])) - defined[name] for name in texts}
        homes = Counter(word for words in defined.values() for word in words)

        def names_of(files: Iterable[str]) -> set[str]:
            stems = {Path(file.removesuffix("/__init__.py")).stem for file in files}
            names = stems.union(*(defined.get(file, ()) for file in files))
            return {name for name in names if homes[name] <= _MOST_HOMES} | stems

        found = dict.fromkeys(self.files, 0.0)
        front, step = list(self.files), 0
        while names := names_of(front):
            step += 1
            hits = {name: len(used[name] & names) for name in texts if name not in found}
            # Of two files that are equally far, the one that uses more of the names comes first.
            found |= {name: step + 1 / (1 + count) for name, count in hits.items() if count}
            front = [name for name, count in hits.items() if count and "test_" not in name]
        is_python = all(name.endswith(".py") for name in self.files)
        is_traced = is_python and any(map(SUITE_FILE.search, found))
        return dict.fromkeys(texts, math.inf) | found, is_traced


def _text(file: Path) -> str:
    return file.read_text("utf-8", "replace") if file.is_file() else ""

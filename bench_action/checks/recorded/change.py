"""The code that a change edits, and how near to it each other file is. Nothing is run for that."""

import ast
import difflib
import math
import re
import warnings
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path

from bench_action import git
from bench_action.checks.changes import DOCUMENT
from bench_action.checks.recorded.intercept import SUITE_FILE

_DEFINITION = re.compile(r"^(?:(?:async +)?def +|class +|(?=\w+ *[:=]))(\w+)", re.M)


class Change:
    def __init__(self, base: Path, head: Path, diff: Sequence[str]) -> None:
        self._base, self._head, self.diff = base, head, diff

    @cached_property
    def files(self) -> list[str]:
        """Without documents, suites, and Python in which only comments and spacing changed."""
        names = (n for n in self.diff if not (DOCUMENT.fullmatch(n) or n.endswith("bench.toml")))
        return [
            name
            for name in names
            if not name.endswith(".py")
            or not (SUITE_FILE.search(name) or _code(self._base / name) == _code(self._head / name))
        ]

    def distance(self, name: str) -> float:
        """0 for a changed file, 1 for one that uses its names, and so on; infinite if none does.

        Where nothing names a changed file, as with C or a plugin, it may concern any.
        """
        distances, is_traced = self._distances
        return distances.get(name, math.inf if is_traced else len(distances) + 1)

    def lines(self, name: str) -> set[int]:
        """The head's lines that are new."""
        old, new = (_text(root / name).splitlines() for root in (self._base, self._head))
        steps = difflib.SequenceMatcher(None, old, new).get_opcodes()
        return {
            n + 1 for kind, _, _, low, high in steps if kind != "equal" for n in range(low, high)
        }

    @cached_property
    def _distances(self) -> tuple[dict[str, float], bool]:
        listed = git.attempt(self._base, "ls-files", "-zco", "--exclude-standard", "*.py") or ""
        texts = {name: _text(self._base / name) for name in listed.split("\0") if name}
        defined = {name: set(_DEFINITION.findall(text)) for name, text in texts.items()}
        used = {name: set(re.findall(r"\w+", texts[name])) - defined[name] for name in texts}

        def names_of(files: Iterable[str]) -> set[str]:
            stems = {Path(file.removesuffix("/__init__.py")).stem for file in files}
            return stems.union(*(defined.get(file, ()) for file in files))

        found = dict.fromkeys(self.files, 0.0)
        front, step = list(self.files), 0
        while names := names_of(front):
            step += 1
            hits = {name: len(used[name] & names) for name in texts if name not in found}
            # Of two files that are equally far, the one that uses more of the names comes first.
            found |= {name: step + 1 / (1 + count) for name, count in hits.items() if count}
            front = [name for name, count in hits.items() if count and "test_" not in name]
        is_python = all(name.endswith(".py") for name in self.files)
        return found, is_python and any(map(SUITE_FILE.search, found))


def _code(file: Path) -> str:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.dump(ast.parse(file.read_bytes()))
    except (OSError, SyntaxError, ValueError, RecursionError):
        return str(file)


def _text(file: Path) -> str:
    return file.read_text("utf-8", "replace") if file.is_file() else ""

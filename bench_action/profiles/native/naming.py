"""Turns both sides' frames into the project's functions and lines, as the head has them."""

import contextlib
import os
import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import cache
from pathlib import Path

from bench_action import git, scratch
from bench_action.profiles.native.definitions import SUFFIXES, Definition, Source, plain
from bench_action.profiles.native.stacks import Frame, Stack
from bench_action.profiles.turns import Chain
from bench_action.results.model import Function, Line, Location
from bench_action.variants.variant import Variant

_MOST_EDITED = 100
_MOST_SEARCHED = 3_000
_MOST_BINARY_BYTES = 1 << 29
_OF_A_LIBRARY = re.compile("(std|core|alloc|__gnu_cxx|benchmark|criterion)::")
_MOST_BYTES = 2 << 20  # a larger file is a table


class Names:
    """A side is 0 for the base and 1 for the head."""

    def __init__(self, base: Variant, head: Variant) -> None:
        self._roots = base.project.root, head.project.root
        tracked = (git.attempt(self._roots[1], "ls-files", "-z") or "").split("\0")
        self._files = {name for name in (*tracked, *head.diff) if Path(name).suffix in SUFFIXES}
        self._edited = [name for name in head.diff if name in self._files][:_MOST_EDITED]
        self._source = cache(lambda side, name: Source(self._roots[side] / name))
        self._searched = list(dict.fromkeys([*self._edited, *sorted(self._files)]))[:_MOST_SEARCHED]
        self._binary = cache(lambda path: _contents(Path(path), _MOST_BINARY_BYTES))
        self._words = cache(lambda path: set(re.findall(rb"\w+", _contents(path, _MOST_BYTES))))
        self._placed = cache(self._place)
        self._function = cache(self._describe)
        self._moves = cache(self._find_moves)
        self._by_symbol = cache(self._find_symbol)

    def chain(self, side: int, stack: Stack) -> tuple[Chain, Line | None]:
        """With the line that the last of the project's functions is at."""
        found: list[Function] = []
        callee = line = None
        for frame in stack:
            if placed := self._placed(side, frame):
                function, line = placed
                found, callee = [*(f for f in found if f != function), function], None
            elif not (callee or (found and found[-1].name.endswith(_library_name(frame)))):
                callee = Function(name=_library_name(frame))
        if found:
            return (*found, callee) if callee and callee.name else tuple(found), line
        # Its source is generated, or in another language. Both sides are taken to have it.
        own = [frame for frame in stack if scratch.holds(frame.binary) and _library_name(frame)]
        return tuple(Function(name=_library_name(frame), state="same") for frame in own[-1:]), None

    def edited_callee(self, function: Function) -> Function | None:
        """One that it names. A compiler may have inlined it, and then no stack shows it."""
        if not function.source:
            return None
        own = self._source(1, function.source.file).at(function.source.line)
        for file in self._edited:
            for name in self._source(1, file).functions:
                is_named = own and re.search(rf"\b{re.escape(_last(name))} [(<]", own.code)
                if is_named and (callee := self._function(1, file, name)).state != "same":
                    return callee
        return None

    def _place(self, side: int, frame: Frame) -> tuple[Function, Line | None] | None:
        path, root = Path(os.path.realpath(frame.file)), self._roots[side]
        file = path.relative_to(root).as_posix() if path.is_relative_to(root) else ""
        if file in self._files and (definition := self._source(side, file).at(frame.line)):
            return self._function(side, file, definition.name), self._line(side, file, frame.line)
        is_unplaced = not frame.line and scratch.holds(frame.binary)
        if is_unplaced and (found := self._by_symbol(side, plain(frame.symbol), frame.binary)):
            return self._function(side, *found), None
        return None

    def _find_symbol(self, side: int, symbol: str, binary: str) -> tuple[str, str] | None:
        """A release build has names and no lines. It does name the files that were compiled."""
        root, word = self._roots[side], re.sub(r"^~|\W.*", "", _last(symbol)).encode()
        found = [
            (file, name)
            for file in (self._searched if not _OF_A_LIBRARY.match(symbol) else ())
            if word in self._words(root / file)
            for name in self._source(side, file).functions
            if _is_named(symbol, name, file)
        ]

        def rank(candidate: tuple[str, str]) -> tuple[object, ...]:
            file, name = candidate
            is_compiled = f"\0{Path(file).name}\0".encode() in self._binary(binary)
            return -len(name), not is_compiled, file not in self._edited, file

        return min(found, key=rank, default=None)

    def _describe(self, side: int, file: str, name: str) -> Function:
        sides = [next(self._definitions(other, file, name), None) for other in (0, 1)]
        shown = name.replace("::", ".") if file.endswith(".go") else name
        if not sides[1]:
            return Function(name=shown, state="removed")
        home, new = sides[1]
        source = Location(file=home, line=new.line)
        if not sides[0]:
            return Function(name=shown, source=source, state="new")
        if sides[0][1].code != new.code:
            return Function(name=shown, source=source, state="changed")
        return Function(name=shown, source=source, state="same", uses=self._changed_constant(new))

    def _definitions(self, side: int, file: str, name: str) -> Iterator[tuple[str, Definition]]:
        """It may have moved to another of the edited files."""
        for home in (file, *self._edited):
            if definition := self._source(side, home).functions.get(name):
                yield home, definition

    def _changed_constant(self, definition: Definition) -> Function | None:
        words = set(definition.code.split())
        for file in self._edited:
            before = self._source(0, file).constants
            for name, (code, line) in self._source(1, file).constants.items():
                if name in words and before.get(name, (code,))[0] != code:
                    return Function(
                        name=name, source=Location(file=file, line=line), state="changed"
                    )
        return None

    def _line(self, side: int, file: str, line: int) -> Line | None:
        moved, edited = self._moves(file) if file in self._edited else ({line: line}, set[int]())
        own = line if side else moved.get(line)
        return Line(file=file, line=own, is_edited=own in edited) if own else None

    def _find_moves(self, file: str) -> tuple[dict[int, int], set[int]]:
        """The head's line for each of the base's, and those of the head's that differ."""
        matcher = SequenceMatcher(None, self._source(0, file).lines, self._source(1, file).lines)
        moved, edited = dict[int, int](), set[int]()
        for tag, old, old_end, new, new_end in matcher.get_opcodes():
            lines = range(new + 1, new_end + 1)
            moved |= zip(range(old + 1, old_end + 1), lines, strict=False)
            edited.update(lines if tag != "equal" else ())
        return moved, edited


def _is_named(symbol: str, name: str, file: str) -> bool:
    """A Rust symbol starts with its crate and modules, which its file does not spell."""
    return symbol.endswith(f"::{name}") if file.endswith(".rs") else symbol == name


def _library_name(frame: Frame) -> str:
    if frame.file.endswith((".go", ".s")):
        return frame.symbol.rpartition("/")[2][:200]
    return "" if re.match(r"\[unknown|\?\?|0x", frame.symbol) else plain(frame.symbol)[:200]


def _last(name: str) -> str:
    return name.rpartition("::")[2]


def _contents(file: Path, most: int) -> bytes:
    with contextlib.suppress(OSError):
        return file.read_bytes() if file.stat().st_size <= most else b""
    return b""

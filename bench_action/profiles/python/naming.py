"""Turns both sides' frames into the project's functions, as the head names them."""

import filecmp
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path

from bench_action.hooks.imports import is_installed
from bench_action.profiles.python import definitions
from bench_action.profiles.python.definitions import Definition
from bench_action.profiles.python.in_worker import Stack
from bench_action.profiles.turns import Chain, Turn, Turns
from bench_action.results.model import Function, Location
from bench_action.variants.variant import Variant

Sampled = tuple[list[dict[Stack, float]], list[dict[Stack, float]]]
"""The base's turns, and the head's."""

_MOST_EDITED = 100
_SOURCE_FOLDERS = ("", "src", "python", "lib")


class Names:
    def __init__(self, base: Variant, head: Variant) -> None:
        self._sides = base, head
        self._source = cache(self._find_source)
        self._files: tuple[dict[str, list[Definition]], ...] = ({}, {})
        self._functions: dict[Definition, Function] = {}
        edited = [name for name in head.diff if name.endswith(".py")]
        for name in edited[:_MOST_EDITED]:  # a function may have come from any of them
            self._read(name)

    def of(self, *sampled: Sampled) -> list[Turns]:
        turns = (turn for sides in sampled for side in sides for turn in side)
        files = {file for turn in turns for stack in turn for _, file, _ in stack}
        for name in filter(None, map(self._source, files)):
            self._read(name)
        self._functions = dict(self._matched())
        return [Turns(self._chains(0, base), self._chains(1, head)) for base, head in sampled]

    def edited_callee(self, function: Function) -> Function | None:
        """One that it calls by name. Another class's method may only share that name."""
        heads = [(d, self._functions[d]) for defined in self._files[1].values() for d in defined]
        own = next((d for d, described in heads if described == function), None)
        if own is None:
            return None
        for definition, callee in heads:
            owner, _, name = definition.name.rpartition(".")
            call = rf"\b{re.escape(name)}\("
            is_in_reach = not owner or owner in own.words or own.name.startswith(f"{owner}.")
            if callee.state != "same" and is_in_reach and re.search(call, own.code):
                return callee
        return None

    def _chains(self, side: int, turns: Sequence[Mapping[Stack, float]]) -> list[Turn]:
        @cache
        def own(file: str, line: int) -> Function | None:
            """A lambda or a comprehension is a part of the function around it."""
            defined = reversed(self._files[side].get(self._source(file) or "", ()))
            return next((self._functions[d] for d in defined if line in d.span), None)

        @cache
        def chain(stack: Stack) -> Chain:
            found: list[Function] = []
            callee = None
            for name, file, line in stack:
                if function := own(file, line):
                    found, callee = [*(f for f in found if f is not function), function], None
                else:
                    callee = callee or Function(name=name[:200])
            return (*found, callee) if callee else tuple(found)

        summed: list[Turn] = [defaultdict(float) for _ in turns]
        for turn, total in zip(turns, summed, strict=True):
            for stack, ns in turn.items():
                total[chain(stack)] += ns
        return summed

    def _read(self, name: str) -> None:
        for side, files in zip(self._sides, self._files, strict=True):
            if name not in files:
                files[name] = definitions.read(side.project.root / name, name)

    def _find_source(self, file: str) -> str | None:
        """The file's name in the repository, if it is the project's."""
        path = Path(os.path.normpath(file))
        for side in self._sides:
            project = side.project
            if path.is_relative_to(project.root) and not is_installed(file):
                return path.relative_to(project.root).as_posix()
            if path.is_relative_to(side.isolation.site) and path.is_file():  # `setup` copied it
                name = path.relative_to(side.isolation.site)
                for top in (project.folder, project.root):
                    for original in (top / folder / name for folder in _SOURCE_FOLDERS):
                        is_ours = original.is_relative_to(project.root) and original.is_file()
                        if is_ours and filecmp.cmp(original, path, shallow=False):
                            return original.relative_to(project.root).as_posix()
        return None

    def _matched(self) -> Iterator[tuple[Definition, Function]]:
        base, head = ([d for defined in side.values() for d in defined] for side in self._files)
        olds = definitions.paired(base, head)
        for old in set(base).difference(olds.values()):
            yield old, Function(name=old.name, state="removed")
        for new in head:
            source = Location(file=new.file, line=new.line)
            if (before := olds.get(new)) is None:
                yield new, Function(name=new.name, source=source, state="new")
                continue
            function = Function(
                name=new.name,
                source=source,
                state="same" if before.code == new.code else "changed",
                was=before.name if before.name != new.name else None,
                uses=self._changed_constant(before, new),
            )
            yield from ((before, function), (new, function))

    def _changed_constant(self, old: Definition, new: Definition) -> Function | None:
        before, after = self._files[0][old.file][0], self._files[1][new.file][0]
        for name, (code, line) in after.constants.items():
            if before.constants.get(name, (code,))[0] != code and name in new.words:
                source = Location(file=new.file, line=line)
                return Function(name=name, source=source, state="changed")
        return None

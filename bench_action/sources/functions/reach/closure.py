"""Widens what one run was seen to use to all that this code names.

A later call, or another input, may take a branch that the recorded run did not. It may
also take another function from a registry: the record says what each variable held. What a module
hands to code outside the project leaves no such trace, and counts if its own code may have run.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path, PurePath

from bench_action.results.model import Reach
from bench_action.sources.functions.reach.definitions import Definition, Import, Module, methods_of


class Sources:
    """One side's Python files, by their names in a `Reach`."""

    def __init__(self, names: Iterable[str], path: Callable[[str], Path]) -> None:
        self.module = cache(lambda name: Module.read(path(name)))
        self._names = set(names)
        self._by_module: dict[str, list[str]] = defaultdict(list)
        for name in self._names:
            place = PurePath(name)
            parts = place.parent.parts if place.stem == "__init__" else place.with_suffix("").parts
            for start in range(len(parts)):
                self._by_module[".".join(parts[start:])].append(name)

    def imported(self, wanted: Import, by: str) -> list[str]:
        """The files that an import may mean."""
        level, module = wanted
        if level:
            folders = PurePath(by).parents
            place = folders[min(level, len(folders)) - 1] / module.replace(".", "/")
            return [n for n in (f"{place}.py", f"{place}/__init__.py") if n in self._names]

        def is_on_a_path(name: str) -> bool:
            place = PurePath(name)
            top = place.parents[module.count(".") + (place.stem == "__init__")]
            return top == PurePath(by).parent or str(top / "__init__.py") not in self._names

        return list(filter(is_on_a_path, self._by_module.get(module, ())))


class Closure:
    """`start` is the benchmark's file. Raises what `Module.read` does."""

    def __init__(self, reach: Reach, sources: Sources, start: str) -> None:
        self._reach, self._sources, self._start = reach, sources, start
        self.definitions: set[Definition] = set()
        self.words: set[str] = set()
        self.modules: dict[str, dict[str, list[Definition]]] = {}
        """Those that it imported or may import, each with its definitions by name."""
        self._homes: dict[str, list[tuple[str, Definition]]] = defaultdict(list)
        self._waiting: list[tuple[str, Definition]] = []
        self._held = dict(reach.held)
        """By the variables that nothing has named so far."""
        self._waiting += list(self._at(reach.code))
        self._waiting += [(file, found) for file, found in self._at(reach.lost) if found.escapes]
        while self._waiting:
            file, definition = self._waiting.pop()
            if definition not in self.definitions:
                self.definitions.add(definition)
                self._waiting += list(self._named_by(file, definition))

    def _at(self, code: Mapping[str, Sequence[int]]) -> Iterator[tuple[str, Definition]]:
        for file, lines in code.items():
            self._add_module(file)
            found = map(self._sources.module(file).at, lines)
            yield from ((file, definition) for definition in found if definition)

    def _add_module(self, file: str) -> None:
        if file in self.modules:
            return
        may_have_run = file == self._start or self._reach.code.get(file) != []
        by_name = self.modules[file] = defaultdict(list)
        for definition in self._sources.module(file).definitions:
            for name in definition.defines:
                by_name[name].append(definition)
                self._homes[name].append((file, definition))
            escapes = definition.escapes and (may_have_run or self._reach.holds_more)
            if definition.runs_on_import or escapes or definition.defines & self.words:
                self._waiting.append((file, definition))

    def _named_by(self, file: str, definition: Definition) -> Iterator[tuple[str, Definition]]:
        for wanted in definition.imports:
            found = self._sources.imported(wanted, file)
            # An installed copy of the sources, where that is the one that was imported.
            for other in [name for name in found if name in self._reach.code] or found:
                self._add_module(other)
        own, words = self.modules[file], set(definition.words)
        yield from ((file, other) for name in definition.names for other in own.get(name, ()))
        for name in self._held.keys() & (definition.names | words):
            held = self._held.pop(name)
            yield from self._at(held.code)
            inner = {*held.variables, *map(methods_of, held.variables)}
            yield file, Definition(range(0), words=inner)
        if self._sources.module(file).has_star_import:
            words |= definition.names
        for word in words - self.words:
            self.words.add(word)
            yield from self._homes.get(word, ())

"""Follows a CMake project's files as far as its targets, taking every branch that an option can.

Running CMake would show only the targets whose options are on, and may download dependencies.
"""

import itertools
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from bench_action.starter.native.conditions import Condition, is_benchmark_switch
from bench_action.starter.tree import Tree

LISTS = "CMakeLists.txt"

_TOKEN = re.compile(
    r'#\[(=*+)\[.*?(?:\]\1\]|\Z)|#[^\n]*+|"((?:[^"\\]|\\.)*+)"|([()])|([^\s()"#]++)', re.DOTALL
)
_VARIABLE = re.compile(r"\$\{([^${}]*+)\}")
_PROJECT = re.compile(r"^[ \t]*+project *+\(", re.IGNORECASE | re.MULTILINE)
_HARNESS_HEADERS = (
    *("include/benchmark/benchmark.h", "src/catch2/catch_all.hpp"),
    *("src/include/nanobench.h", "nvbench/nvbench.cuh"),
)
_ON = ("ON", "TRUE", "YES", "Y", "1")
_MOST_CALLS, _DEEPEST, _LONGEST = 100_000, 40, 100_000


class _Call(NamedTuple):
    name: str
    words: list[str]


class _Place(NamedTuple):
    lists: Path
    """The CMakeLists.txt of the folder being read."""
    variables: dict[str, str]
    conditions: tuple[Condition, ...] = ()
    depth: int = 0


@dataclass
class Target:
    lists: Path
    conditions: tuple[Condition, ...]
    folder: str
    """Where its program is written, from the tree's folder."""
    file: str
    is_program: bool = True
    sources: list[Path] = field(default_factory=list)


class Project:
    def __init__(self, tree: Tree, top: Path, build: Path, given: dict[str, str]) -> None:
        """`given` are variables from the command line."""
        self.targets: dict[str, Target] = {}
        self.links: dict[str, list[str]] = defaultdict(list)
        self.options: dict[str, bool] = {}
        self.packages: list[tuple[str, tuple[Condition, ...]]] = []
        """What it looks for on the system, and the languages that it enables."""
        self.required: list[str] = []
        """Variables without which it stops."""
        self.absent: list[str] = []
        """Subdirectories that are empty, as a submodule is until it is fetched."""
        self.vendored = ""
        """The names of what it downloads or keeps a copy of, in lower case."""
        self.read: set[Path] = set()
        self._tree, self._top, self._build = tree, top.parent, build
        self._functions: dict[str, tuple[list[str], list[_Call]]] = {}
        self._modules = {path.stem: path for path in tree.named("*.cmake")}
        self._needed: dict[str, list[Condition]] = {}
        """What each dependent option depends on."""
        self._calls = 0
        folders = {"CMAKE_SOURCE_DIR": _absolute(top.parent), "CMAKE_BINARY_DIR": _absolute(build)}
        self._folder(top, _Place(top, given | folders))
        # A folder that is added in a way that is not followed may need any switch for benchmarks.
        switches = tuple(Condition((name,)) for name in self.options if is_benchmark_switch(name))
        for lists in tree.named(LISTS):
            is_own = not (_PROJECT.search(tree.text(lists)) or is_in_a_harness(lists, tree))
            if lists not in self.read and lists.is_relative_to(top.parent) and is_own:
                self._folder(lists, _Place(lists, given | folders, switches))

    def _folder(self, lists: Path, place: _Place) -> None:
        self.read.add(lists)
        inner = os.path.relpath(lists.parent, self._top)
        variables = place.variables | {
            "CMAKE_CURRENT_SOURCE_DIR": _absolute(lists.parent),
            "CMAKE_CURRENT_LIST_DIR": _absolute(lists.parent),
            "CMAKE_CURRENT_BINARY_DIR": _absolute(self._build / inner),
        }
        self._run(_calls(self._tree.text(lists)), place._replace(lists=lists, variables=variables))

    def _run(self, calls: list[_Call], place: _Place) -> None:
        place = place._replace(depth=place.depth + 1)
        rest = iter(calls if place.depth < _DEEPEST else ())
        for call in rest:
            self._calls += 1
            if self._calls > _MOST_CALLS:
                return
            words = _expanded(call.words, place.variables)
            if call.name == "if":
                place = self._branches([call, *_block("if", rest)], place)
            elif call.name == "foreach":
                self._loop(words, _block("foreach", rest), place)
            elif call.name in ("function", "macro") and words:
                self._functions[words[0].lower()] = words[1:], _block(call.name, rest)
            elif call.name in self._functions and not call.name.startswith("cpm"):  # it downloads
                self._call(call.name, words, place)
            if words:  # even if it was redefined, which may have been in a branch that is off
                self._assign(call.name, words, place)
                self._declare(call.name, words, place)
                self._follow(call.name, words[0], place)

    def _call(self, function: str, words: list[str], place: _Place) -> None:
        # With every branch taken, a recursion would never end.
        names, body = self._functions.pop(function)
        place.variables.update(zip(names, words, strict=False))
        place.variables.update(ARGN=";".join(words[len(names) :]), ARGV=";".join(words))
        self._run(body, place)
        self._functions.setdefault(function, (names, body))

    def _branches(self, calls: list[_Call], place: _Place) -> _Place:
        """Returns the place after them, which a branch that returns narrows."""
        earlier: tuple[Condition, ...] = ()
        for start, *body in _split(calls):
            # `if(${NAME})` tests the same as `if(NAME)`.
            words = [re.sub(r"^\$\{(\w+)\}$", r"\1", word) for word in start.words]
            own = Condition(
                () if start.name == "else" else tuple(_expanded(words, place.variables))
            )
            if not own.is_for_another_system:
                self._note_required(own, body, place)
                needed = (c for name, on in own.terms if on for c in self._needed.get(name, ()))
                conditions = (*place.conditions, *earlier, *needed, own)
                self._run(body, place._replace(conditions=conditions))
            earlier += (own.negated(),)
            if body and body[-1].name == "return":
                place = place._replace(conditions=(*place.conditions, own.negated()))
        return place

    def _note_required(self, condition: Condition, body: list[_Call], place: _Place) -> None:
        stops = any(call.name == "message" and call.words[:1] == ["FATAL_ERROR"] for call in body)
        match condition.words:
            case ("NOT", "DEFINED", name) if stops and not place.conditions:
                if name not in place.variables:
                    self.required.append(name)

    def _loop(self, words: list[str], body: list[_Call], place: _Place) -> None:
        name, *items = words or [""]
        if items[:2] == ["IN", "LISTS"]:
            items = _expanded([f"${{{each}}}" for each in items[2:]], place.variables)
        for item in items:
            if item not in ("IN", "ITEMS", "RANGE"):
                place.variables[name] = item
                self._run(body, place)

    def _assign(self, command: str, words: list[str], place: _Place) -> None:
        variables = place.variables
        match [command, *words]:
            case ["cmake_dependent_option", name, _, value, *needed, _]:
                self.options.setdefault(name, value.upper() in _ON)
                self._needed[name] = [Condition(tuple(each.split())) for each in needed]
            case ["option", name, *rest]:
                self.options.setdefault(name, "".join(rest[1:2]).upper() in _ON)
            case ["set", name, value, "CACHE", "BOOL", *_]:
                self.options.setdefault(name, value.upper() in _ON)
            case ["set", name, *values] if "CACHE" in values:
                variables.setdefault(name, ";".join(values[: values.index("CACHE")]))
            case ["set", name, *values]:
                variables[name] = ";".join(v for v in values if v != "PARENT_SCOPE")
            case ["list", "APPEND", name, *values]:
                variables[name] = ";".join([variables.get(name, ""), *values])
            case ["string", "TOLOWER" | "TOUPPER" as case, value, name]:
                variables[name] = value.lower() if case == "TOLOWER" else value.upper()
            case ["string", "REPLACE", old, new, name, value]:
                variables[name] = value.replace(old, new)
            case ["get_filename_component", name, path, "NAME_WE" | "NAME_WLE"]:
                variables[name] = Path(path).stem
            case ["file", "GLOB" | "GLOB_RECURSE" as kind, name, *patterns]:
                variables[name] = ";".join(self._glob(patterns, kind != "GLOB", place))
            case ["project", name, *_]:
                variables["PROJECT_NAME"] = name
                variables.setdefault("CMAKE_PROJECT_NAME", name)
                for tree in ("SOURCE", "BINARY"):
                    variables[f"PROJECT_{tree}_DIR"] = variables[f"CMAKE_CURRENT_{tree}_DIR"]

    def _declare(self, command: str, words: list[str], place: _Place) -> None:
        name, *rest = words
        if command in ("add_executable", "add_library"):
            is_built = {"IMPORTED", "ALIAS"}.isdisjoint(rest)
            target = self._target(name, place)
            target.is_program = is_built and command == "add_executable"
            # Each branch of an `if` may declare it.
            target.conditions = tuple(c for c in target.conditions if c in place.conditions)
            self.links[name] += rest[1:] if rest[:1] == ["ALIAS"] else []
        if command in ("add_executable", "add_library", "target_sources") and name in self.targets:
            paths = (_relative(word, place.lists.parent) for word in rest)
            self.targets[name].sources += [path for path in paths if path in self._tree]
        elif command == "target_link_libraries":
            # A function that is defined elsewhere may have made it.
            self._target(name, place)
            self.links[name] += rest
        elif command in ("set_target_properties", "set_property"):
            self._set_properties(words, place)
        elif command in ("find_package", "find_library"):
            wanted = [name] if command == "find_package" else rest
            self.packages += [(each, place.conditions) for each in wanted]
        elif command in ("fetchcontent_declare", "cpmaddpackage"):
            self.vendored += " ".join(["", *words[:2]]).lower()
        elif command in ("project", "enable_language") and "CUDA" in words:
            self.packages.append(("CUDA", place.conditions))

    def _follow(self, command: str, name: str, place: _Place) -> None:
        path = _relative(name, place.lists.parent)
        lists = path / LISTS
        if command == "add_subdirectory":
            if lists not in self._tree or is_in_a_harness(lists, self._tree):
                self.vendored += f" {path.name.lower()}"
            elif lists not in self.read:
                self._folder(lists, place)
            if _is_empty(self._tree.folder / path):
                self.absent.append(path.as_posix())
        elif command == "include" and name == "CTest":
            self.options.setdefault("BUILD_TESTING", True)
        elif command == "include":
            module = path if path in self._tree else self._modules.get(name, path)
            self._run(_calls(self._tree.text(module) if module in self._tree else ""), place)

    def _target(self, name: str, place: _Place) -> Target:
        names = ("CMAKE_RUNTIME_OUTPUT_DIRECTORY", "EXECUTABLE_OUTPUT_PATH")
        folder = next(filter(None, map(place.variables.get, names)), "")
        target = Target(place.lists, place.conditions, _output_folder(folder, place), name)
        return self.targets.setdefault(name, target)

    def _set_properties(self, words: list[str], place: _Place) -> None:
        values = dict(itertools.pairwise(words))
        for target in filter(None, map(self.targets.get, words)):
            target.file = values.get("OUTPUT_NAME", target.file)
            if folder := values.get("RUNTIME_OUTPUT_DIRECTORY"):
                target.folder = _output_folder(folder, place)

    def _glob(self, patterns: list[str], is_recursive: bool, place: _Place) -> Iterator[str]:
        for pattern in (_relative(word, place.lists.parent) for word in patterns if "*" in word):
            for path in self._tree.named(pattern.name) if pattern.name else ():
                is_below = is_recursive and path.is_relative_to(pattern.parent)
                if is_below or path.parent == pattern.parent:
                    yield _absolute(path)


def is_in_a_harness(path: Path, tree: Tree) -> bool:
    """A project's copy of one has benchmarks of its own."""
    return any(folder / name in tree for folder in path.parents[:-1] for name in _HARNESS_HEADERS)


def _calls(text: str) -> list[_Call]:
    calls: list[_Call] = []
    name, depth = "", 0
    for match in _TOKEN.finditer(text):
        _, quoted, bracket, word = match.groups()
        if bracket == "(" and not depth:
            calls.append(_Call(name, []))
        elif depth and (quoted is not None or word or (bracket and (bracket == "(" or depth > 1))):
            calls[-1].words.append(quoted or word or bracket or "")
        elif word:
            name = word.lower()
        if bracket:
            depth = max(0, depth + (1 if bracket == "(" else -1))
    return calls


def _expanded(words: list[str], variables: dict[str, str]) -> list[str]:
    found: list[str] = []
    for word in words:
        if not word:
            found.append(word)
        for _ in range(3):  # as in ${A_${B}}
            word = _VARIABLE.sub(lambda match: variables.get(match[1], ""), word)[:_LONGEST]
        found += filter(None, word.split(";"))
    return found


def _block(kind: str, calls: Iterator[_Call]) -> list[_Call]:
    """Takes the calls up to the end of the block that has just begun."""
    body, depth = [], 1
    for call in calls:
        depth += (call.name == kind) - (call.name == f"end{kind}")
        if not depth:
            break
        body.append(call)
    return body


def _split(calls: list[_Call]) -> list[list[_Call]]:
    """An `if` as its branches, each with the call that begins it."""
    branches, depth = [calls[:1]], 0
    for call in calls[1:]:
        depth += (call.name == "if") - (call.name == "endif")
        if not depth and call.name in ("elseif", "else"):
            branches.append([])
        branches[-1].append(call)
    return branches


def _absolute(path: Path) -> str:
    """In variables, the tree's folder is the root."""
    return os.path.normpath(f"/{path.as_posix()}")


def _relative(word: str, folder: Path) -> Path:
    return Path(os.path.normpath(Path("/", folder, word)).lstrip("/"))


def _output_folder(word: str, place: _Place) -> str:
    return _relative(word, Path(place.variables["CMAKE_CURRENT_BINARY_DIR"])).as_posix()


def _is_empty(folder: Path) -> bool:
    return os.access(folder, os.R_OK) and folder.is_dir() and not any(folder.iterdir())

"""Notes which of the project's functions a process runs, or hands to a compiler."""
# ruff: noqa: PTH100, PTH110, PTH113

import contextlib
import os
import re
import sys
import threading
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from inspect import CO_OPTIMIZED
from pathlib import Path
from types import CodeType, FrameType, FunctionType
from typing import Any

from bench_action.hooks import imports
from bench_action.worker import registries

_IMPORTER = "importlib._bootstrap_external"
_READERS = (_IMPORTER, "zipimport", "runpy", "pkgutil", "tokenize")
"""Modules that open a file only to run its code, or to look up a function's text."""
_TOOL = 4  # of sys.monitoring: no kind of tool has this number
_COMPILER = re.compile(r"numba\..*:compile|torch\.jit\.")
_FORKS = ("os.fork", "os.forkpty")
_COMPREHENSIONS = ("<listcomp>", "<setcomp>", "<dictcomp>", "<genexpr>")
"""One in a decorator's arguments runs on import, and would count as the function's."""


@dataclass(frozen=True)
class Usage:
    """By absolute paths."""

    code: registries.Lines
    """The first lines of the functions in each file whose code ran."""
    imports: dict[str, int]
    """How often each file was opened for its code, and each folder listed for its modules."""
    outputs: dict[str, int]
    """How often each file was opened to be written anew."""
    unseen: list[str]
    """Files whose code may have run unnoticed."""
    searched: list[str]
    """The folders of `sys.path`, and the files of the modules that packages were asked for."""
    found: registries.Found
    """Where the functions are that have not run."""


class Tracer:
    """It slows Python, and cannot be removed: its process is not for timing."""

    def __init__(self, homes: tuple[str, ...]) -> None:
        self._homes = tuple(f"{home}/" for home in homes)
        self._code: dict[str, set[int]] = defaultdict(set)
        self._imports: Counter[str] = Counter()
        self._outputs: Counter[str] = Counter()
        self._unseen = self._loaded()
        self._searched = set(map(_absolute, sys.path))
        self._has_forked = False
        self.is_loading = True
        """A tool that collects its cases looks at the code of them all."""
        self._is_own: dict[str, bool] = {}
        self._modules: list[CodeType] = []
        # Its workers would import the project, and compile nothing that is not noted here.
        os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")
        sys.addaudithook(self._hear)
        sys.meta_path.insert(0, self)
        self._monitoring: Any = getattr(sys, "monitoring", None)
        if monitoring := self._monitoring:
            monitoring.use_tool_id(_TOOL, "bench-action")
            monitoring.register_callback(_TOOL, monitoring.events.PY_START, self._on_start)
            monitoring.set_events(_TOOL, monitoring.events.PY_START)
        else:
            threading.settrace(self._on_call)
            sys.settrace(self._on_call)

    def take(self, is_repeat: bool = False) -> Usage:
        """What is new since the last call. A repeat of another's loading needs no search."""
        code, self._code = self._code, defaultdict(set)
        imports, self._imports = self._imports, Counter()
        outputs, self._outputs = self._outputs, Counter()
        # Only an import registers what no running code names.
        modules, self._modules = self._modules, []
        found = self._search(modules, code) if modules and not is_repeat else registries.Found()
        if self._has_forked or not (self._monitoring or sys.gettrace() == self._on_call):
            self._unseen |= self._loaded() | code.keys()
        ran = {file: sorted(code[file]) for file in list(code)}
        searched, self._searched = self._searched, set()
        own = {place for place in list(searched) if f"{place}/".startswith(self._homes)}
        return Usage(ran, imports, outputs, [*self._unseen], [*(own - ran.keys())], found)

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> None:
        """As one of Python's finders, which finds nothing."""
        last = name.rpartition(".")[2]
        places = sys.path if path is None else (f"{folder}/{last}.py" for folder in path)
        self._searched.update(map(_absolute, places))

    def _search(self, modules: list[CodeType], ran: dict[str, set[int]]) -> registries.Found:
        def is_wanted(code: CodeType) -> bool:
            is_inner = "<locals>" in code.co_qualname  # so the function around it has run
            if is_inner or not self._is_the_projects(code.co_filename):
                return False
            return code.co_firstlineno not in ran.get(os.path.abspath(code.co_filename), ())

        files = ((space, space.get("__file__")) for space in imports.namespaces().values())
        own = [s for s, file in files if isinstance(file, str) and self._is_the_projects(file)]
        trace = sys.gettrace()
        sys.settrace(None)  # it would slow the search severalfold
        try:
            return registries.search(own, modules, is_wanted)
        finally:
            sys.settrace(trace)

    def _loaded(self) -> set[str]:
        files = list(imports.module_files().values())
        maps = Path("/proc/self/maps").read_text(errors="surrogateescape").splitlines()
        files += (line[line.find("/") :] for line in maps)
        return {file for file in files if file.startswith(self._homes)}

    def _on_start(self, code: CodeType, _: int) -> object:
        if code.co_qualname == "JITFunction.run":
            self._on_call(sys._getframe(1))
            return None
        self._note(code)
        return self._monitoring.DISABLE

    def _on_call(self, frame: FrameType, *_: object) -> None:
        self._note(code := frame.f_code)
        if code.co_qualname == "JITFunction.run":  # Triton keeps a kernel's text from its import
            given = frame.f_locals
            arguments = (given.get("self"), given.get("args"), *given.get("kwargs", {}).values())
            for kernel in _kernels(arguments, type(given.get("self"))):
                self._note(getattr(getattr(kernel, "fn", None), "__code__", code))

    def _note(self, code: CodeType) -> None:
        file = code.co_filename
        if self._is_own.get(file, True) and self._is_the_projects(file):
            lines = self._code[os.path.abspath(file)]
            if code.co_name == "<module>":
                self._modules.append(code)
            is_function = code.co_flags & CO_OPTIMIZED  # and not a module's or a class's own code
            if is_function and code.co_name not in _COMPREHENSIONS:
                lines.add(code.co_firstlineno)

    def _is_the_projects(self, file: str) -> bool:
        if file not in self._is_own:
            self._is_own[file] = False  # while the next lines run
            is_in = file[:1] != "<" and os.path.abspath(file).startswith(self._homes)
            self._is_own[file] = is_in and not imports.is_installed(file) and os.path.exists(file)
        return self._is_own[file]

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and arguments[2] & os.O_TRUNC:
            file, mode, _ = arguments  # an opener is heard twice, and may be given just a folder
            if mode and isinstance(file, str) and _can_be_written(file):
                self._outputs[_absolute(file)] += 1
        elif event in ("open", "os.listdir"):
            file, readers = arguments[0], _READERS if event == "open" else (_IMPORTER,)
            if _caller() in readers and isinstance(file, str) and os.path.exists(file):
                self._imports[os.path.abspath(file)] += 1
        elif event in _FORKS:
            self._has_forked |= _caller() != "bench_action.worker.forking"
        elif event == "object.__getattr__" and arguments[1] == "__code__" and _caller() != __name__:
            self._note_read(arguments[0])

    def _note_read(self, function: object) -> None:
        """Numba, torch.compile and their like never call the functions that they compile."""
        if type(function) is FunctionType and self._is_the_projects(function.__code__.co_filename):
            is_early = self.is_loading or _is_being_defined(function)
            if not is_early or _is_compiling():
                self._note(function.__code__)


def _kernels(value: Any, kind: type) -> Iterator[object]:
    """Those among a Triton launch's arguments."""
    if type(value) is kind:
        yield value
    elif issubclass(type(value), tuple):
        yield from (kernel for each in value for kernel in _kernels(each, kind))
    elif type(value).__name__ == "constexpr":
        yield from _kernels(value.value, kind)


def _can_be_written(file: str) -> bool:
    return not os.path.exists(file) or (os.path.isfile(file) and os.access(file, os.W_OK))


def _absolute(place: object) -> str:
    """`sys.path` may hold anything, and the working folder may be gone."""
    with contextlib.suppress(OSError):
        return os.path.abspath(str(place))
    return ""


def _caller() -> str:
    """The module that raised the audit event."""
    frame = sys._getframe(1).f_back
    return frame.f_globals.get("__name__", "") if frame else ""


def _is_being_defined(function: FunctionType) -> bool:
    """Its decorators look at it as its module is imported."""
    return bool(getattr(function.__globals__.get("__spec__"), "_initializing", False))


def _is_compiling() -> bool:
    """Numba does so on import where it is given a signature, and TorchScript always."""
    frame = sys._getframe(1).f_back
    while frame and frame.f_code.co_name != "<module>":
        if _COMPILER.match(f"{frame.f_globals.get('__name__')}:{frame.f_code.co_name}"):
            return True
        frame = frame.f_back
    return False

"""Which lines of the changed files a benchmark runs."""

import contextlib
import functools
import inspect
import itertools
import sys
import threading
from collections.abc import Collection, Container, Iterator, Mapping
from dataclasses import dataclass
from pathlib import PurePath
from types import CodeType, FrameType
from typing import TYPE_CHECKING, Any

from bench_action.worker.messages import Message
from bench_action.worker.protocol import Target

if TYPE_CHECKING:
    from bench_action.worker.session import Session

Line = tuple[str, int]
"""In a file that is named from the project's root."""


@contextlib.contextmanager
def lines_run(wanted: Mapping[str, Container[int]]) -> Iterator[set[Line]]:
    """Which of these lines run, by path. Only the functions that hold some are slowed."""
    found: set[Line] = set()

    @functools.cache
    def is_wanted(code: CodeType, file: str) -> bool:
        is_function = bool(code.co_flags & inspect.CO_OPTIMIZED)
        return is_function and any(n and n in wanted[file] for _, _, n in code.co_lines())

    def trace(frame: FrameType, event: str, _: object) -> Any:
        file = frame.f_code.co_filename
        if file not in wanted or not is_wanted(frame.f_code, file):
            return None
        if frame.f_lineno and frame.f_lineno in wanted[file]:
            found.add((file, frame.f_lineno))
        return trace

    earlier = sys.gettrace()
    if wanted:
        sys.settrace(trace)
        threading.settrace(trace)
    try:
        yield found
    finally:
        sys.settrace(earlier)
        threading.settrace(earlier)


@contextlib.contextmanager
def traced(session: "Session", files: Collection[str], lines: set[Line]) -> Iterator[None]:
    """Adds to `lines` those of these files' functions that run."""
    names = {str(session.host.root / file): file for file in files}
    for home, file in itertools.product(session.homes[1:], files):  # where `setup` installs copies
        parts = PurePath(file).parts
        names |= {str(PurePath(home, *parts[n:])): file for n in range(len(parts))}
    with lines_run(dict.fromkeys(names, range(sys.maxsize))) as found:
        try:
            yield
        finally:
            lines.update((names[path], line) for path, line in found)


@dataclass(frozen=True)
class Reach(Message[list[Line]]):
    """One run of a benchmark that gets no recipes."""

    target: Target
    files: tuple[str, ...]

    def answer(self, session: "Session") -> list[Line]:
        lines: set[Line] = set()
        with traced(session, self.files, lines):
            session.prepare(self.target)
        session.release()
        return sorted(lines)

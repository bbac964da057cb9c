"""Which lines of the changed files a benchmark runs."""

import contextlib
import sys
import threading
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from types import FrameType
from typing import TYPE_CHECKING, Any

from bench_action.worker.messages import Message
from bench_action.worker.protocol import Target

if TYPE_CHECKING:
    from bench_action.worker.session import Session

Line = tuple[str, int]
"""In a file that is named from the project's root."""


@contextlib.contextmanager
def traced(session: "Session", files: Collection[str], lines: set[Line]) -> Iterator[None]:
    """Adds to `lines` those of these files' functions that run."""
    names = {str(session.host.root / file): file for file in files}

    def trace(frame: FrameType, event: str, _: object) -> Any:
        name = names.get(frame.f_code.co_filename)
        if name is None or not frame.f_code.co_flags & 1:  # a module's or a class's own code
            return None
        lines.add((name, frame.f_lineno))
        return trace

    earlier = sys.gettrace()
    if names:
        sys.settrace(trace)
        threading.settrace(trace)
    try:
        yield
    finally:
        sys.settrace(earlier)
        threading.settrace(earlier)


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

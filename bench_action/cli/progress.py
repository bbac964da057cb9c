"""Shows how a run is going, on standard error."""

import sys
from typing import Self, TextIO

from bench_action import redaction
from bench_action.report import safe, terminal
from bench_action.report.grid import Screen
from bench_action.report.lines import Line
from bench_action.results import redacted
from bench_action.run.observer import Observer
from bench_action.verdict.model import Row


class Progress(Observer):
    """A bar on a terminal and a line for each stage elsewhere, then each row as it finishes.

    It draws only when called, between measurements: a thread of its own would disturb them.
    """

    def __init__(self, stream: TextIO | None = None) -> None:
        self._stream = stream or sys.stderr
        self._screen = Screen.of(self._stream)
        self._bar = None
        if self._stream.isatty():
            from bench_action.cli.bar import Bar  # slow to import

            self._bar = Bar.on(self._stream, self._screen.colour)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.end()

    def end(self) -> None:
        """Takes the bar away, until the next stage."""
        if self._bar:
            self._bar.stop()

    def stage(self, text: str, steps: int | None = None) -> None:
        text = safe.line(redaction.message(text), 400)
        if self._bar:
            self._bar.begin(text, steps)
        else:
            self._print(f"{text} ...")

    def advance(self, id: str) -> None:
        if self._bar:
            self._bar.step(safe.line(redaction.whole(id), 40))

    def finished(self, row: Row) -> None:
        line = Line.of(redacted.record(row), has_base=False)
        self._print(self._screen.paint(terminal.one_line(line), line.tone))

    def idle(self) -> None:
        self.end()
        self.say("Watching for the next save. Ctrl-C stops.")

    def say(self, text: str) -> None:
        """A line that stays."""
        self._print(safe.line(redaction.message(text), 400))

    def _print(self, text: str) -> None:
        text = safe.defuse(text)
        if self._bar:
            self._bar.print_above(text)
        else:
            print(text, file=self._stream, flush=True)

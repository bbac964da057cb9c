"""Shows how a run is going, on standard error."""

import sys
import time
from typing import Self, TextIO

import rich.progress
from rich.console import Console
from rich.table import Column
from rich.text import Text

from bench_action.pipeline.request import Observer
from bench_action.report import safe, terminal
from bench_action.report.grid import Screen
from bench_action.report.lines import Line
from bench_action.verdict.model import Row

_REDRAW_S = 0.1


class Progress(Observer):
    """A bar on a terminal and a line for each stage elsewhere, then each row as it finishes.

    It draws only when called, between measurements: a thread of its own would disturb them.
    """

    def __init__(self, stream: TextIO | None = None) -> None:
        self._stream = stream or sys.stderr
        self._screen = Screen.of(self._stream)
        self._drawn = 0.0
        console = Console(file=self._stream, no_color=not self._screen.colour)
        self._has_bar = self._stream.isatty() and console.is_interactive
        self._bar = rich.progress.Progress(
            _text("{task.description}"),
            rich.progress.BarColumn(bar_width=20),
            rich.progress.TaskProgressColumn(),
            rich.progress.TimeElapsedColumn(),
            _text("{task.fields[id]}"),
            console=console,
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
        )

    def __enter__(self) -> Self:
        if self._has_bar:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._has_bar:
            self._bar.stop()

    def stage(self, text: str, steps: int | None = None) -> None:
        text = safe.line(text, 400)
        if not self._has_bar:
            self._print(f"{text} ...")
            return
        for task in self._bar.task_ids:
            self._bar.remove_task(task)
        self._bar.add_task(text, total=steps, id="")

    def advance(self, id: str) -> None:
        for task in self._bar.task_ids:
            self._bar.update(task, advance=1, id=safe.line(id, 40))
            if time.monotonic() - self._drawn > _REDRAW_S:
                self._bar.refresh()
                self._drawn = time.monotonic()

    def finished(self, row: Row) -> None:
        line = Line.of(row, has_base=False)
        self._print(self._screen.paint(terminal.one_line(line), line.tone))

    def say(self, text: str) -> None:
        """A line that stays."""
        self._print(safe.line(text, 400))

    def _print(self, text: str) -> None:
        text = safe.defuse(text)
        if self._has_bar:
            self._bar.console.print(Text.from_ansi(text), soft_wrap=True)
        else:
            print(text, file=self._stream, flush=True)


def _text(template: str) -> rich.progress.TextColumn:
    # Without `markup=False`, a name such as `[red]` would be obeyed.
    return rich.progress.TextColumn(template, markup=False, table_column=Column(no_wrap=True))

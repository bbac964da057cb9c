"""The progress bar of a terminal."""

import time
from typing import Self, TextIO

import rich.progress
from rich.console import Console
from rich.table import Column
from rich.text import Text

_REDRAW_S = 0.1


class Bar(rich.progress.Progress):
    _drawn = 0.0

    @classmethod
    def on(cls, terminal: TextIO, colour: bool) -> Self | None:
        """`None` where the terminal cannot draw a line again."""
        console = Console(file=terminal, no_color=not colour)
        if not console.is_interactive:
            return None
        return cls(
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

    def begin(self, text: str, steps: int | None) -> None:
        for task in self.task_ids:
            self.remove_task(task)
        self.add_task(text, total=steps, id="")
        self.start()

    def step(self, id: str) -> None:
        for task in self.task_ids:
            self.update(task, advance=1, id=id)
            if time.monotonic() - self._drawn > _REDRAW_S:
                self.refresh()
                self._drawn = time.monotonic()

    def print_above(self, text: str) -> None:
        self.console.print(Text.from_ansi(text), soft_wrap=True)


def _text(template: str) -> rich.progress.TextColumn:
    # Without `markup=False`, a name such as `[red]` would be obeyed.
    return rich.progress.TextColumn(template, markup=False, table_column=Column(no_wrap=True))

"""Lays text out for a terminal of any width.

rich's own tables take seconds for thousands of rows, and squeeze columns where these drop them.
"""

import os
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TextIO

from rich.cells import cell_len, chop_cells

_COLOURS = {"bad": "31", "warn": "33", "good": "32", "quiet": "2", "bold": "1"}
_GAP = "  "
_UNBOUNDED = 160
_NARROWEST = 20
_NAME_SHARE = 0.5


@dataclass(frozen=True)
class Screen:
    width: int = _UNBOUNDED
    colour: bool = False

    @classmethod
    def of(cls, stream: TextIO) -> "Screen":
        """Follows `COLUMNS`, `NO_COLOR`, `FORCE_COLOR` and `TERM=dumb`."""
        is_terminal = stream.isatty()
        width = shutil.get_terminal_size((0, 0)).columns
        if is_terminal and not width:
            width = os.get_terminal_size(stream.fileno()).columns or 80
        elif not is_terminal and "COLUMNS" not in os.environ:
            width = 0
        is_forced = os.environ.get("FORCE_COLOR", "") not in ("", "0")
        is_able = is_forced or (is_terminal and os.environ.get("TERM") != "dumb")
        return cls(max(width or _UNBOUNDED, _NARROWEST), is_able and not os.environ.get("NO_COLOR"))

    def paint(self, text: str, *styles: str) -> str:
        """Styles are `bold` and the tones: `bad`, `warn`, `good`, `quiet`, `plain`."""
        codes = ";".join(_COLOURS[style] for style in styles if style in _COLOURS)
        return f"\x1b[{codes}m{text}\x1b[0m" if self.colour and codes and text.strip() else text

    def wrap(self, text: str, *styles: str, indent: int = 0, hang: int = 0) -> Iterator[str]:
        """Lines after the first are indented by `hang` more."""
        room = max(self.width - indent - hang, 2)
        current, margin = "", indent
        for word in text.split(" "):
            for piece in chop_cells(word, room) if cell_len(word) > room else [word]:
                if current and margin + cell_len(current) + 1 + cell_len(piece) > self.width:
                    yield " " * margin + self.paint(current, *styles)
                    current, margin = "", indent + hang
                current = f"{current} {piece}" if current else piece
        if current:
            yield " " * margin + self.paint(current, *styles)


@dataclass(frozen=True)
class Column:
    title: str
    cells: Sequence[str]
    """Printable, as from `safe.line`."""
    is_figure: bool = True
    """Aligned right."""
    spare: int = 0
    """Where room is short, the column with the highest goes first. 0 always stays."""
    tones: Sequence[str] = ()

    @cached_property
    def width(self) -> int:
        return max(map(cell_len, (self.title, *self.cells)))


def layout(columns: Sequence[Column], screen: Screen, indent: int = 0) -> list[list[str]]:
    """The lines of the header, then those of each row. Empty columns are left out.

    No name is ever cut: a first cell that is too long takes a line of its own.
    """
    first, *rest = columns
    room = screen.width - indent
    rest = [column for column in rest if any(column.cells)]

    def need() -> int:
        return sum(len(_GAP) + column.width for column in rest)

    wanted = min(first.width, int(room * _NAME_SHARE))
    while wanted + need() > room and any(column.spare for column in rest):
        rest.remove(max(rest, key=lambda column: column.spare))
    lead = min(first.width, room - need())
    is_tabular = lead >= 0  # otherwise not even the figures fit side by side

    def lines(index: int | None) -> list[str]:
        def cell(column: Column) -> tuple[str, str]:
            if index is None:
                return column.title, "quiet"
            return column.cells[index], column.tones[index] if column.tones else "plain"

        name, tone = cell(first)
        above = []
        if cell_len(name) > lead or not is_tabular:
            margin = indent + len(name) - len(name.lstrip())
            above, name = list(screen.wrap(name, tone, indent=margin, hang=2)), ""
        if not is_tabular:
            named = (f"{c.title} {cell(c)[0]}".strip() for c in rest if cell(c)[0])
            below = () if index is None else screen.wrap("; ".join(named), indent=indent + 4)
            return [*above, *below]
        parts = [" " * indent + screen.paint(name, tone) + " " * (lead - cell_len(name))]
        for column in rest:
            text, tone = cell(column)
            pad = " " * (column.width - cell_len(text))
            text = screen.paint(text, tone)
            parts.append(pad + text if column.is_figure else text + pad)
        return [*above, *filter(None, [_GAP.join(parts).rstrip()])]

    return [lines(index) for index in (None, *range(len(first.cells)))]

"""Markdown tables, links and emphasis. Only `cell` and `figure` take text that is not yet safe."""

from urllib.parse import quote

from bench_action.report import safe


def table(columns: dict[str, list[str]]) -> tuple[str, list[str]]:
    """A table's header and rows, without the columns that are empty."""
    filled = {name: cells for name, cells in columns.items() if any(cells)}
    rows = [row(*cells) for cells in zip(*filled.values(), strict=True)]
    return header(*filled, figures=1), rows


def header(*names: str, figures: int | None = None) -> str:
    """The columns from `figures` on are aligned right."""
    left = len(names) if figures is None else figures
    return f"{row(*names)}\n|{':--|' * left}{'--:|' * (len(names) - left)}"


def row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def cell(text: str) -> str:
    return safe.prose(text, in_table=True)


def figure(text: str) -> str:
    """A figure never wraps."""
    return text and cell(text).replace(" ", "\u00a0")


def stacked(text: str, below: str) -> str:
    return f"{text}<br><sub>{below}</sub>" if below else text


def marked(mark: str, text: str) -> str:
    return f"{mark}\u00a0{text}" if mark else text


def bold(text: str, is_bold: bool = True) -> str:
    return f"**{text}**" if text and is_bold else text


def link(text: str, url: str | None) -> str:
    return f"[{text}]({quote(url, safe='/:#?=&%', errors='replace')})" if url else text

"""Delivers a command's result."""

import io
import sys
from pathlib import Path
from typing import NoReturn

import typer

from bench_action import files
from bench_action.cli.options import Format
from bench_action.errors import UserError
from bench_action.report import grid, render, safe
from bench_action.verdict.model import Report


def screen(output: Path | None) -> grid.Screen:
    """A file gets no colour, and does not depend on the window's width."""
    return grid.Screen() if output else grid.Screen.of(sys.stdout)


def emit(text: str, output: Path | None) -> None:
    if output is not None:
        files.write_text(output, text)
        return
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A pipe gets what a file would. A terminal that lacks a character shows a question mark.
        encoding = sys.stdout.encoding if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="replace")
    sys.stdout.write(text)
    sys.stdout.flush()


def deliver(report: Report, format: Format, output: Path | None, verbosity: int) -> None:
    emit(render(report, format.value, verbosity, screen(output)), output)
    if output is not None:
        from bench_action.report import markdown

        print(markdown.title(report, most=400), file=sys.stderr)


def conclude(
    report: Report,
    format: Format,
    output: Path | None,
    verbosity: int,
    complaint: str | None = None,
) -> NoReturn:
    """A `complaint` about the input follows the report, so that what was measured is not lost."""
    deliver(report, format, output, verbosity)
    if complaint:
        raise UserError(safe.line(complaint))
    raise typer.Exit(0 if report.verdict == "pass" else 1)

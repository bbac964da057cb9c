"""Delivers a command's result."""

import sys
from pathlib import Path
from typing import NoReturn

import typer

from bench_action import files
from bench_action.cli.options import Format
from bench_action.report import render
from bench_action.verdict.model import Report


def emit(text: str, output: Path | None) -> None:
    if output is None:
        sys.stdout.write(text)
    else:
        files.write_text(output, text)


def conclude(report: Report, format: Format, output: Path | None, verbosity: int) -> NoReturn:
    emit(render(report, format.value, verbosity), output)
    raise typer.Exit(0 if report.verdict == "pass" else 1)

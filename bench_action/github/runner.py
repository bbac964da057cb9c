"""Talks to the runner: the log, a step's outputs, the job summary."""

import os
import re
import secrets
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from bench_action.report import safe


@dataclass(frozen=True)
class Annotation:
    path: str
    line: int
    level: Literal["failure", "warning"]
    title: str
    message: str
    details: str | None = None


def say(text: str) -> None:
    print(safe.block(text), flush=True)


def warn(text: str) -> None:
    _command("warning", text)


def error(text: str) -> None:
    _command("error", text)


def annotate(annotation: Annotation) -> None:
    """Needs no token, so it works for forks."""
    name = "error" if annotation.level == "failure" else "warning"
    place = {"file": annotation.path, "line": str(annotation.line)}
    _command(name, annotation.message, title=annotation.title, **place)


def set_outputs(outputs: dict[str, str]) -> None:
    end = secrets.token_hex(16)
    _append("GITHUB_OUTPUT", "".join(f"{k}<<{end}\n{v}\n{end}\n" for k, v in outputs.items()))


def add_summary(markdown: str) -> None:
    _append("GITHUB_STEP_SUMMARY", markdown + "\n")


def _append(variable: str, text: str) -> None:
    if path := os.environ.get(variable):
        with Path(path).open("a", encoding="utf-8", errors="replace") as file:
            file.write(text)


def _command(name: str, message: str, **properties: str) -> None:
    def escaped(text: str, more: str = "") -> str:
        return re.sub(f"[%\n{more}]", lambda match: f"%{ord(match[0]):02X}", safe.block(text))

    listed = ",".join(f"{key}={escaped(value, ':,')}" for key, value in properties.items())
    print(f"::{name}{listed and ' ' + listed}::{escaped(message)}", file=sys.stderr)

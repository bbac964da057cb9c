"""Runs a command's text outside the rounds, to watch it or to ask it something."""

import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from typing import IO

from bench_action import limits, shell
from bench_action.sources.commands.discovery import Entry


def start(
    entry: Entry,
    text: str,
    under: Sequence[str] = (),
    variables: Mapping[str, str] = {},
    stdout: IO[bytes] | int = subprocess.DEVNULL,
) -> shell.Group:
    """`under` is a command to start it by, such as a profiler."""
    isolation = entry.variant.isolation
    return shell.Group(
        [*under, *shell.words(isolation.moved(text))],
        cwd=isolation.project.folder,
        env=isolation.command_variables() | dict(variables),
        stdout=stdout,
        stderr=subprocess.DEVNULL,
    )


def output_of(
    entry: Entry,
    text: str,
    timeout: float,
    under: Sequence[str] = (),
    variables: Mapping[str, str] = {},
) -> str | None:
    """`None` unless it ends well, and in time."""
    with tempfile.TemporaryFile() as stdout:
        process = start(entry, text, under, variables, stdout)
        try:
            if process.wait(timeout):
                return None
        except subprocess.TimeoutExpired:
            return None
        finally:
            process.close()
        stdout.seek(0)
        return stdout.read(limits.FILE_BYTES).decode(errors="replace")

"""Talking to the runner: errors, warnings, folded logs and step outputs."""

from __future__ import annotations

import os
import secrets
import subprocess
from collections.abc import Sequence
from pathlib import Path


class LaunchError(Exception):
    """A stage cannot start. The message names the cause and the remedy."""


def annotate(level: str, message: str) -> None:
    text = message.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")
    print(f"::{level} title=bench-action::{text.replace('##[', '## [')}", flush=True)


def set_output(name: str, value: str) -> None:
    with Path(os.environ["GITHUB_OUTPUT"]).open("a", encoding="utf-8") as file:
        file.write(f"{name}={value}\n")


def run_folded(title: str, command: Sequence[str | Path]) -> bool:
    """Run an installer with its log folded away. What it prints is not obeyed as commands."""
    resume = secrets.token_hex(16)
    print(f"::group::{title}\n::stop-commands::{resume}", flush=True)
    try:
        return not subprocess.call(command, stdin=subprocess.DEVNULL, stderr=subprocess.STDOUT)
    finally:
        print(f"\n::{resume}::\n::endgroup::", flush=True)


def output_of(command: Sequence[str | Path], timeout: float = 60) -> str:
    """What a quick command prints. If it fails, LaunchError holds its complaint."""
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=timeout,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise LaunchError(str(error)) from None
    if done.returncode:
        raise LaunchError(done.stderr.strip()[-600:] or f"{command[0]} failed")
    return done.stdout.strip()


def attempt(command: Sequence[str | Path], timeout: float = 60) -> str | None:
    try:
        return output_of(command, timeout)
    except LaunchError:
        return None

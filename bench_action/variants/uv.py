"""Runs uv, which reads lock files and installs for any Python, with or without pip."""

import contextlib
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from bench_action.shell import BUILD_TIMEOUT_S
from bench_action.variants.environment import child_environment
from bench_action.variants.interpreter import Interpreter
from bench_action.variants.project import Project


class Failure(Exception):
    """With uv's own words."""


def program() -> str:
    from uv import find_uv_bin

    with contextlib.suppress(FileNotFoundError):
        return str(find_uv_bin())
    return "uv"


def run(arguments: Sequence[str], python: Interpreter, project: Project, folder: Path) -> str:
    """In `folder`, whose settings for uv apply. Returns what it prints."""
    options = ["--quiet", "--color=never", "--no-python-downloads", f"--python={python.executable}"]
    try:
        done = subprocess.run(
            [program(), *arguments, *options],
            cwd=folder,
            env=child_environment(project.config.env),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=BUILD_TIMEOUT_S,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Failure(str(error)) from None
    if done.returncode:
        raise Failure(" ".join(done.stderr.split())[:400])
    return done.stdout


def install_once(
    target: Path,
    lines: Sequence[str],
    python: Interpreter,
    project: Project,
    folder: Path | None = None,
    file: Path | None = None,
) -> None:
    """Just these lines of a requirements file, or all of `file`. `target` is whole or absent."""
    if target.exists():
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as name:
        draft, listing = Path(name, "packages"), Path(name, "requirements.txt")
        listing.write_text("".join(f"{line}\n" for line in lines))
        draft.mkdir()
        arguments = ["pip", "install", "--no-deps", f"--target={draft}", "-r", str(file or listing)]
        run(arguments, python, project, folder or Path(name))
        with contextlib.suppress(OSError):  # another run was quicker
            draft.rename(target)

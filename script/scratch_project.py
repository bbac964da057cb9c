"""A throwaway repository, gated through the real command line."""

import json
import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any


def write(project: Path, files: Mapping[str, str]) -> None:
    for name, text in files.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(text)


def add_builtin_suite(project: Path) -> None:
    kernels = Path(__file__).resolve().parent.parent / "kernels"
    shutil.copytree(kernels, project / "kernels", ignore=shutil.ignore_patterns("__pycache__"))


def commit(project: Path) -> None:
    """Make what is there the branch `main`."""
    author = ["-c", "user.name=bench-action", "-c", "user.email=bench-action@example.com"]
    for arguments in (["init", "-q", "-b", "main"], ["add", "-A"], ["commit", "-qm", "Base"]):
        subprocess.run(["git", *author, *arguments], cwd=project, check=True)


def gate(project: Path, *flags: str) -> tuple[int, dict[str, Any]]:
    """The exit status and the report of comparing the working tree with `main`."""
    command = [sys.executable, "-m", "bench_action", "run", "--against", "main", "--format", "json"]
    done = subprocess.run([*command, *flags], cwd=project, capture_output=True, text=True)
    if done.returncode not in (0, 1) or not done.stdout:
        sys.exit(done.stderr)
    return done.returncode, json.loads(done.stdout)

"""Runs a user's shell command with a time limit, and leaves nothing running."""

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import IO

BUILD_TIMEOUT_S = 3600

_LOG_TAIL = 4_000


def build(command: str, folder: Path, variables: dict[str, str]) -> tuple[str, str] | None:
    """Run a set-up or build command. If it fails: what happened, and the end of its output."""
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(
            words(command),
            cwd=folder,
            env=variables,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        try:
            status = process.wait(BUILD_TIMEOUT_S)
            ending = status and describe_exit(status)
        except subprocess.TimeoutExpired:
            ending = f"took over {BUILD_TIMEOUT_S} s"
        finally:
            kill_group(process)
        return (f"`{command}` {ending}", tail(log)) if ending else None


def words(command: str) -> list[str]:
    """As GitHub Actions runs a step: a failure on any line, or inside a pipeline, is a failure."""
    bash = shutil.which("bash")
    return [bash, "-eo", "pipefail", "-c", command] if bash else ["/bin/sh", "-ec", command]


def kill_group(process: "subprocess.Popen[bytes]") -> None:
    """End a process that leads its own session, with all that it started."""
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    with contextlib.suppress(ChildProcessError):
        while True:  # as a container's first process, this one inherits the others
            os.waitpid(-process.pid, 0)


def describe_exit(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    with contextlib.suppress(ValueError):
        return f"was killed by {signal.Signals(-status).name}"
    return f"was killed by signal {-status}"


def tail(log: IO[bytes], start: int = 0) -> str:
    size = os.fstat(log.fileno()).st_size
    data = os.pread(log.fileno(), _LOG_TAIL, max(start, size - _LOG_TAIL))
    return data.decode(errors="replace").strip()

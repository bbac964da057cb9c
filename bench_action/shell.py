"""Runs a user's shell command with a time limit, and leaves nothing running."""

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

from bench_action import logs, redaction, scratch

BUILD_TIMEOUT_S = 3600

_FROM_OUTSIDE = (signal.SIGKILL, signal.SIGTERM, signal.SIGHUP)
_LOG_BYTES = 4 << 20
_LOG_LINES = 60
_LINE_LENGTH = 500
# Its input ends when this process does, even by SIGKILL.
_GUARD = 'read -r group || exit; read -r _; kill -s KILL -- "-$group"'


class Group(subprocess.Popen[bytes]):
    """A process with no input. It and all that it starts end at `close`, or with this process."""

    def __init__(self, command: list[str], **options: Any) -> None:
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", _GUARD],
            bufsize=0,
            env={},
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        try:
            super().__init__(command, stdin=subprocess.DEVNULL, start_new_session=True, **options)
        except BaseException:
            self._guard.communicate()
            raise
        assert self._guard.stdin
        self._guard.stdin.write(b"%d\n" % self.pid)

    def close(self) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)
        with self._guard:
            self._guard.kill()
        self.wait()
        with contextlib.suppress(ChildProcessError):
            while True:  # as a container's first process, this one inherits the others
                os.waitpid(-self.pid, 0)


def build(
    command: str,
    folder: Path,
    variables: dict[str, str],
    may_retry: bool = True,
    under: Sequence[str] = (),
) -> tuple[str, str] | None:
    """Run a set-up or build command. If it fails: what happened, and the end of its output."""
    with tempfile.TemporaryFile() as log:
        process = Group(
            [*under, *words(command)], cwd=folder, env=variables, stdout=log, stderr=log
        )
        try:
            status = process.wait(BUILD_TIMEOUT_S)
            ending = status and describe_exit(status)
        except subprocess.TimeoutExpired:
            status, ending = 0, f"took over {BUILD_TIMEOUT_S} s"
        finally:
            process.close()
        if ending:
            scratch.require_room()
        if may_retry and was_killed(status):
            return build(command, folder, variables, may_retry=False)
        return (f"`{command}` {ending}", tail(log)) if ending else None


def words(command: str) -> list[str]:
    """As GitHub Actions runs a step: a failure on any line, or inside a pipeline, is a failure."""
    bash = shutil.which("bash")
    return [bash, "-eo", "pipefail", "-c", command] if bash else ["/bin/sh", "-ec", command]


def was_killed(status: int) -> bool:
    """From outside. A shell reports a child's signal as 128 more than its number."""
    return -status in _FROM_OUTSIDE or status - 128 in _FROM_OUTSIDE


def describe_exit(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    with contextlib.suppress(ValueError):
        return f"was killed by {signal.Signals(-status).name}"
    return f"was killed by signal {-status}"


def tail(log: IO[bytes], start: int = 0) -> str:
    """Its errors and its ends, from the last few MiB."""
    size = os.fstat(log.fileno()).st_size
    data = os.pread(log.fileno(), _LOG_BYTES, max(start, size - _LOG_BYTES))
    # A secret must be blanked before a cut can split it.
    text = redaction.message(data.decode(errors="replace")).strip()
    lines = [line[:_LINE_LENGTH] for line in text.splitlines()]
    return "\n".join(logs.shorten(lines, _LOG_LINES))

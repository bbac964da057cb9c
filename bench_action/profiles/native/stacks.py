"""What every profiler of compiled code gives."""

import contextlib
import os
import subprocess
from typing import NamedTuple

_TIMEOUT_S = 60


class Frame(NamedTuple):
    symbol: str
    file: str = ""
    line: int = 0
    """Where it is executing, if the build kept that."""
    binary: str = ""


Stack = tuple[Frame, ...]
"""Outermost first."""
Samples = list[tuple[Stack, float]]
"""Each with its nanoseconds, or its instructions."""


def output_of(*words: str, given: str = "") -> str | None:
    """Of a tool of the machine's. `None` if it is missing, or fails."""
    variables = os.environ | {"DEBUGINFOD_URLS": "", "LC_ALL": "C"}  # it must download nothing
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        done = subprocess.run(
            words,
            input=given.encode(),
            env=variables,
            capture_output=True,
            timeout=_TIMEOUT_S,
            check=True,
        )
        return done.stdout.decode(errors="replace")
    return None

"""What a Python interpreter says about itself and its environment."""

import json
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from bench_action.hooks import describe

_TIMEOUT_S = 60


@dataclass(frozen=True)
class Interpreter:
    executable: str
    base_executable: str
    """The one that a virtual environment links to."""
    version: str
    extension_suffix: str
    """Two interpreters with the same one can load the same compiled modules."""
    prefix: str
    sites: list[str]
    """The folders that its packages are installed in."""
    script_folders: list[str]
    search_path: list[str]
    site_layout: str
    """Where a virtual environment keeps its packages, relative to its prefix."""

    def sees(self, other: "Interpreter") -> bool:
        """Whether it imports what is installed for the other."""
        is_alike = self.extension_suffix == other.extension_suffix
        return is_alike and other.sites[0] in (*self.sites, *self.search_path)


@cache
def at(executable: Path) -> Interpreter | None:
    """`None` unless it runs, and is a Python 3."""
    if executable.parent == Path(sys.executable).parent and _is_ours(executable):
        return Interpreter(**describe.this_python())
    command = [str(executable), "-EB", describe.__file__]
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_TIMEOUT_S
        )
        return Interpreter(**json.loads(done.stdout.splitlines()[-1]))
    except (OSError, subprocess.TimeoutExpired, LookupError, ValueError, TypeError):
        return None


def ours() -> Interpreter:
    found = at(Path(sys.executable))
    assert found
    return found


def _is_ours(executable: Path) -> bool:
    return executable.exists() and executable.samefile(sys.executable)

"""What a Python interpreter says about itself and its environment."""

import importlib.metadata
import json
import subprocess
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from importlib.machinery import PathFinder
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
    hidden: list[str] = field(default_factory=list)
    """Modules in `sites` that a side is not to find."""

    @property
    def minor(self) -> tuple[int, ...]:
        return tuple(map(int, self.version.split(".")[:2]))

    def has(self, package: str) -> bool:
        """An editable install may have only its metadata on the path."""
        path = self.search_path
        found = PathFinder.find_spec(package, path)
        return bool(found and found.origin) or any(
            importlib.metadata.distributions(name=package, path=path)
        )

    def distributions(self) -> Iterable[importlib.metadata.Distribution]:
        return importlib.metadata.distributions(path=self.search_path)

    def sees(self, other: "Interpreter") -> bool:
        """Whether it imports what is installed for the other."""
        is_alike = self.extension_suffix == other.extension_suffix
        return is_alike and other.sites[0] in (*self.sites, *self.search_path)


@cache
def at(executable: Path) -> Interpreter | None:
    """`None` unless it runs, and is a Python 3."""
    if executable.parent == Path(sys.executable).parent and _is_ours(executable):
        return ours()
    command = [str(executable), "-B", describe.__file__]
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_TIMEOUT_S
        )
        return Interpreter(**json.loads(done.stdout.splitlines()[-1]))
    except (OSError, subprocess.TimeoutExpired, LookupError, ValueError, TypeError):
        return None


@cache
def ours() -> Interpreter:
    return Interpreter(**describe.this_python())


def _is_ours(executable: Path) -> bool:
    return executable.exists() and executable.samefile(sys.executable)

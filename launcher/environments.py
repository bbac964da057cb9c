"""Virtual environments for running without a container, each installed once and then reused."""

from __future__ import annotations

import fcntl
import json
import os
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from launcher import log
from launcher.log import LaunchError
from launcher.use import digest

_DESCRIBE = (
    "import json, site, sys; assert sys.version_info >= (3, 11); print(json.dumps("
    "[sys.executable, sys.version, [site.getusersitepackages(), *site.getsitepackages()]]))"
)


@dataclass(frozen=True)
class Python:
    executable: str
    version: str
    sites: list[str]
    """Where the workflow's own `pip install` puts packages."""


def find_python() -> Python | None:
    """The workflow's own Python if it is new enough, else any on the runner that is."""
    cached = Path(os.environ.get("RUNNER_TOOL_CACHE", "/opt/hostedtoolcache"), "Python")
    for candidate in (
        sys.executable,
        *(f"python3.{minor}" for minor in (13, 12, 11, 14)),
        *sorted(map(str, cached.glob("3.1[1-3].*/*/bin/python3")), reverse=True),
    ):
        description = log.attempt([candidate, "-I", "-c", _DESCRIBE])
        if description:
            return Python(*json.loads(description))
    return None


def create(python: Python, folder: Path, sites: Sequence[str | Path]) -> None:
    """An empty environment that also sees `sites`, after its own packages and in that order."""
    log.output_of([python.executable, "-I", "-m", "venv", "--clear", "--without-pip", folder])
    lines = "".join(f"import site; site.addsitedir({str(site)!a})\n" for site in sites)
    (site_of(folder) / "bench-action.pth").write_text(lines)


def site_of(folder: Path) -> Path:
    return next(folder.glob("lib/python3*/site-packages"))


def provide(python: Python, what: str, requirements: str, sites: Sequence[str | Path] = ()) -> Path:
    """An environment with `requirements` installed. Jobs that want the same one take turns."""
    home = os.environ.get("XDG_CACHE_HOME") or Path("~/.cache").expanduser()
    key = digest(python.executable, python.version, requirements, *map(str, sites))
    folder = Path(home, "bench-action", "environments", key)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        finished = folder / "installed.txt"
        if not (finished.exists() and (folder / "bin/python").exists()):
            try:
                create(python, folder, sites)
                (folder / "wanted.txt").write_text(requirements, encoding="utf-8")
                _install(python, folder, what, is_locked="--hash=" in requirements)
                (folder / "wanted.txt").replace(finished)
            except BaseException:
                shutil.rmtree(folder, ignore_errors=True)
                raise
    return folder


def _install(python: Python, folder: Path, what: str, is_locked: bool) -> None:
    inner = folder / "bin/python"
    pip: list[str | Path] = [inner, "-I", "-m", "pip"]
    if not (log.attempt([*pip, "--version"]) or log.attempt([inner, "-I", "-m", "ensurepip"], 300)):
        # Debian ships ensurepip separately, but any pip can fill a bare environment.
        pip = [python.executable, "-I", "-m", "pip", "--python", inner]
    # A requirement with a hash makes pip insist on one for all. Modules compile when first used.
    arguments = ["install", "--no-compile", "--progress-bar=off", "--disable-pip-version-check"]
    title = f"Install {what}, once for this runner"
    # Constraints, which NVIDIA's images set, are for the user's packages and would refuse a lock.
    unconstrained = ["env", f"PIP_CONSTRAINT={os.devnull}"] if is_locked else []
    if not log.run_folded(title, [*unconstrained, *pip, *arguments, "-r", folder / "wanted.txt"]):
        raise LaunchError(
            f"Installing {what} failed; pip's log is above. {python.executable} needs pip "
            "(Debian: python3-venv), and pip must reach its package index."
        )

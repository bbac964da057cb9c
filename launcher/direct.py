"""Runs a stage on the runner itself. The stage replaces this process, and so gets its signals."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from launcher import environments, gpus, log
from launcher.environments import Python
from launcher.log import LaunchError
from launcher.use import OWN_PYTHON, SOURCE, Use


def talk(use: Use, stage: str) -> NoReturn:
    """`fetch` or `publish`: they get the token, and only the locked packages."""
    python = _python()
    _become(stage, _assemble(use, python, stage, [_locked(python)]), use.variables(stage))


def measure(use: Use, requirements: str) -> NoReturn:
    python = _python()
    variables = use.variables("measure")
    sites: list[str | Path] = [_locked(python), *python.sites]
    if requirements and use.names_python:
        own = environments.provide(python, "`requirements`", requirements, python.sites)
        variables[OWN_PYTHON] = str(own / "bin/python")
    elif requirements:
        extra = environments.provide(python, "`requirements`", requirements, sites)
        sites.insert(0, environments.site_of(extra))
        variables["PATH"] = f"{extra / 'bin'}{os.pathsep}{variables['PATH']}"
    folder = _assemble(use, python, "measure", sites)
    if use.measures and _uses_opencl(use):
        kinds = log.attempt([folder / "bin/python", "-I", "-c", gpus.PROBE]) or ""
        if use.device_kind != "cpu":
            gpus.warn_if_unseen(gpus.detect(), kinds, in_container=False)
        wanted = {"cpu"} if use.device_kind == "cpu" else {"cpu", "gpu", "accelerator"}
        if use.device_kind != "gpu" and wanted.isdisjoint(kinds.split()):
            _add_cpu_runtime(python, folder)
    _become("measure", folder, variables)


def _python() -> Python:
    python = environments.find_python()
    if python is None:
        raise LaunchError(
            "Without a container, bench-action needs Python 3.11 or newer. Add an "
            "actions/setup-python step before it, or install Docker."
        )
    return python


def _locked(python: Python) -> Path:
    lock = (SOURCE / "requirements/action.txt").read_text()
    return environments.site_of(environments.provide(python, "bench-action's packages", lock))


def _assemble(use: Use, python: Python, stage: str, sites: Sequence[str | Path]) -> Path:
    """This version of the package over the cached ones, so a new release installs nothing."""
    folder = Path(use.folder, "environments", stage)
    environments.create(python, folder, sites)
    (environments.site_of(folder) / "bench_action").symlink_to(SOURCE / "bench_action")
    return folder


def _uses_opencl(use: Use) -> bool:
    """The CPU runtime is a large download, which a suite of commands or callables is spared."""
    search = ["git", "-C", str(use.workspace), "grep", "-qE", "--no-index", "--exclude-standard"]
    return (
        "builtin" in use.input("suite")
        or log.attempt([*search, r"\.opencl\(", "--", "*.py"]) is not None
        or log.attempt([*search, "[\"']builtin[\"']", "--", "*.toml"]) is not None
    )


def _add_cpu_runtime(python: Python, folder: Path) -> None:
    lock = (SOURCE / "requirements/cpu.txt").read_text()
    library = environments.provide(python, "an OpenCL CPU runtime", lock) / "lib/libintelocl.so"
    if library.exists():  # only on x86-64 Linux; elsewhere `measure` names what to install
        vendors = folder / "etc/OpenCL/vendors"
        vendors.mkdir(parents=True)
        (vendors / "intel.icd").write_text(f"{library}\n")


def _become(stage: str, folder: Path, variables: dict[str, str]) -> NoReturn:
    python = str(folder / "bin/python")
    # -I: a checkout with a module named like one of ours must not be imported in its place.
    os.execve(python, [python, "-I", "-m", "bench_action", "ci", stage], variables)

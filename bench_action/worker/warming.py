"""Lets the template for a side's CUDA rounds load what its first round did.

The frameworks and the project take seconds to import, and a context a third of one. No fork may
follow the opening of a GPU, so where an import does that, the template makes do with less.
"""

import functools
import json
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from bench_action.devices import variables
from bench_action.devices.cuda import driver
from bench_action.hooks import imports
from bench_action.worker import forking
from bench_action.worker.protocol import Target

_ASKS_NVML = "PYTORCH_NVML_BASED_CUDA_CHECK"  # or torch.cuda.is_available() starts the driver
_OURS = ("bench_action.devices.cuda.gpus", "bench_action.devices.upload")


def notes(scratch: Path, side: str, root: Path) -> Path:
    return scratch / f"{side}-{root.parent.name[:8]}-imports.json"


class Notes:
    def __init__(self, file: Path, homes: tuple[str, ...]) -> None:
        self._file = file
        self._homes = homes
        self._targets: dict[str, str] = {}
        self._variables: dict[str, str | None] | None = None
        self._written: object = None

    def before_benchmarks(self) -> None:
        """A library may read, as it is imported, what the project has set by then."""
        if self._variables is None:
            self._variables = variables.edited()

    def write(self, target: Target | None) -> None:
        if target:
            self._targets[str(target.file)] = str(target.suite)
        if self._written == (state := (len(sys.modules), len(self._targets))):
            return
        self._written = state
        files = (
            (n, getattr(m, "__dict__", {}).get("__file__")) for n, m in list(sys.modules.items())
        )
        installed = [
            name
            for name, file in files
            if isinstance(file, str) and imports.is_installed(file)
            if not file.startswith(self._homes[1]) and not name.endswith("__main__")
        ]
        # Each script has a process of its own.
        earlier = json.loads(self._file.read_text())["modules"] if self._file.exists() else []
        installed = list(dict.fromkeys([*earlier, *installed]))
        found = {"files": self._targets, "modules": installed, "variables": self._variables or {}}
        draft = self._file.with_suffix(".draft")
        draft.write_text(json.dumps(found))
        draft.replace(self._file)

    def warmings(self, load: Callable[[Path, Path], object]) -> list[Callable[[], bool]]:
        """For `forking.become_template`, the most thorough first."""
        if not self._file.exists():
            return []
        found = json.loads(self._file.read_text())

        def warm(files: dict[str, str], modules: Sequence[str]) -> bool:
            os.environ.setdefault(_ASKS_NVML, "1")
            os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")  # all is compiled by now
            if not files:
                os.environ.update({k: v for k, v in found["variables"].items() if v is not None})
            try:
                for file, suite in files.items():
                    load(Path(file), Path(suite))
            except (Exception, SystemExit):
                return False
            forking.preload([*modules, *_OURS])
            return not driver.is_started()

        fewest = [name for name in forking.FRAMEWORKS if name in found["modules"]]
        plans = [(found["files"], found["modules"])] * bool(found["files"])
        plans += [({}, found["modules"]), ({}, fewest)]
        return [functools.partial(warm, *plan) for plan in plans]

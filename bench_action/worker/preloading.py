"""What a template imports before it forks.

For CUDA that is what the first round used: the frameworks and the project take seconds to import.
No fork may follow the opening of a GPU, so where an import does that, the template imports less.
"""

import contextlib
import functools
import importlib
import itertools
import json
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from bench_action.devices import tensors, variables
from bench_action.devices.backend import without_collection
from bench_action.devices.cuda import driver
from bench_action.hooks import imports
from bench_action.paths import written_whole
from bench_action.worker import forking
from bench_action.worker.protocol import Target

_FOR_OPENCL = (
    *("bench_action.worker.case_runner", "bench_action.devices.opencl.microbenchmarks"),
    *("bench_action.devices.opencl.drivers", "encodings.utf_8_sig"),
    *("pyopencl.invoker", "pyopencl.characterize"),
)
_FOR_CUDA = ("bench_action.devices.cuda.gpus", "bench_action.devices.upload")
_SCRIPTS = "bench_action.worker.existing.script"
_LOGS = "*-imports.json"


def log_file(scratch: Path, side: str, root: Path) -> Path:
    return scratch / f"{side}-{root.parent.name[:8]}-imports.json"


def carry_over(old: Path, new: Path) -> None:
    """Gives the next run's scratch folder the logs, less the project's files, which may change."""
    for file in old.glob(_LOGS):
        (new / file.name).write_text(json.dumps(json.loads(file.read_text()) | {"files": {}}))


def noted_variables(scratch: Path) -> dict[str, object]:
    return {file.name: json.loads(file.read_text())["variables"] for file in scratch.glob(_LOGS)}


def loaded_files() -> list[str]:
    """But for our own."""
    files = imports.module_files()
    return [file for name, file in files.items() if not name.startswith("bench_action")]


class ImportLog:
    """The first round's workers write it, and templates read it."""

    def __init__(self, file: Path, site: str) -> None:
        """`site` is where the project's set-up installs."""
        self._file, self._site = file, site
        self._suites: dict[str, str] = {}
        self._variables: dict[str, str | None] | None = None
        self._set_early: dict[str, str | None] = {}
        """By libraries that would otherwise have been imported later."""
        self._written: object = None

    def before_benchmarks(self) -> None:
        """A library may read, as it is imported, what the project has set by then."""
        if self._variables is None:
            self._variables = dict(variables.edited().items() - self._set_early.items())

    def write(self, target: Target | None) -> None:
        if target:
            self._suites[str(target.file)] = str(target.suite)
        if self._written == (state := (len(sys.modules), len(self._suites))):
            return
        self._written = state
        # Each script has a process of its own.
        modules = json.loads(self._file.read_text())["modules"] if self._file.exists() else []
        modules = list(dict.fromkeys([*modules, *filter(self._is_library, list(sys.modules))]))
        found = {"files": self._suites, "modules": modules, "variables": self._variables or {}}
        with written_whole(self._file) as file:
            file.write(json.dumps(found).encode())

    def preloads(
        self, named: Sequence[str] | None, load: Callable[[Path, Path], object]
    ) -> list[Callable[[], bool]]:
        """For `forking.become_template`, the fullest first. `named` stand in for OpenCL's."""
        least = functools.partial(_import, _FOR_OPENCL if named is None else named)
        if not (self._file.exists() and (named is None or _SCRIPTS in named)):
            return [least]
        found = json.loads(self._file.read_text())

        def preload(files: dict[str, str], modules: Sequence[str]) -> bool:
            # Or torch.cuda.is_available() would start the driver.
            os.environ.setdefault("PYTORCH_NVML_BASED_CUDA_CHECK", "1")
            os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")  # all is compiled by now
            if not files:
                os.environ.update({k: v for k, v in found["variables"].items() if v is not None})
            try:
                for file, suite in files.items():
                    load(Path(file), Path(suite))
            except (Exception, SystemExit):
                return False
            return forking.can_fork() and self._import_until_barred([*_FOR_CUDA, *modules])

        frameworks = [name for name in tensors.FRAMEWORKS if name in found["modules"]]
        plans: list[tuple[dict[str, str], list[str]]]
        # A second try stops short of the module that barred the first.
        plans = [({}, found["modules"]), ({}, [*frameworks, *found["modules"]]), ({}, frameworks)]
        if found["files"]:
            plans.insert(0, (found["files"], found["modules"]))
        return [*(functools.partial(preload, *plan) for plan in plans), least]

    def import_early(self, for_opencl: bool) -> None:
        """Ends the process if the project sets variables: a library may have to see them."""
        if not self._file.exists():
            _import(_FOR_OPENCL if for_opencl else ())
        else:
            found = json.loads(self._file.read_text())
            _import([*found["modules"], *_FOR_CUDA])
            self._set_early = dict(variables.edited().items() - found["variables"].items())
            if found["variables"].items() - variables.edited().items():
                os._exit(0)

    def _import_until_barred(self, modules: Sequence[str]) -> bool:
        """A module that opens the GPU or starts a thread is noted, for later templates."""
        note = self._file.with_suffix(".barred")
        barred = note.read_text().split() if note.exists() else []
        for module in itertools.takewhile(lambda name: name not in barred, modules):
            if module not in sys.modules and not (_import([module]) and forking.can_fork()):
                note.write_text(" ".join([*barred, module]))
                return False
        return _import([])

    def _is_library(self, name: str) -> bool:
        file = getattr(sys.modules.get(name), "__dict__", {}).get("__file__")
        if not isinstance(file, str) or name.endswith("__main__"):
            return False
        return imports.is_installed(file) and not file.startswith(self._site)


def _import(modules: Sequence[str]) -> bool:
    for module in modules:
        # Whatever needs it meets its fault, and reports that.
        with contextlib.suppress(Exception), without_collection():
            importlib.import_module(module)
    if cache := sys.modules.get("triton.runtime.cache"):
        getattr(cache, "triton_key", bool)()  # hashes its whole installation
    return not driver.is_started()

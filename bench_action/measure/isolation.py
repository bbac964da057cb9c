"""Keeps each side to its own checkout, where the two share a machine's paths and caches."""

import os
import random
import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from bench_action.measure.environment import child_environment
from bench_action.measure.project import Project
from bench_action.worker import imports

SITE_VARIABLE = "BENCH_SITE"

_SEARCH_PATHS = ("PATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH")
_HOOK = """\
import os, sys

if sys.version_info >= (3, 8):
    import _bench_action_imports

    _bench_action_imports.use_checkout(**{arguments!a})

# Let the module that this one hides run too.
sys.path.remove(os.path.dirname(__file__))
this = sys.modules.pop(__name__)
try:
    import sitecustomize
except ImportError:
    sys.modules[__name__] = this
"""


@dataclass(frozen=True)
class Isolation:
    project: Project
    folder: Path
    """This side's own, for the length of the run."""
    others: tuple[Path, ...] = ()
    """The other side's checkout, and the working tree where that is a third."""
    is_working_tree: bool = True
    is_built: bool = False
    """Some side has a set-up or build command, so the sides may differ in what is compiled."""

    @property
    def site(self) -> Path:
        """Where a set-up command may install Python packages for this side alone."""
        return self.folder / "site"

    def imports(self) -> dict[str, Any]:
        """The arguments of `worker.imports.use_checkout`."""
        return {
            "root": str(self.project.root),
            "others": [str(other) for other in self.others],
            "site": str(self.site),
            "python_path": self.project.config.python_path,
            "is_built": self.is_built,
        }

    def variables(self) -> dict[str, str]:
        """The environment of a worker or a build."""
        variables = child_environment(self.project.config.env)
        for name in (name for name in _SEARCH_PATHS if name in variables):
            entries = variables[name].split(os.pathsep)
            variables[name] = os.pathsep.join(self._moved(entry) for entry in entries)
        variables["PATH"] = f"{self.site / 'bin'}{os.pathsep}{variables.get('PATH', os.defpath)}"
        variables[SITE_VARIABLE] = str(self.site)
        if not self.is_working_tree:
            # These name a build by its project alone, so one side would overwrite the other's.
            variables["TORCH_EXTENSIONS_DIR"] = str(self.folder / "torch")
            if Path(variables.get("CARGO_TARGET_DIR", "")).is_absolute():
                variables["CARGO_TARGET_DIR"] = str(self.folder / "cargo")
        # The environment's size shifts the stack, and the sides' paths differ in length.
        variables["BENCH_PADDING"] = "x" * random.randrange(4096)
        return variables

    def command_variables(self) -> dict[str, str]:
        """The environment of a command: any Python that it starts imports as a worker does."""
        variables = self.variables()
        entries = (str(self._hook), variables.get("PYTHONPATH"))
        return variables | {"PYTHONPATH": os.pathsep.join(filter(None, entries))}

    @cached_property
    def _hook(self) -> Path:
        folder = self.folder / "hook"
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(imports.__file__, folder / "_bench_action_imports.py")
        (folder / "sitecustomize.py").write_text(_HOOK.format(arguments=self.imports()))
        return folder

    def _moved(self, entry: str) -> str:
        place, root = Path(entry), self.project.root
        for other in self.others:
            if place.is_relative_to(other) and (own := root / place.relative_to(other)).is_dir():
                return str(own)
        return entry

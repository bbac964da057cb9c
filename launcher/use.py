"""One use of the action: its inputs, its folders, and the variables that each stage may see."""

from __future__ import annotations

import hashlib
import json
import os
import re
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent
"""The action's own checkout."""

# These hold tokens, or name the files through which a step sets outputs and environment.
_PRIVILEGED = ("GITHUB_", "GH_", "ACTIONS_", "INPUT_", "RUNNER_")
_PYTHON_KEY = re.compile(rb"""^(\xef\xbb\xbf)?[ \t]*["']?python["']?[ \t]*=[ \t]*["']""", re.M)
OWN_PYTHON = "BENCH_ACTION_PYTHON"
"""The variable that names the interpreter to take the place of that key."""


@dataclass
class Use:
    folder: str
    """The launcher's own. A container sees only `shared` and `scratch` inside it."""
    inputs: dict[str, str]
    """Without the token."""
    workflow_variables: list[str]
    """The names of the variables that the workflow sets."""
    image: str = ""
    """Empty when the stages run directly."""
    is_rootless: bool = False
    has_services: bool = False

    @classmethod
    def begin(cls, inputs: dict[str, str], workflow_variables: Iterable[str]) -> Use:
        folder = tempfile.mkdtemp(prefix="bench-action-", dir=os.environ.get("RUNNER_TEMP"))
        given = {name: value.strip() for name, value in inputs.items() if name != "github-token"}
        use = cls(folder, given, list(workflow_variables))
        use.shared.mkdir()
        use.scratch.mkdir()
        return use

    @classmethod
    def resume(cls, folder: str) -> Use:
        return cls(**json.loads(Path(folder, "use.json").read_text()))

    def save(self) -> None:
        Path(self.folder, "use.json").write_text(json.dumps(asdict(self)))

    @property
    def shared(self) -> Path:
        """Where the stages hand files to each other and to the upload steps."""
        return Path(self.folder, "stages")

    @property
    def scratch(self) -> Path:
        """The temporary folder of `measure`, which `clean` removes however that stage ended."""
        return Path(self.folder, "tmp")

    @property
    def workspace(self) -> Path:
        return Path(os.environ["GITHUB_WORKSPACE"])

    @property
    def project(self) -> Path:
        return self.workspace / self.input("working-directory")

    @property
    def measures(self) -> bool:
        """False for a job that only reads results, or for which `fetch` found nothing to run."""
        return not (
            self.input("report").lower() == "true"
            or self.input("output-file-path")
            or os.environ.get("GITHUB_EVENT_NAME") == "workflow_run"
            or (self.shared / "fetched/ignored").exists()
            or (self.shared / "fetched/reused.json").exists()
        )

    @property
    def names_python(self) -> bool:
        """Whether the config has `python`. This Python may have no TOML parser."""
        above = (
            f for f in (self.project, *self.project.parents) if f.is_relative_to(self.workspace)
        )
        named = [self.project / self.input("config")] if self.input("config") else []
        config = next(filter(Path.is_file, named or [f / "bench.toml" for f in above]), None)
        return bool(config and _PYTHON_KEY.search(config.read_bytes()))

    @property
    def device_kind(self) -> str:
        """`cpu`, `gpu`, or whatever else the input names."""
        return self.input("device").lower().partition(":")[0]

    def input(self, name: str) -> str:
        return self.inputs.get(name, "")

    def variables(self, stage: str) -> dict[str, str]:
        """The environment of `bench-action ci STAGE`."""
        own = {f"INPUT_{name.upper().replace('-', '_')}": v for name, v in self.inputs.items()}
        own.update(BENCH_ACTION_DIR=str(self.shared), GITHUB_WORKSPACE=str(self.workspace))
        if stage != "measure":
            return {**os.environ, **own}
        kept = {name: v for name, v in os.environ.items() if not name.startswith(_PRIVILEGED)}
        return {**kept, **own, "TMPDIR": str(self.scratch)}


def walk(folder: Path) -> Iterator[Path]:
    """All that is under `folder`, opening up the folders that benchmarks left closed."""
    folder.chmod(0o700)
    for path in list(folder.iterdir()):
        if not path.is_symlink() and path.is_dir():
            yield from walk(path)
        yield path


def digest(*parts: str | bytes) -> str:
    """A name for something that is built once from `parts`."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]

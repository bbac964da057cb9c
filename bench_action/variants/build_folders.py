"""Variables that keep the sides' builds apart, and the caches that they may share warm."""

import contextlib
import getpass
import re
import tempfile
import tomllib
from collections.abc import Mapping
from pathlib import Path

from bench_action.variants.project import Project

_CARGO_FOLDERS = {
    "target-dir": ("CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR"),
    "build-dir": ("CARGO_BUILD_BUILD_DIR",),
}


def own(project: Project, folder: Path, variables: Mapping[str, str]) -> dict[str, str]:
    """These name a build by its project alone, so one side would use the other's."""
    found = {"TORCH_EXTENSIONS_DIR": str(folder / "torch")}
    for key, names in _CARGO_FOLDERS.items():
        place = _cargo_folder(project.folder, key, names, variables)
        if place and not place.is_relative_to(project.root):
            found[names[0]] = str(folder / f"cargo-{key}")
    return found


def shared_caches() -> dict[str, str]:
    """Inductor's is keyed by content, and by default would follow a side's new TMPDIR."""
    with contextlib.suppress(KeyError, OSError):  # a user with no name
        user = re.sub(r"[^\w.@-]", "_", getpass.getuser())
        return {"TORCHINDUCTOR_CACHE_DIR": f"{tempfile.gettempdir()}/torchinductor_{user}"}
    return {}


def _cargo_folder(
    folder: Path, key: str, names: tuple[str, ...], variables: Mapping[str, str]
) -> Path | None:
    """Where cargo, run in `folder`, has been told to build."""
    if value := next(filter(None, map(variables.get, names)), None):
        return folder / value
    home = variables.get("CARGO_HOME") or f"{variables.get('HOME')}/.cargo"
    for place in (*(above / ".cargo" for above in (folder, *folder.parents)), Path(home)):
        for file in (place / "config", place / "config.toml"):
            with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
                return place.parent / str(tomllib.loads(file.read_text())["build"][key])
    return None

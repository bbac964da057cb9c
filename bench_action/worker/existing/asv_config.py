"""asv.conf.json, and the environment variables that asv gives to benchmarks."""

import json
import os
import re
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from bench_action.errors import UserError

NAMES = ("asv.conf.json", "asv.conf.jsonc")

_SECTIONS = ("req", "env", "env_nobuild")
# Comments and trailing commas. Strings are matched so that they are passed over.
_BEYOND_JSON = re.compile(
    r'("(?:\\.|[^"\\\n])*+")|//[^\n]*|/\*.*?\*/|,(?=(?:\s|//[^\n]*+|/\*.*?\*/)*+[]}])', re.S
)


@dataclass(frozen=True)
class AsvConfig:
    folder: Path
    benchmark_dir: Path
    project: str
    packages: list[str]
    variables: dict[str, str]
    """Of its `matrix`, each with its first value."""


def parse(file: Path, text: str) -> AsvConfig:
    text = _BEYOND_JSON.sub(lambda part: part[1] or "\n" * part[0].count("\n"), text)
    try:
        settings = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise UserError(f"{file}: is not valid JSON: {error}. Correct that line.") from None
    folder = settings.get("benchmark_dir", "benchmarks") if isinstance(settings, dict) else None
    if not isinstance(folder, str) or "\0" in folder:
        raise UserError(
            f'{file}: names no folder. Write it like {{"benchmark_dir": "benchmarks"}}.'
        )
    matrix = _table(settings, "matrix")
    choices = _table(matrix, "env") | _table(matrix, "env_nobuild")
    firsts = {k: next(iter(v), "") if isinstance(v, list) else v for k, v in choices.items()}
    return AsvConfig(
        file.parent,
        Path(os.path.normpath(file.parent / folder)),
        str(settings.get("project", "project")),
        [name for name in _table(matrix, "req") or matrix if name not in _SECTIONS],
        {name: str(value) for name, value in firsts.items() if value is not None},
    )


@cache
def variables(suite: Path, root: Path) -> dict[str, str]:
    """The parent adds ASV_COMMIT: a worker that read `.git` could have read the change."""
    config = _config_of(suite, root) or AsvConfig(suite.parent, suite, "project", [], {})
    found = {
        "ASV": "true",
        "ASV_PROJECT": config.project,
        "ASV_CONF_DIR": str(config.folder),
        "ASV_BUILD_DIR": str(root),
        "ASV_ENV_DIR": sys.prefix,
        "ASV_ENV_TYPE": "existing",
        "ASV_ENV_NAME": "existing-py{}.{}".format(*sys.version_info),
    }
    return config.variables | found


def _config_of(suite: Path, root: Path) -> AsvConfig | None:
    """In a folder above the suite, or in one beside it."""
    above = [folder for folder in (suite, *suite.parents) if folder.is_relative_to(root)]
    files = [folder / name for folder in above or [suite.parent] for name in NAMES]
    files += sorted(file for name in NAMES for file in suite.parent.glob(f"*/{name}"))
    configs = (parse(f, f.read_text("utf-8-sig", "replace")) for f in files if f.is_file())
    return next((config for config in configs if suite.is_relative_to(config.benchmark_dir)), None)


def _table(settings: dict[str, Any], name: str) -> dict[str, Any]:
    return found if isinstance(found := settings.get(name), dict) else {}

"""Says when a change edits the list of packages that both sides take from one environment."""

import re
import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from bench_action.units import some_of
from bench_action.variants.isolation import SITE_VARIABLE
from bench_action.variants.project import Project

_OF_PYTHON = re.compile(
    r"(.*/)?([^/]*(requirements|constraints)[^/]*\.(txt|in)|requirements/[^/]*\.(txt|in)"
    r"|(poetry|uv|pdm|pixi|Pipfile)\.lock|Pipfile|pixi\.toml|pylock[^/]*\.toml"
    r"|(environment|conda-lock)[^/]*\.ya?ml|pyproject\.toml|setup\.(py|cfg))"
)
_OF_NODE = re.compile(r"(.*/)?(package(-lock)?\.json|yarn\.lock|pnpm-lock\.yaml|bun\.lockb?)")
_OF_DOCUMENTS = re.compile(r"docs?/|(.*/)?[^/]*\bdocs?\b[^/]*$")
_REQUIREMENT = re.compile(r"requires?\b|[\w\]] *[<>=~!]=? *\d+\.|^\s+[\"']?[\w.-]+[\"']?,?$")
_OWN_ENVIRONMENT = re.compile(r"\b(uv (run|sync)|pixi (run|install)|tox|nox|venv +[^/~$\s])")


def warnings(
    base: Project, head: Project, edited: Sequence[str], shared: Sequence[str]
) -> Iterator[str]:
    python = [
        name
        for name in edited
        if _OF_PYTHON.fullmatch(name)
        and not _OF_DOCUMENTS.match(name)
        and _listed(base.root / name) != _listed(head.root / name)
        and not all(_installs(side, name) for side in (base, head))
    ]
    if python:
        file = next((name for name in python if name.endswith(".txt")), None)
        install = f'pip install --target "${SITE_VARIABLE}" {f"-r {file}" if file else "."}'
        yield _warning(python, f"have each side install its own: setup = '{install}' in bench.toml")
    node = [name for name in edited if _OF_NODE.fullmatch(name)]
    if node and any("node_modules" in Path(name).parts for name in shared):
        yield _warning(node, "take node_modules out of `shared`, and install it in `setup`")


def _warning(names: list[str], remedy: str) -> str:
    return (
        f"The change edits {some_of(names)}, but both sides ran with the same installed "
        f"packages, so that was not measured. To measure it, {remedy}."
    )


def _installs(project: Project, name: str) -> bool:
    """Whether a side gets packages of its own by that file."""
    config = project.config
    texts = [config.setup or "", *(f"{c.build or ''}\n{c.run}" for c in config.command)]
    if not project.suites and any(map(_OWN_ENVIRONMENT.search, texts)):
        return True
    own = [text for text in texts if SITE_VARIABLE in text]
    is_implied = not name.endswith((".txt", ".in", ".lock"))
    return any(Path(name).name in text or (is_implied and "--no-deps" not in text) for text in own)


def _listed(file: Path) -> object:
    """What a file says of dependencies, apart from its comments and other settings."""
    text = file.read_text(errors="replace") if file.is_file() else ""
    if file.name == "pyproject.toml":
        try:
            return list(_dependency_tables(tomllib.loads(text)))
        except (tomllib.TOMLDecodeError, RecursionError):
            return text
    lines = [line.partition("#")[0].rstrip() for line in text.splitlines()]
    return [x for x in lines if x and (file.stem != "setup" or _REQUIREMENT.search(x))]


def _dependency_tables(table: dict[str, Any]) -> Iterator[object]:
    for key, value in sorted(table.items()):
        if value and ("dependenc" in key or key == "sources"):
            yield key, value
        elif isinstance(value, dict):
            yield from _dependency_tables(value)

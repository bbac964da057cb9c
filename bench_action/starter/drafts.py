"""The files that `init` writes. None of them replaces one that is there."""

import json
import os
from collections.abc import Iterator
from itertools import count
from pathlib import Path

import jinja2

from bench_action import config, git
from bench_action.starter.survey import Detected

EXAMPLE_SUITE = "kernels"

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    # The workflow has its own use for {{ }}.
    variable_start_string="<<",
    variable_end_string=">>",
    trim_blocks=True,
    keep_trailing_newline=True,
    undefined=jinja2.StrictUndefined,
)
# A JSON string is also a TOML string and a YAML one.
_TEMPLATES.filters["quoted"] = lambda value: json.dumps(value, ensure_ascii=False)


def draft(root: Path, found: Detected, with_example: bool, on_gpu: bool) -> dict[str, str]:
    """The text of each missing file, by its path from `root`."""
    drafts = {}
    example = None
    if with_example:
        suite, stems = root / EXAMPLE_SUITE, _numbered("saxpy")
        example = next(stem for stem in stems if _are_free(suite, f"{stem}.cl", f"bench_{stem}.py"))
        drafts[f"{EXAMPLE_SUITE}/{example}.cl"] = _render("saxpy.cl")
        drafts[f"{EXAMPLE_SUITE}/bench_{example}.py"] = _render("bench_saxpy.py", stem=example)
    if _are_free(root, config.FILE_NAME):
        drafts[config.FILE_NAME] = _render(
            "bench.toml",
            suites=_suites(found, with_example),
            example=example,
            commands=[tool.command for tool in found.tools],
        )
    if not found.workflow:
        names = (f".github/workflows/{stem}.yml" for stem in _numbered("bench"))
        drafts[next(name for name in names if _are_free(root, name))] = _render(
            "workflow.yml",
            branch=default_branch(root),
            on_gpu=on_gpu,
            tools=found.tools,
            has_submodules=(root / ".gitmodules").is_file(),
        )
    return drafts


def left_out(kept: config.Config, found: Detected, with_example: bool) -> list[str]:
    """What a new bench.toml would have named, and the one that is kept does not."""
    named = {Path(suite).parts[:1] for suite in kept.suite or [EXAMPLE_SUITE]}
    notes = [
        f"{config.FILE_NAME} does not run {suite}. Add it to `suite` there."
        for suite in _suites(found, with_example)
        if (suite,) not in named and () not in named
    ]
    return notes + [
        f"{config.FILE_NAME} does not run {tool.name}. Add a [[command]] for: {tool.command.run}"
        for tool in found.tools
        if not kept.command
    ]


def default_branch(root: Path) -> str:
    remote = git.attempt(root, "symbolic-ref", "--short", "refs/remotes/origin/HEAD")
    if remote:
        return remote.removeprefix("origin/")
    branches = (git.attempt(root, "branch", "--format=%(refname:short)") or "").splitlines()
    usual = next((name for name in ("main", "master", "trunk") if name in branches), None)
    return usual or git.attempt(root, "branch", "--show-current") or "main"


def _suites(found: Detected, with_example: bool) -> list[str]:
    return list(dict.fromkeys([*found.suites, EXAMPLE_SUITE] if with_example else found.suites))


def _render(name: str, **values: object) -> str:
    return _TEMPLATES.get_template(f"{name}.jinja").render(values)


def _numbered(stem: str) -> Iterator[str]:
    yield stem
    yield from (f"{stem}{number}" for number in count(2))


def _are_free(folder: Path, *names: str) -> bool:
    return not any(os.path.lexists(folder / name) for name in names)

"""Tells a change that touches only what the config says to ignore. In doubt, it is measured."""

from pathlib import Path

from bench_action import git
from bench_action.config import FILE_NAME
from bench_action.patterns import ignore_patterns
from bench_action.policy import Policy
from bench_action.schedule.request import Request
from bench_action.variants.project import Address
from bench_action.variants.working_tree import WorkingTree
from bench_action.verdict.gate import decide
from bench_action.verdict.model import Report

_MOST_LISTED = 1_000
_NAMES = ("--name-only", "-z", "--no-renames", "--ignore-submodules=none")


def in_working_tree(request: Request) -> Report | None:
    """The verdict, where all that differs from the ref is ignored, committed or not."""
    ref = request.against
    if not ref or request.for_baseline or request.measure_all or request.replay:
        return None
    address = Address.of(request.cwd, request.suites, request.config)
    project, root = address.open(), address.root
    if not (project.config.ignore and address.in_repository):
        return None
    base = git.resolve(root, ref)
    listing = git.git(root, "-c", "diff.autoRefreshIndex=true", "diff", *_NAMES, base, "--")
    # git does not look at a file that is marked assume-unchanged or skip-worktree.
    marked = (line[2:] for line in _paths(git.git(root, "ls-files", "-vz")) if line[0] != "H")
    changed = [
        *_paths(listing),
        *WorkingTree(root, root / ".git").untracked,
        *(name for name in marked if (root / name).exists()),
    ]
    file = root / project.config_name
    paths = _ignored(git.Git(root), base, changed, file, project.config.ignore)
    return report(paths, git.state(root)[0], base, ref) if paths else None


def between(repository: git.Git, base: str, file: Path, patterns: list[str]) -> list[str]:
    """The paths in which HEAD differs from `base`, if all are ignored. `file` is HEAD's config."""
    changed = _paths(repository.text("diff-tree", "-r", *_NAMES, base, "HEAD"))
    return _ignored(repository, base, changed, file, patterns)


def report(paths: list[str], commit: str | None, base: str | None, name: str | None) -> Report:
    undecided = Report(
        verdict="pass",
        reason="",
        mode="paired",
        ignored=paths[:_MOST_LISTED],
        commit=commit,
        base_commit=base,
        base_name=name,
    )
    return decide(undecided, Policy())


def _ignored(
    repository: git.Git, base: str, changed: list[str], file: Path, patterns: list[str]
) -> list[str]:
    """The head's patterns are the base's too, as long as the config is tracked and unchanged."""
    root, folder = repository.folder, ""
    for path in {file, file.resolve()}:
        if path.is_relative_to(root):
            name = path.relative_to(root).as_posix()
            question = ("--literal-pathspecs", "ls-tree", base, "--", name)
            if name in changed or not repository.text(*question):
                return []
            folder = name.rpartition("/")[0] if path == file else folder
    is_ignored = ignore_patterns(patterns, folder)
    if all(is_ignored(name) and Path(name).name != FILE_NAME for name in changed):
        return sorted(set(changed))
    return []


def _paths(listing: str) -> list[str]:
    return [path for path in listing.split("\0") if path]

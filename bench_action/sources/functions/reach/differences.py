"""The files that two sides differ in, once they are set up.

Sides that start alike do the same work until one of them comes to such a file.
"""

import stat
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path, PurePath

from bench_action.patterns import ignore_patterns
from bench_action.variants.diff import Diff
from bench_action.variants.environment import child_environment
from bench_action.variants.isolation import BOOKKEEPING, TEMPORARY
from bench_action.variants.project import Project
from bench_action.variants.variant import Variant

_OWN = "$BENCH_SITE/.."


class NotProvable(Exception):
    """The sides may differ in a way that no opening of a file shows."""


@dataclass(frozen=True)
class Differences:
    """Paths are the head's."""

    files: list[Path]
    lone: set[Path]
    """The modules and documents that only one side has. No opening shows what they change."""
    repositories: list[Path]
    """Each `.git`, through which any of the files can be read."""

    @classmethod
    def between(cls, base: Variant, head: Variant) -> "Differences":
        """All that a side has is compared, builds beside its checkout included."""
        old, new = base.project.config, head.project.config
        if old.python_path != new.python_path:
            raise NotProvable
        if child_environment(old.env) != child_environment(new.env):
            raise NotProvable
        root, own, is_idle = head.project.root, head.isolation.folder, idle_files(base.project)
        configs = {base.project.config_name, head.project.config_name}

        def may_be_absent(name: str) -> bool:
            top, _, inner = name.partition("/")
            return top == root.name and (inner in configs or is_idle(inner))

        checkouts = Diff.between(base.project.root.parent, root.parent)
        installs = Diff.between(base.isolation.folder, own, BOOKKEEPING)
        files, lone = list[Path](), set[Path]()
        for top, diff, is_optional in (
            (root.parent, checkouts, may_be_absent),
            (own, installs, lambda name: name.startswith(f"{TEMPORARY}/")),
        ):
            files += (top / name for name in _contents_only(diff))
            names = [name for name in diff.one_sided if not is_optional(name)]
            if not all(_is_found_by_listing(PurePath(name), diff) for name in names):
                raise NotProvable  # a program can see that a file exists without opening anything
            lone |= {top / name for name in names}
        return cls(files, lone, [root.parent / name for name in checkouts.repositories])


def idle_files(project: Project) -> Callable[[str], bool]:
    """Tells those that may come and go: what the config ignores, and stored baselines."""
    is_ignored = ignore_patterns(project.config.ignore, project.config_name.rpartition("/")[0])
    return lambda name: is_ignored(name) or Path(name).match("baselines/*.json")


def name_of(file: Path, variant: Variant) -> str | None:
    """The same for every variant. `None` outside its checkout and what its set-up installs."""
    root, own = variant.project.root, variant.isolation.folder
    if file.is_relative_to(own):
        return f"{_OWN}/{file.relative_to(own)}"
    return str(file.relative_to(root)) if file.is_relative_to(root) else None


def path_of(name: str, variant: Variant) -> Path:
    if name.startswith(f"{_OWN}/"):
        return variant.isolation.folder / name.removeprefix(f"{_OWN}/")
    return variant.project.root / name


def _is_found_by_listing(file: PurePath, diff: Diff) -> bool:
    """Tools ask for a folder, an `__init__.py` and a `conftest.py` by name."""
    has_folder = str(file.parent) in diff.base and str(file.parent) in diff.head
    is_plain = file.suffix in (".py", ".md", ".rst") and file.stem not in ("__init__", "conftest")
    return has_folder and is_plain


def _contents_only(diff: Diff) -> list[str]:
    """A program can see where a link leads without opening anything."""
    if any((diff.base[name] ^ diff.head[name]) & stat.S_IXUSR for name in diff.other_permissions):
        raise NotProvable
    # Behind a socket or a pipe there may be a program that has read the change already.
    kinds = {stat.S_IFMT(mode) for mode in diff.head.values()}
    names = [name for name in diff.files if name in diff.head]
    modes = (side.get(name, stat.S_IFREG) for name in names for side in (diff.base, diff.head))
    if kinds - {stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK} or not all(map(stat.S_ISREG, modes)):
        raise NotProvable
    return names

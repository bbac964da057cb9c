"""One version of the project that can be measured."""

from dataclasses import dataclass
from pathlib import Path

from bench_action.variants.isolation import Isolation
from bench_action.variants.project import Project


@dataclass(frozen=True)
class Loan:
    """What a checkout gets beyond its own files. Names are from the repository's root."""

    files: tuple[str, ...] = ()
    """Benchmark files, copied from the checkout `donor`."""
    donor: Path | None = None
    removed: tuple[str, ...] = ()
    """Its own files that those take the place of."""
    stubs: tuple[str, ...] = ()
    """Modules that it lacks. They fail to import, so that no installed copy stands in."""
    shared: tuple[str, ...] = ()
    """Linked from the working tree."""
    copied: tuple[str, ...] = ()
    """Copied from the working tree, where git does not track them."""


@dataclass(frozen=True, eq=False)
class Variant:
    """Its folder is filled and set up when `Workspace.set_up` is first asked for it."""

    name: str
    """Unique in a run, such as `head`, `base` or `base+1`."""
    project: Project
    isolation: Isolation
    commit: str | None = None
    """`None` for the working tree, or a copy of it."""
    diff: tuple[str, ...] = ()
    """The files in which the two sides of its comparison differ."""
    loan: Loan = Loan()

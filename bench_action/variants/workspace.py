"""The temporary folder in which variants are checked out and built. It can serve several runs."""

import contextlib
import itertools
import shutil
import time
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from bench_action import git
from bench_action.paths import files_under
from bench_action.progress import Progress
from bench_action.results.model import RunStatus
from bench_action.scratch import remove, scratch_folder
from bench_action.variants import project_python
from bench_action.variants.building import Builder
from bench_action.variants.diff import Diff
from bench_action.variants.interpreter import Interpreter
from bench_action.variants.project import Address, Project
from bench_action.variants.variant import Loan, Variant
from bench_action.variants.working_tree import WorkingTree, writing

_STUB = 'raise ModuleNotFoundError("this commit has no module {0}", name="{0}")\n'


@dataclass(frozen=True)
class Checkout:
    """A commit's files, or a copy of the working tree's, with nothing lent."""

    commit: str | None
    root: Path
    missing: tuple[str, ...] = ()
    """Submodules whose pinned commits are not here."""


class Workspace:
    def __init__(
        self, address: Address, scratch: Path, progress: Progress, is_renewed: bool
    ) -> None:
        """One that `is_renewed` runs nothing in a commit's first checkout, which diffs need."""
        self._is_renewed = is_renewed
        self.address = address
        self.scratch = scratch
        self.began = scratch.stat().st_ctime_ns
        """By the file system's clock."""
        self.tree = WorkingTree(address.root, scratch)
        self._progress = progress
        self._builder = Builder()
        self._checkouts: dict[str | None, Checkout] = {}
        self._roots: dict[tuple[str | None, str | None, Loan], Path] = {}
        self._folders: set[str] = set()
        self._filled = {address.root}
        self._built: dict[tuple[Path, str], RunStatus | None] = {}
        self.set_up_s: dict[Path, float] = defaultdict(float)
        """What each checkout's set-up has taken."""

    @classmethod
    @contextlib.contextmanager
    def opened(
        cls, address: Address, progress: Progress, is_renewed: bool = False
    ) -> Iterator["Workspace"]:
        with scratch_folder() as scratch:
            workspace = cls(address, scratch, progress, is_renewed)
            with contextlib.closing(workspace._builder):
                yield workspace

    @cached_property
    def own(self) -> Project:
        """The working tree's project."""
        return self.address.open()

    @cached_property
    def python(self) -> Interpreter:
        """The working tree's config names it for every side."""
        return project_python.of(self.own, self.scratch)

    def checkout(self, commit: str | None, name: str, shared: Collection[str] = ()) -> Checkout:
        """A new folder gets `name`, if that has four letters. What is `shared` is not copied."""
        if commit not in self._checkouts:
            root = self._new_root(name)
            self._checkouts[commit] = Checkout(commit, root, self._write(commit, root, shared))
        return self._checkouts[commit]

    def diff(self, base: Checkout, head: Checkout) -> tuple[str, ...]:
        """Ask before the working tree's copy is built. Two commits can be compared at any time."""
        if base.commit and head.commit:
            flags = ("-r", "-z", "--name-only", "--no-renames", "--ignore-submodules=none")
            listing = git.git(self.address.root, "diff-tree", *flags, base.commit, head.commit)
            return tuple(filter(None, listing.split("\0")))
        return tuple(self._even_out(base.root, head.root))

    def root_for(self, checkout: Checkout, setup: str | None, loan: Loan) -> Path:
        """The same for variants that are built alike, so that each is built once."""
        key = checkout.commit, setup, loan
        if key not in self._roots:
            is_free = checkout.root not in self._roots.values()
            is_free = is_free and not (self._is_renewed and checkout.commit)
            is_plain = replace(loan, shared=(), copied=()) == Loan()
            self._roots[key] = checkout.root if is_free and is_plain else self._new_root("")
        return self._roots[key]

    def set_up(self, variant: Variant) -> RunStatus | None:
        """Makes it ready to run. Returns the fault of its set-up command."""
        started = time.monotonic()
        if variant.project.root not in self._filled:
            self._fill(variant)
        command = variant.project.config.setup
        fault = None
        if command:
            fault = self.build(variant, command, "the set-up command", "Setting up")
        if variant.name == "head" and not fault:
            project_python.require_tools(variant.isolation)
        self.set_up_s[variant.project.root] += time.monotonic() - started
        return fault

    def build(self, variant: Variant, command: str, what: str, doing: str) -> RunStatus | None:
        """Runs a command once for each checkout. Returns its fault."""
        if (key := (variant.project.folder, command)) not in self._built:
            self._progress.stage(f"{doing} the {variant.name}")
            # What a set-up installs is known to Python by its path, so it is made anew.
            commit = None if command == variant.project.config.setup else variant.commit
            failure = self._builder.run(variant.isolation, command, commit)
            self._built[key] = failure and RunStatus(
                status="error", message=f"{what} {failure[0]}", log=failure[1] or None
            )
        return self._built[key]

    def renew(self) -> None:
        """Forgets all that came from the working tree. Commits keep their checkouts and builds."""
        self.tree = WorkingTree(self.address.root, self.scratch)
        vars(self).pop("own", None)
        stale = {
            self._roots.pop((commit, setup, loan))
            for commit, setup, loan in list(self._roots)
            if commit is None or loan.donor or loan.copied
        }
        self._checkouts.pop(None, None)
        head = self.scratch / "head" / self.address.root.name
        for root in (*stale, head):
            self._built = {k: v for k, v in self._built.items() if not k[0].is_relative_to(root)}
            self._filled.discard(root)
            self._folders.discard(root.parent.name)
            # The head's folder itself stays, since spare workers have it as their own.
            for place in (*root.glob("*"), *root.parent.glob("*"), Path(f"{root.parent}-own")):
                if place != head:
                    remove(place)

    def _new_root(self, name: str) -> Path:
        """Under the repository's own name, in paths of one length."""
        if len(name) != len("head") or name in self._folders:
            numbered = (f"v{number:03}" for number in itertools.count(len(self._checkouts)))
            name = next(free for free in numbered if free not in self._folders)
        self._folders.add(name)
        return self.scratch / name / self.address.root.name

    def _write(self, commit: str | None, root: Path, shared: Collection[str]) -> tuple[str, ...]:
        if commit is None:
            self.tree.copy(root, needed_files(self.own), without=set(shared))
            return ()
        return tuple(git.check_out(self.address.root, commit, root))

    def _even_out(self, base: Path, head: Path) -> list[str]:
        """Removes the differences that only come from checking out. Returns the files left."""
        diff = Diff.between(base, head)
        for name in diff.other_permissions:
            shutil.copymode(head / name, base / name)
        return sorted(set(diff.files) - self.tree.level(base, diff.files))

    def _fill(self, variant: Variant) -> None:
        root, loan = variant.project.root, variant.loan
        self._filled.add(root)
        if not root.exists():
            self._write(variant.commit, root, loan.shared)
            if variant.commit and (copy := self._checkouts.get(None)):
                self._even_out(root, copy.root)
        for name in loan.removed:
            if _is_inside(root / name, root):
                (root / name).unlink(missing_ok=True)
        for name in (*loan.files, *loan.stubs):
            file = root / name
            if _is_inside(file, root) and not (
                file.is_dir() or any(map(Path.is_file, file.parents))
            ):
                with writing(file):
                    file.parent.mkdir(parents=True, exist_ok=True)
                    file.unlink(missing_ok=True)
                    if loan.donor and name not in loan.stubs:
                        shutil.copy(loan.donor / name, file)
                    else:
                        file.write_text(_STUB.format(file.stem))
        with writing(variant.project.folder):
            variant.project.folder.mkdir(parents=True, exist_ok=True)
        self.tree.copy_data(loan.copied, root)
        self.tree.redirect_links(root)
        self.tree.share(loan.shared, root)


def needed_files(own: Project) -> Iterator[Path]:
    """The config and the suites, which were asked for even if git ignores them."""
    places = [own.root / own.config_name]
    for suite in own.suites:
        if suite.path.is_relative_to(own.root) and "site-packages" not in suite.path.parts:
            if git.attempt(own.root, "check-ignore", "--", str(suite.path)):
                places += files_under(suite.path)
            places += suite.files()
    return (p for p in places if p.is_relative_to(own.root) and "__pycache__" not in p.parts)


def _is_inside(file: Path, root: Path) -> bool:
    """A link on the way could lead to the user's own files."""
    return file.parent.resolve().is_relative_to(root)

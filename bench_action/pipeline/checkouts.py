"""Checks out the sides that a run asks for, and finds the project in each."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from bench_action import git
from bench_action.config import Config
from bench_action.errors import UserError
from bench_action.paths import files_under
from bench_action.pipeline.lending import loan
from bench_action.pipeline.lending.loan import Loan
from bench_action.run.request import Request
from bench_action.units import some_of
from bench_action.variants import dependencies, moves
from bench_action.variants import working_tree as twins
from bench_action.variants.project import Address, Project
from bench_action.variants.working_tree import WorkingTree


@dataclass(frozen=True)
class Checkouts:
    """Paths are relative to the repository's root."""

    projects: Mapping[str, Project]
    """By side, the head first."""
    tree: WorkingTree | None = None
    """Where the head is a copy of it."""
    edited: Sequence[str] = ()
    shared: Sequence[str] = ()
    asked_to_share: Sequence[str] = ()
    """Patterns that only the head's config has, and that were not applied."""
    missing: Sequence[str] = ()
    """Submodules that a commit could not be given."""
    warnings: list[str] = field(default_factory=list)
    loans: Mapping[str, Loan] = field(default_factory=dict)
    """For each side that is a commit."""
    again: Callable[[str], Path] = Path
    """Checks the base out once more, under a name of four letters."""

    @property
    def on_offer(self) -> list[str]:
        """The head's files that the base may lack."""
        return sorted({*self.edited, *(self.loans["head"].files if "head" in self.loans else ())})


def made(
    request: Request, address: Address, own: Project, commits: Mapping[str, str], scratch: Path
) -> Checkouts:
    """`own` is the working tree's project, which is measured in place only where it has no base.

    A script is not, if that can be helped: it may write its timings over the project's own.
    """
    wants_copy = request.in_copy or any(suite.kind == "script" for suite in own.suites)
    if not (commits or (wants_copy and address.in_repository)):
        return Checkouts({"head": own})
    tree, warnings, missing = WorkingTree(address.root, scratch), [], []
    # Under the repository's own name, in paths of one length.
    roots = {name: scratch / name / address.root.name for name in ("head", *commits)}
    for name, commit in commits.items():
        missing += (lacking := git.check_out(address.root, commit, roots[name]))
        if lacking:
            warnings.append(
                f"Commit {commit[:7]} pins submodules to commits that are not here "
                f"({some_of(lacking)}), so it was checked out without them. Fetch their history."
            )
    projects = {name: _open(address, own, roots[name], c, warnings) for name, c in commits.items()}

    patterns = [*request.shared, *(p for one in projects.values() for p in one.config.shared)]
    if request.head or request.policy or request.flags.trusts_head:
        patterns += own.config.shared
    found = {p: _matching(tree, own, p) for p in patterns}
    shared = sorted({name for names in found.values() for name in names})
    copied = list(request.copied)
    if not commits:  # there is no other side to be fair to
        copied += (n for n in tree.without_litter(tree.ignored()) if n.rstrip("/") not in shared)
    if idle := [pattern for pattern, names in found.items() if not names]:
        warnings.append(f"`shared` names nothing that git leaves out: {some_of(idle)}.")

    if is_copy := "head" not in commits:
        tree.copy(roots["head"], _needed(own), without=set(shared))
    edited = twins.compare(roots["base"], roots["head"]) if "base" in commits else []
    if is_copy and commits:
        edited = sorted(set(edited) - tree.level(roots["base"], edited))
    for root in roots.values():
        if large := tree.copy_data(copied, root):
            warnings.append(
                f"It ran in a copy that lacks {some_of(large)}, for its size. If that is needed, "
                "name it in `shared` in bench.toml."
            )
        tree.mend_links(root)
        tree.share(shared, root)

    def again(name: str) -> Path:
        git.check_out(address.root, commits["base"], root := scratch / name / address.root.name)
        differences = twins.compare(root, roots["head"])
        if is_copy:
            tree.level(root, differences)
        tree.mend_links(root)
        tree.share(shared, root)
        return root

    projects = {"head": projects.get("head") or address.open_in(roots["head"])} | projects
    if "base" in projects:
        projects["base"] = moves.followed(address, projects["base"], projects["head"], edited)
        warnings += dependencies.warnings(projects["base"], projects["head"], edited, shared)
    asked = [pattern for pattern in own.config.shared if pattern not in patterns]
    bare = Checkouts(projects, tree if is_copy else None, edited, shared, asked, missing, warnings)
    return _with_loans(replace(bare, again=again), request, own, tree)


def _with_loans(made: Checkouts, request: Request, own: Project, tree: WorkingTree) -> Checkouts:
    """The head borrows from the working tree, if it is a commit, and the base from the head."""
    wholly, setup = request.todays_benchmarks, request.lends_setup
    todays = []
    if request.head:
        needed = (str(path.relative_to(own.root)) for path in _needed(own))
        todays = sorted({*tree.files(), *needed})
    for name in ["head"] * bool(request.head) + ["base"] * bool(request.against):
        is_from_tree = request.head and (name == "head" or wholly)
        donor, names = (own, todays) if is_from_tree else (made.projects["head"], made.on_offer)
        lent = loan.granted(made.projects[name], donor, names, wholly, setup)
        projects, loans = {**made.projects, name: lent.project}, {**made.loans, name: lent}
        made = replace(made, projects=projects, loans=loans)
    return made


def _matching(tree: WorkingTree, own: Project, pattern: str) -> list[str]:
    """From the root, or else from beside the config."""
    if (found := tree.matching(pattern)) or not own.folder.is_relative_to(tree.root):
        return found
    return tree.matching(str(own.folder.relative_to(tree.root) / pattern))


def _needed(own: Project) -> Iterator[Path]:
    """The config and the suites, which were asked for even if git ignores them."""
    places = [own.root / own.config_name]
    for suite in own.suites:
        if suite.path.is_relative_to(own.root) and "site-packages" not in suite.path.parts:
            is_ignored = git.attempt(own.root, "check-ignore", "--", str(suite.path))
            places += files_under(suite.path) if is_ignored else ()
            places += suite.files()
    return (p for p in places if p.is_relative_to(own.root) and "__pycache__" not in p.parts)


def _open(address: Address, own: Project, root: Path, commit: str, warnings: list[str]) -> Project:
    try:
        return address.open_in(root)
    except UserError as error:
        # The change that repairs a config must be able to land.
        warnings.append(
            f"Commit {commit[:7]} was run without its config: {error}".replace(f"{root}/", "")
        )
        suites = [
            replace(suite, path=root / suite.path.relative_to(own.root))
            for suite in own.suites
            if suite.path.is_relative_to(own.root)
        ]
        return Project(root, root, Config(), own.config_name, suites)

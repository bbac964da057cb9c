"""Lays out the variants that each side of a comparison may run, before anything runs."""

import contextlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from bench_action import git
from bench_action.config import Config
from bench_action.errors import UserError
from bench_action.results.model import Spec
from bench_action.units import some_of
from bench_action.variants import benchmark_files, dependencies, lending, moves
from bench_action.variants.interpreter import Interpreter
from bench_action.variants.isolation import Isolation
from bench_action.variants.lending import Draft, Lender
from bench_action.variants.project import Project
from bench_action.variants.variant import Loan, Variant
from bench_action.variants.workspace import Checkout, Workspace, needed_files


@dataclass(frozen=True)
class Side:
    """A benchmark is measured in the first variant that it runs in. Later ones are lent more."""

    own: Sequence[Variant]
    for_new: Sequence[Variant] = ()
    """For the benchmarks that only the head has."""
    for_commands: Mapping[str, Variant] = field(default_factory=dict)
    """By id: with the head's `benchmark_files`. It is tried first."""
    with_data: Variant | None = None
    """With files that git does not track. It only shows whether a benchmark needs those."""
    commit: str | None = None
    dirty: bool = False
    missing: Sequence[str] = ()
    """Submodules that it was checked out without."""
    beside: Collection[str] = ()
    """What lies beside the working tree, as `../NAME`, and not beside its checkouts."""
    own_names: Collection[str] | None = None
    """Of a base: the benchmark files and commands that its own config names."""
    edits: Mapping[str, list[str]] = field(default_factory=dict)
    """Of a base: for each of those, the files of its definition that the change edits."""

    @property
    def project(self) -> Project:
        return self.own[0].project

    def described(self, spec: Spec, variant: Variant) -> Spec:
        """Says what was lent to a benchmark of a base, and what the change edits of it."""
        if self.own_names is None:
            return spec
        name = spec.command or (spec.source.file if spec.source else "")
        files = [name]
        if spec.command:
            commands = (c for c in variant.project.config.command if c.id == name)
            patterns = [pattern for command in commands for pattern in command.benchmark_files]
            files = benchmark_files.matching(variant.project, variant.loan.files, patterns)
        is_new = variant in self.for_new
        is_lent = is_new or variant in self.for_commands.values()
        edits = [] if is_new else self.edits.get(name, [])
        state = "edited" if edits else None
        if is_lent or not set(files).isdisjoint(variant.loan.files):
            state = "lent"
        return spec.but(lent=is_new or name not in self.own_names, files=state, edits=edits)


@dataclass(frozen=True)
class Sides:
    head: Side
    base: Side | None = None
    """Where there is one to pair with."""
    base_config: Config | None = None
    """The one that judges."""
    base_version: Side | None = None
    """The head's code with the base's benchmark files, where the change edits both.

    Where it edits only a command's files, that is the base itself."""
    warnings: Sequence[str] = ()


def alone(workspace: Workspace, in_copy: bool) -> Sides:
    """The working tree. A script is not run in place: it may write over the project's results."""
    own, tree = workspace.own, workspace.tree
    commit, dirty = git.state(own.root)
    is_script = any(suite.kind == "script" for suite in own.suites)
    if not ((in_copy or is_script) and workspace.address.in_repository):
        isolation = Isolation(
            own,
            workspace.scratch / "tree-own",
            is_built=own.config.is_built,
            parent=workspace.python,
            is_named=bool(own.config.python),
        )
        variant = Variant("head", own, isolation)
        return Sides(Side([variant], commit=commit, dirty=dirty))
    shared = _shared(workspace, own.config.shared)[0]
    checkout = workspace.checkout(None, "head", shared)
    data = tuple(n for n in tree.without_litter(tree.ignored()) if n.rstrip("/") not in shared)
    draft = Draft(workspace.address.open_in(checkout.root), Loan(shared=shared, copied=data))
    variants = _Namer(workspace, (), [draft.project], {}).variants("head", checkout, [draft])
    return Sides(Side(variants, commit=commit, dirty=dirty))


def paired(
    workspace: Workspace,
    base_commit: str,
    head_commit: str | None = None,
    *,
    name: str = "base",
    trusts_head: bool = False,
    todays_benchmarks: bool = False,
) -> Sides:
    """With no `head_commit`, the head is a copy of the working tree.

    With `todays_benchmarks`, both commits run the working tree's, even if they have their own.
    """
    address, own, tree = workspace.address, workspace.own, workspace.tree
    warnings: list[str] = []
    base = _opened(workspace, old := workspace.checkout(base_commit, name), warnings)
    wanted = _shared(workspace, [*base.config.shared, *own.config.shared])[0]
    head = _opened(workspace, new := workspace.checkout(head_commit, "head", wanted), warnings)
    diff = workspace.diff(old, new)
    base = moves.followed(address, base, head, diff)

    # The head's additions to `shared` could give both sides one build, so they are a last resort.
    patterns = [*base.config.shared, *(head.config.shared if head_commit else ())]
    if head_commit or trusts_head:
        patterns += own.config.shared
    shared, idle = _shared(workspace, patterns)
    all_shared = _shared(workspace, [*patterns, *own.config.shared])[0]
    if idle:
        warnings.append(f"`shared` names nothing that git leaves out: {some_of(idle)}.")
    pythons, unmeasured = dependencies.own_environments(
        base, head, diff, workspace.python, workspace.scratch
    )
    warnings += [*unmeasured, *dependencies.node_warnings(diff, shared)]

    def sharing(drafts: Sequence[Draft]) -> list[Draft]:
        last = [drafts[-1].but(shared=all_shared)] if all_shared != shared else []
        return [*(draft.but(shared=shared) for draft in drafts), *last]

    heads, lender = [Draft(head)], Lender(base, head, diff)
    if head_commit:
        needed = (str(path.relative_to(own.root)) for path in needed_files(own))
        todays = sorted({*tree.files(), *needed})
        heads = Lender(head, own, todays, todays_benchmarks).for_own_benchmarks()
        if todays_benchmarks or heads[0].loan.files:
            lender = Lender(base, own, todays, todays_benchmarks)
        else:
            lender = Lender(base, heads[0].project, diff)
    heads, bases = sharing(heads), sharing(lender.for_own_benchmarks())
    projects = [draft.project for draft in (*heads, *bases)]
    namer = _Namer(workspace, diff, projects, dict(zip((old, new), pythons, strict=True)))
    edits = benchmark_files.edits(base, head.root, diff)
    commit, dirty = (head_commit, False) if head_commit else git.state(own.root)
    head_side = Side(namer.variants("head", new, heads), commit=commit, dirty=dirty)
    base_side = Side(
        namer.variants(name, old, bases),
        namer.variants(
            name, old, [draft.but(shared=all_shared) for draft in lender.for_new_benchmarks()]
        ),
        {
            command.id: namer.variant(name, old, draft.but(shared=all_shared))
            for command in bases[0].project.config.command
            if (draft := lender.for_command(command, trusts_head))
        },
        commit=base_commit,
        missing=old.missing,
        own_names={*lender.own_files, *(command.id for command in base.config.command)},
        edits=edits,
    )
    if head_commit:
        return Sides(head_side, base_side, lender.ruling, warnings=warnings)

    with contextlib.suppress(OSError):
        beside = {f"../{path.name}" for path in own.root.parent.iterdir()} - {f"../{own.root.name}"}
        head_side = replace(head_side, beside=beside.difference(all_shared))
    ignored = (n for n in tree.without_litter(tree.ignored()) if n.rstrip("/") not in all_shared)
    if data := tuple(ignored):
        with_data = namer.variant("head", new, heads[-1].but(copied=data))
        head_side = replace(head_side, with_data=with_data)
    added = set(diff)
    if not trusts_head and (data := tuple(n for n in tree.untracked if n in added or n[-1] == "/")):
        with_data = namer.variant(name, old, bases[-1].but(copied=data))
        base_side = replace(base_side, with_data=with_data)
    base_version, edited = None, {file for files in edits.values() for file in files}
    if edited and benchmark_files.has_other_code(diff, edited):
        draft = lending.with_benchmarks_of_base(head, base, edited).but(shared=all_shared)
        base_version = replace(head_side, own=[namer.variant("head", new, draft)], with_data=None)
    elif base_side.for_commands:  # its own files may report what the head's have dropped
        base_version = base_side
    return Sides(head_side, base_side, lender.ruling, base_version, warnings)


class _Namer:
    """Gives drafts their names and folders."""

    def __init__(
        self,
        workspace: Workspace,
        diff: tuple[str, ...],
        projects: Sequence[Project],
        pythons: Mapping[Checkout, Interpreter],
    ) -> None:
        self._pythons = pythons
        self._workspace = workspace
        self._diff = diff
        self._plain = list(dict.fromkeys(p.root for p in (workspace.own, *projects)))
        self._is_built = any(project.config.is_built for project in projects) or any(
            python != workspace.python for python in pythons.values()
        )
        self._taken: list[str] = []

    def variants(self, side: str, checkout: Checkout, drafts: Sequence[Draft]) -> list[Variant]:
        return [self.variant(side, checkout, draft) for draft in drafts]

    def variant(self, side: str, checkout: Checkout, draft: Draft) -> Variant:
        own, plain = self._workspace.own, draft.project
        root = self._workspace.root_for(checkout, plain.config.setup, draft.loan)
        project = plain.moved_to(root)
        isolation = Isolation(
            project,
            Path(f"{root.parent}-own"),
            others=tuple(other for other in self._plain if other != root),
            is_working_tree=checkout.commit is None and not draft.loan.files,
            is_built=self._is_built,
            shared=tuple((own.root / path).resolve() for path in draft.loan.shared),
            edited=self._diff,
            parent=self._pythons.get(checkout, self._workspace.python),
            is_named=bool(own.config.python),
        )
        name = f"{side}+{count}" if (count := self._taken.count(side)) else side
        self._taken.append(side)
        return Variant(name, project, isolation, checkout.commit, self._diff, draft.loan)


def _shared(workspace: Workspace, patterns: Sequence[str]) -> tuple[tuple[str, ...], list[str]]:
    """What the patterns name, and those that name nothing."""

    def matching(pattern: str) -> Iterator[str]:
        """From the root, or else from beside the config."""
        tree, folder = workspace.tree, workspace.own.folder
        if (found := tree.matching(pattern)) or not folder.is_relative_to(tree.root):
            return iter(found)
        return iter(tree.matching(str(folder.relative_to(tree.root) / pattern)))

    found = {pattern: list(matching(pattern)) for pattern in patterns}
    names = tuple(sorted({name for names in found.values() for name in names}))
    return names, [pattern for pattern, names in found.items() if not names]


def _opened(workspace: Workspace, checkout: Checkout, warnings: list[str]) -> Project:
    own, root, commit = workspace.own, checkout.root, (checkout.commit or "")[:7]
    if checkout.missing:
        warnings.append(
            f"Commit {commit} pins submodules to commits that are not here "
            f"({some_of(checkout.missing)}), so it was checked out without them. "
            "Fetch their history."
        )
    try:
        return workspace.address.open_in(root)
    except UserError as error:
        if not commit:
            raise
        # The change that repairs a config must be able to land.
        warnings.append(
            f"Commit {commit} was run without its config: {error}".replace(f"{root}/", "")
        )
        suites = [suite for suite in own.suites_in(root) if suite.path.is_relative_to(root)]
        return Project(root, root, Config(), own.config_name, suites)

"""Sets a run's sides up: checkouts, projects, set-up commands."""

import contextlib
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from bench_action import git
from bench_action.config import Config
from bench_action.errors import UserError
from bench_action.measure import shell
from bench_action.measure.isolation import Isolation
from bench_action.measure.project import Address, Project
from bench_action.measure.side import Side
from bench_action.measure.worker import Fault
from bench_action.pipeline import standing
from bench_action.pipeline.request import Observer, Request
from bench_action.results.model import Results
from bench_action.units import some_of
from bench_action.verdict import verify


@contextlib.contextmanager
def opened(
    request: Request, observer: Observer, warnings: list[str]
) -> Iterator[tuple[Side, Side | None]]:
    """The head, and the base if there is one to pair with. Leaves no process or file behind."""
    address = Address.of(request.cwd, request.suites, request.config)
    project = address.open()
    verify.validate(_results(project), project.config_name)
    if (request.against or request.head) and not address.in_repository:
        git.attempt(address.root, "--version") or git.git(address.root, "--version")
        raise UserError(
            f"{address.root} is not a git repository that you can read, "
            "so there is no ref to compare with."
        )
    commits = {
        name: git.resolve(address.root, ref)
        for name, ref in (("head", request.head), ("base", request.against))
        if ref is not None
    }

    with contextlib.ExitStack() as stack:
        scratch = Path(
            stack.enter_context(
                tempfile.TemporaryDirectory(prefix="bench-action-", ignore_cleanup_errors=True)
            )
        ).resolve()
        projects = {"head": project} | {
            name: _checked_out(address, commit, scratch / name, warnings)
            for name, commit in commits.items()
        }
        base = projects.get("base")
        policy = request.policy(project.config, base.config if base else None)
        device = request.device or policy.device or "auto"
        if not request.device and policy.device != project.config.device:
            warnings.append(
                f"The config's device went from {device} to {project.config.device or 'auto'}; "
                "the base's applies until this is merged or accepted."
            )
        roots = dict.fromkeys([address.root, *(p.root for p in projects.values())])
        is_built = any(p.config.is_built for p in projects.values())
        sides = {}
        for name, own in projects.items():
            others = tuple(root for root in roots if root != own.root)
            isolation = Isolation(own, scratch / f"{name}-own", others, own is project, is_built)
            sides[name] = Side(name, own, _results(own), scratch, device, isolation)
            state = (commits[name], False) if name in commits else git.state(address.root)
            sides[name].results.commit, sides[name].results.dirty = state
        # The head last: a set-up that installs the project must not leave the base installed.
        for side in reversed(sides.values()):
            stack.callback(side.close)
            if command := side.project.config.setup:
                observer.stage(f"Setting up the {side.name}")
                if failure := shell.build(command, side.project.folder, side.isolation.variables()):
                    side.setup_fault = Fault(
                        "error", f"the set-up command {failure[0]}", failure[1]
                    )
        if request.mirror:
            sides["base"] = sides["head"].twin("base")
            stack.callback(sides["base"].close)
        for side in sides.values():
            if side.project.suites:
                side.worker()  # both start at once
        yield sides["head"], sides.get("base")


def _checked_out(address: Address, commit: str, target: Path, warnings: list[str]) -> Project:
    if missing := git.check_out(address.root, commit, target):
        warnings.append(
            f"Commit {commit[:7]} pins submodules to commits that are not here "
            f"({some_of(missing)}), so it was checked out without them. Fetch their history."
        )
    try:
        return address.open_in(target)
    except UserError as error:
        # The change that repairs a config must be able to land.
        warnings.append(
            f"Commit {commit[:7]} was run without its config: {error}".replace(f"{target}/", "")
        )
        own = address.open()
        suites = [
            replace(suite, path=target / suite.path.relative_to(own.root))
            for suite in own.suites
            if suite.path.is_relative_to(own.root)
        ]
        return Project(target, target, Config(), own.config_name, suites)


def _results(project: Project) -> Results:
    return standing.under(project.config, Results())

"""Sets a run's sides up: checkouts, projects, set-up commands."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from bench_action import git
from bench_action.config import Config
from bench_action.errors import UserError
from bench_action.measure import shell
from bench_action.measure.isolation import Isolation
from bench_action.measure.project import Address, Project
from bench_action.measure.scratch import scratch_folder
from bench_action.measure.side import Seed, Side
from bench_action.measure.worker import Fault
from bench_action.pipeline.request import Observer, Request
from bench_action.policy import Policy, Rules
from bench_action.results.model import Device
from bench_action.units import some_of
from bench_action.verdict import verify
from bench_action.worker import machine
from bench_action.worker.messages import Identify


@dataclass(frozen=True)
class Sides:
    head: Side
    base: Side | None
    """Where there is one to pair with."""
    policy: Policy
    warnings: list[str]

    def __iter__(self) -> Iterator[Side]:
        return filter(None, (self.head, self.base))


@contextlib.contextmanager
def opened(request: Request, observer: Observer) -> Iterator[Sides]:
    """Leaves no process or file behind."""
    warnings: list[str] = []
    address = Address.of(request.cwd, request.suites, request.config)
    project = address.open()
    verify.validate(Rules.of(project.config), project.config_name)
    if (request.against or request.head) and not address.in_repository:
        raise UserError(
            f"{address.root} is not a git repository, so there is no ref to compare with."
        )
    commits = {
        name: git.resolve(address.root, ref)
        for name, ref in (("head", request.head), ("base", request.against))
        if ref is not None
    }

    with contextlib.ExitStack() as stack:
        scratch = stack.enter_context(scratch_folder())
        projects = {"head": project} | {
            name: _checked_out(address, commit, scratch / name, warnings)
            for name, commit in commits.items()
        }
        base = projects["base"].config if "base" in projects else request.base_config
        policy = request.policy or Policy.resolve(base, projects["head"].config, request.flags)
        device = request.device or policy.device or "auto"
        if not (request.device or request.policy) and policy.device != project.config.device:
            warnings.append(
                f"The config's device went from {device} to {project.config.device or 'auto'}; "
                "the base's applies until this is merged or accepted."
            )
        roots = dict.fromkeys([address.root, *(p.root for p in projects.values())])
        is_built = any(p.config.is_built for p in projects.values())
        sides, seed = {}, Seed()
        # The head last: a set-up that installs the project must not leave the base installed.
        for name, own in reversed(projects.items()):
            others = tuple(root for root in roots if root != own.root)
            isolation = Isolation(own, scratch / f"{name}-own", others, own is project, is_built)
            commit, dirty = (commits[name], False) if name in commits else git.state(address.root)
            fault = None
            if command := own.config.setup:
                observer.stage(f"Setting up the {name}")
                if failure := shell.build(command, own.folder, isolation.variables()):
                    fault = Fault("error", f"the set-up command {failure[0]}", failure[1]).finding
            sides[name] = Side(name, own, scratch, device, isolation, commit, dirty, fault, seed)
        if request.mirror:
            sides["base"] = replace(sides["head"], name="base")
            policy = policy.but(base=policy.head)
        for side in sides.values():
            stack.callback(side.close)
            if side.project.suites:
                side.worker()  # both start at once
        yield Sides(sides["head"], sides.get("base"), policy, warnings)


def identify(sides: Sides) -> Device:
    """The device that the selector picks."""
    if not sides.head.project.suites and sides.head.device in ("auto", "cpu"):
        return Device(**machine.identity())  # only functions use an OpenCL device
    # Opening a device is slow, so the base does it meanwhile.
    head, *base = (
        s.worker().send(Identify()) for s in sides if s is sides.head or s.project.suites
    )
    try:
        device = Device(**head())
    except Fault as fault:
        raise UserError(
            f"the device cannot be opened: {fault}. Check its driver with `clinfo`.\n"
            + (fault.finding.log or "")
        ) from None
    for wait in base:
        with contextlib.suppress(Fault):
            wait()
    return device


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

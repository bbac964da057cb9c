"""Sets a run's sides up: checkouts, projects, set-up commands."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from bench_action import git
from bench_action.devices import machine
from bench_action.errors import UserError
from bench_action.measure.side import Seed, Side
from bench_action.pipeline import checkouts
from bench_action.pipeline.checkouts import Checkouts
from bench_action.policy import Policy, Rules
from bench_action.processes.worker import Fault
from bench_action.results.model import Device
from bench_action.run.request import Observer, Request
from bench_action.scratch import scratch_folder
from bench_action.variants.building import Builder
from bench_action.variants.isolation import Isolation
from bench_action.variants.project import Address, Project
from bench_action.verdict import verify
from bench_action.worker.messages import Identify


@dataclass(frozen=True)
class Sides:
    head: Side
    base: Side | None
    """Where there is one to pair with."""
    policy: Policy
    warnings: list[str]
    checkouts: Checkouts

    def __iter__(self) -> Iterator[Side]:
        return filter(None, (self.head, self.base))


@contextlib.contextmanager
def opened(request: Request, observer: Observer) -> Iterator[Sides]:
    """Leaves no process or file behind."""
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
        made = checkouts.made(request, address, project, commits, scratch)
        projects, warnings = made.projects, list(made.warnings)
        base = made.loans["base"].ruling if "base" in projects else request.base_config
        policy = request.policy or Policy.resolve(base, projects["head"].config, request.flags)
        device = request.device or policy.device or "auto"
        if not (request.device or request.policy) and policy.device != project.config.device:
            warnings.append(
                f"The config's device went from {device} to {project.config.device or 'auto'}; "
                "the base's applies until this is merged or accepted."
            )
        sides = _set_up(project, made, commits, scratch, device, observer)
        if request.mirror:
            sides["base"] = replace(sides["head"], name="base")
            policy = policy.but(base=policy.head)
        for side in sides.values():
            stack.callback(side.close)
            for kind in {suite.kind for suite in side.project.suites}:  # all start at once
                side.worker_for(kind) if kind else side.worker()
        yield Sides(sides["head"], sides.get("base"), policy, warnings, made)


def identify(sides: Sides) -> Device:
    """The device that the selector picks."""
    uses_one = any(suite.kind in ("", "script") for suite in sides.head.project.suites)
    if not uses_one and sides.head.device in ("auto", "cpu"):
        return Device(**machine.identity())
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


def _set_up(
    own: Project,
    made: Checkouts,
    commits: Mapping[str, str],
    scratch: Path,
    device: str,
    observer: Observer,
) -> dict[str, Side]:
    """`own` is the working tree's project."""
    roots = dict.fromkeys([own.root, *(project.root for project in made.projects.values())])

    def isolated(name: str, project: Project) -> Isolation:
        return Isolation(
            project,
            scratch / f"{name}-own",
            others=tuple(root for root in roots if root != project.root),
            is_working_tree=name not in commits,
            is_built=any(project.config.is_built for project in made.projects.values()),
            shared=tuple((own.root / path).resolve() for path in made.shared),
            edited=tuple(made.edited),
        )

    sides, seed, builder = (
        {},
        Seed(),
        Builder(isolated("tree", own) if made.tree or commits else None),
    )
    # The head last: a set-up that installs the project must not leave the base installed.
    for name, project in reversed(list(made.projects.items())):
        state = (commits[name], False) if name in commits else git.state(own.root)
        side = Side(
            name, project, scratch, device, isolated(name, project), *state, None, seed, builder
        )
        if command := project.config.setup:
            observer.stage(f"Setting up the {name}")
            fault, lent = side.build(command, "the set-up command"), made.loans.get(name)
            # Its own benchmarks never needed it.
            if not (lent and lent.has_own and lent.has_lent_setup):
                side = replace(side, setup_fault=fault)
        sides[name] = side
    return sides

"""Turns a request into a goal: checks its sides out, and resolves the policy."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bench_action import git, selection
from bench_action.errors import UserError
from bench_action.policy import Policy, Rules
from bench_action.results import baseline
from bench_action.schedule.goal import ComparisonName, Goal
from bench_action.schedule.request import Request
from bench_action.sources.functions.reach import stored as reach
from bench_action.variants import sides
from bench_action.variants.sides import Side, Sides
from bench_action.variants.variant import Variant
from bench_action.variants.workspace import Workspace
from bench_action.verdict import verify


def of(request: Request, workspace: Workspace, stored: Sequence[baseline.Found] = ()) -> Goal:
    verify.validate(Rules.of(workspace.own.config), workspace.own.config_name)
    main = _main(request, workspace)
    config = main.head.project.config
    policy = Policy.resolve(main.base_config or request.base_config, config, request.flags)
    compared: dict[ComparisonName, dict[str, Side]] = {"main": {"head": main.head}}
    if main.base:
        compared["main"]["base"] = main.base
    elif request.mirror:
        mirrored = replace(main.head.own[0], name="base")
        compared["main"]["base"] = replace(main.head, own=[mirrored])
        policy = policy.but(base=policy.head)
    if main.base and main.base_version:
        compared["base_version"] = {
            "head": main.base_version,
            "base": replace(main.base, for_commands={}),
        }
    warnings, pin_name = [*main.warnings, *_warnings(request, workspace, main, policy)], None
    if (pin := policy.pin) and request.drift and (main.base or request.baselines is not None):
        try:
            ref = git.nearest_tag(request.cwd, pin.ref)
            commit = git.resolve(request.cwd, ref)
            is_the_base = main.base is not None and main.base.commit == commit
            if not (is_the_base and pin.threshold in (None, policy.threshold)):
                drift = sides.paired(workspace, commit, name="pin", trusts_head=policy.trusts_head)
                assert drift.base
                compared["drift"] = {
                    "head": main.head if main.base else drift.head,
                    "base": drift.base,
                }
            pin_name = ref
        except UserError as error:
            if policy.gates(pin.severity) and not pin.is_on_trial:
                raise UserError(f"[drift] cannot gate: {error}") from None
            warnings.append(f"Drift was not measured: {error}")
    settings, whole = selection.settings(request.settings), _whole_suite(request, workspace, main)
    goal = Goal(request, policy, compared, stored, settings, pin_name, whole, warnings)
    return goal if settings else _with_reach(goal, workspace.address.root)


def _with_reach(goal: Goal, repository: Path) -> Goal:
    """A run of a commit's own files records their reach, and a change to that commit uses it."""
    request, head, base = goal.request, goal.head, goal.base
    if not head.project.suites or head.own[0].loan.files or request.mirror:
        return goal
    has_script = any(suite.kind == "script" for suite in head.project.suites)
    if request.for_baseline or (has_script and not base):
        is_committed = head.commit and not head.dirty
        key = reach.key(head.project, repository, head.commit or "") if is_committed else None
        return replace(goal, reach_key=key)
    if not (base and base.commit) or goal.measures_all or request.replay or "drift" in goal.sides:
        return goal
    key = reach.key(base.project, repository, base.commit)
    return replace(goal, reach=reach.load(key, (results for _, results in goal.baselines)))


def _main(request: Request, workspace: Workspace) -> Sides:
    address = workspace.address
    if request.against is None:
        return sides.alone(workspace, request.in_copy)
    if not address.in_repository:
        raise UserError(
            f"{address.root} is not a git repository, so there is no ref to compare with."
        )
    return sides.paired(
        workspace,
        git.resolve(address.root, request.against),
        request.head and git.resolve(address.root, request.head),
        trusts_head=request.flags.trusts_head,
        todays_benchmarks=request.todays_benchmarks,
    )


def _whole_suite(request: Request, workspace: Workspace, main: Sides) -> Variant | None:
    head = main.head.own[0]
    config = head.project.config
    if request.head or not (request.suites and (config.suite is not None or config.command)):
        return None
    configs = [config, *([main.base.project.config] if main.base else ())]
    is_needed = request.baselines or request.for_baseline
    is_needed = is_needed or any(config.verify or config.derived for config in configs)
    # A script shows its benchmarks only by running to its end, and is not run in place.
    has_script = any(name.startswith("script:") for name in config.suite or ())
    if has_script and not is_needed:
        return None
    with contextlib.suppress(UserError):
        address = replace(workspace.address, suites=())
        if has_script and head.project.root == address.root:
            head = sides.alone(workspace, in_copy=True).head.own[0]
        project = address.open_in(head.project.root)
        return replace(head, name="rest", project=project)
    return None


def _warnings(request: Request, workspace: Workspace, main: Sides, policy: Policy) -> list[str]:
    own, ref, found = workspace.own, request.against, []
    if not request.device and policy.device != own.config.device:
        found.append(
            f"The config's device went from {policy.device or 'auto'} to "
            f"{own.config.device or 'auto'}; the base's applies until this is merged or accepted."
        )
    if main.head.project.config.command and request.suites:
        found.append("A suite was named, so no [[command]] was run.")
    commit = main.base.commit if main.base and not request.head else None
    is_behind = commit and not git.is_ancestor(own.root, commit)
    if commit and is_behind and git.attempt(own.root, "merge-base", commit, "HEAD"):
        found.append(
            f"{ref} has commits that this branch lacks, and their effects count here too. "
            f"Merge it, or compare with where the branch left it: --against {ref}..."
        )
    return found

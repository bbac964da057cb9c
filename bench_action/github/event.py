"""What each event asks for. Pure: docs/reference/action.md has the same table."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Literal

from bench_action.errors import UserError
from bench_action.github import merge_queue
from bench_action.github.context import Context

BRANCH_EVENTS = ("push", "schedule", "workflow_dispatch", "repository_dispatch")
"""Those that run a branch's own code as it was committed, and so may store a baseline."""

Kind = Literal["pull_request", "queue", "baseline", "branch", "fork_report"]


@dataclass(frozen=True)
class Trigger:
    kind: Kind
    head: str
    """The commit that gets the check."""
    target: str | None = None
    """The branch that the change is meant for."""
    pull: int | None = None
    """The pull request whose label can accept the change."""


def trigger(context: Context, baseline_branches: Sequence[str], default_branch: str) -> Trigger:
    payload = context.payload
    if context.event == "workflow_run" and payload.workflow_run:
        return Trigger("fork_report", payload.workflow_run.head_sha)
    if context.event == "merge_group" and (group := payload.merge_group):
        queued = merge_queue.parse_branch(group.head_ref)
        target = group.base_ref.removeprefix("refs/heads/")
        return Trigger("queue", group.head_sha, target, queued[0] if queued else None)
    if pull := payload.pull_request:
        if context.event == "pull_request_target" and pull.is_fork:
            raise UserError(
                "a fork's code is never run under pull_request_target, which holds secrets and a "
                "token that can write. Use `on: pull_request`, and a workflow_run reporter to "
                "post the comment."
            )
        return Trigger("pull_request", pull.head.sha, pull.base.ref, pull.number)
    branch = context.branch
    if context.event in BRANCH_EVENTS and branch and _among(branch, baseline_branches):
        return Trigger("baseline", context.sha, branch)
    return Trigger("branch", context.sha, next(iter(_literal(baseline_branches)), default_branch))


def baseline_sources(target: str | None, baseline_branches: Sequence[str]) -> list[str]:
    """Where to look for a baseline, in order. A stacked pull request's target stores none."""
    own = [target] if target and _among(target, baseline_branches) else []
    return list(dict.fromkeys([*own, *_literal(baseline_branches)]))


def _among(branch: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(branch, pattern) for pattern in patterns)


def _literal(patterns: Sequence[str]) -> list[str]:
    return [pattern for pattern in patterns if not set(pattern) & set("*?[")]

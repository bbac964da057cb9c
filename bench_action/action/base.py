"""Which commit a change is compared with."""

from bench_action.action.job import Job
from bench_action.errors import UserError
from bench_action.github import commits
from bench_action.github.checkout import Checkout


class WrongWorkspace(UserError):
    """The workspace does not hold the change, so any verdict would be about something else."""


def find(job: Job, checkout: Checkout | None) -> str | None:
    """The base, or `None` for a first commit."""
    payload, trigger = job.context.payload, job.trigger
    head, parents = checkout.head() if checkout else (job.context.sha, [])
    parent = parents[0] if parents else None
    if trigger.kind == "pull_request" and (pull := payload.pull_request):
        if checkout is None:
            return pull.base.sha
        if head != pull.head.sha and pull.head.sha in parents[1:]:
            return parent  # the payload's base can be stale
        if head not in (pull.head.sha, job.context.sha) or head == pull.base.sha:
            raise _wrong(head, pull.number)
        if head != pull.head.sha and job.context.event == "pull_request_target":
            raise _wrong(head, pull.number)
        if head != pull.head.sha and len(parents) == 2:
            return parent
    if trigger.kind == "baseline":
        return payload.before if payload.before and payload.before.strip("0") else parent
    fork_point = commits.merge_base(job.api, trigger.target or "", head)
    return parent if fork_point == head else fork_point


def _wrong(head: str, number: int) -> WrongWorkspace:
    return WrongWorkspace(
        f"the workspace has commit {head[:7]}, which is neither the head of pull request {number} "
        "nor its merge. Use `on: pull_request`, and actions/checkout with no `ref`."
    )

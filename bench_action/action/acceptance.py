"""What a pull request's label accepts, once its description has narrowed that."""

from collections.abc import Iterator

from bench_action.action.job import Job
from bench_action.action.stored import Plan
from bench_action.github import edits, pulls
from bench_action.github.api import GitHubError
from bench_action.github.model import Pull
from bench_action.policy import Allowance
from bench_action.report import allowing
from bench_action.report.allowing import Reading

_LOST = "The description that was labelled is gone from its history, so nothing is accepted."
_WIDENED = "The description was edited after it was labelled, and accepts no more than it did then."


def enter(job: Job, plan: Plan) -> None:
    label = job.inputs.accept_label
    for pull in _pulls(job, plan):
        reading = allowing.read(pull.body or "", label)
        if pull.has_label(label):
            reading = _as_labelled(job, pull, reading, plan)
            plan.accept |= not reading.narrows
            plan.accept_only += reading.allowances
            plan.warnings += reading.faults
        elif reading.allowances:
            plan.warnings.append(f"The description accepts nothing without the label `{label}`.")
    if plan.accept:
        plan.accept_only = []


def _pulls(job: Job, plan: Plan) -> Iterator[Pull]:
    try:
        if job.duty.pull:
            yield pulls.current(job.api, job.duty.pull)
        elif job.duty.kind == "baseline":
            yield from pulls.merged_as(job.api, job.context.sha)
    except GitHubError as error:
        if pull := job.context.payload.pull_request:
            yield pull
        elif job.duty.pull:
            advice = error.advice("pull-requests: read")
            plan.warnings.append(
                f"The label `{job.inputs.accept_label}` could not be read: {advice}"
            )


def _as_labelled(job: Job, pull: Pull, now: Reading, plan: Plan) -> Reading:
    """An author can edit the description and cannot add a label, so a later edit only narrows."""
    label = job.inputs.accept_label
    if not pull.node_id:
        return now
    try:
        text = edits.as_labelled(job.api, pull, label)
    except GitHubError as error:
        plan.warnings.append(
            "The description counts as it is, since its edits could not be read: "
            + error.advice("pull-requests: read")
        )
        return now
    remedy = f"To accept it as it is now, remove the label `{label}` and add it again."
    if text is None:
        return Reading([], [f"{_LOST} {remedy}"])
    then = allowing.read(text, label)
    kept = _common(then.allowances, now.allowances) if now.narrows else then.allowances
    if not then.narrows or (now.narrows and kept == now.allowances):
        return now
    return Reading(kept, [f"{_WIDENED} {remedy}", *now.faults])


def _common(then: list[Allowance], now: list[Allowance]) -> list[Allowance]:
    """`now` if it asks for no more. A sized line that is gone may have been another's exception."""
    limits = {one.pattern: one.limit for one in sorted(then, key=lambda one: -one.limit)}
    is_within = all(one.limit <= limits.get(one.pattern, -1) for one in now)
    loosest = max((one.limit for one in now if set(one.pattern) & set("*?[")), default=0)
    gone = limits.keys() - {one.pattern for one in now}
    return now if is_within and all(limits[pattern] >= loosest for pattern in gone) else then

"""What a pull request's label accepts, once its description has narrowed that."""

from dataclasses import dataclass, field

from bench_action.action.job import Job
from bench_action.github import edits, pulls
from bench_action.github.api import GitHubError
from bench_action.github.model import Pull
from bench_action.policy import Allowance
from bench_action.report import accept_lines
from bench_action.report.accept_lines import AcceptLines

_LOST = "The description that was labelled is gone from its history, so nothing is accepted."
_UNREAD = "Nothing is accepted, since the description's edits could not be read"
_WIDENED = "The description was edited after it was labelled, and accepts no more than it did then."


@dataclass(frozen=True)
class Acceptance:
    everything: bool = False
    only: list[Allowance] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def of_event(job: Job) -> Acceptance:
    """Of the event's pull request, or of those that a push merged."""
    if job.trigger.pull:
        return of_pull(job, job.trigger.pull)
    try:
        merged = pulls.merged_as(job.api, job.context.sha) if job.trigger.kind == "baseline" else []
    except GitHubError:
        merged = []
    parts = [_read(job, pull) for pull in merged]
    warnings = [text for part in parts for text in part.warnings]
    if any(part.everything for part in parts):
        return Acceptance(everything=True, warnings=warnings)
    return Acceptance(only=[one for part in parts for one in part.only], warnings=warnings)


def of_pull(job: Job, number: int) -> Acceptance:
    try:
        return _read(job, pulls.current(job.api, number))
    except GitHubError as error:
        if pull := job.context.payload.pull_request:
            return _read(job, pull)
        label, advice = job.inputs.accept_label, error.advice("pull-requests: read")
        return Acceptance(warnings=[f"The label `{label}` could not be read: {advice}"])


def _read(job: Job, pull: Pull) -> Acceptance:
    label = job.inputs.accept_label
    reading = accept_lines.read(pull.body or "", label)
    if pull.has_label(label):
        reading = _as_labelled(job, pull, reading)
        return Acceptance(not reading.narrows, reading.allowances, reading.faults)
    if reading.allowances:
        warning = f"The description accepts nothing without the label `{label}`."
        return Acceptance(warnings=[warning])
    return Acceptance()


def _as_labelled(job: Job, pull: Pull, now: AcceptLines) -> AcceptLines:
    """An author can edit the description and cannot add a label, so a later edit only narrows."""
    label, event = job.inputs.accept_label, job.context.payload
    if not pull.node_id:
        return now
    remedy = f"To accept it as it is now, remove the label `{label}` and add it again."
    try:
        text = edits.as_labelled(job.api, pull, label)
    except GitHubError as error:
        if not (event.pull_request and event.adds_label(label)):
            cause = error.advice("pull-requests: read")
            return AcceptLines([], [f"{_UNREAD}: {cause} Re-run this job."])
        text = event.pull_request.body or ""  # as it was when the label started this run
    if text is None:
        return AcceptLines([], [f"{_LOST} {remedy}"])
    then = accept_lines.read(text, label)
    kept = _common(then.allowances, now.allowances) if now.narrows else then.allowances
    if not then.narrows or (now.narrows and kept == now.allowances):
        return now
    return AcceptLines(kept, [f"{_WIDENED} {remedy}", *now.faults])


def _common(then: list[Allowance], now: list[Allowance]) -> list[Allowance]:
    """`now` if it asks for no more. A sized line that is gone may have been another's exception."""
    limits = {one.pattern: one.limit for one in sorted(then, key=lambda one: -one.limit)}
    is_within = all(one.limit <= limits.get(one.pattern, -1) for one in now)
    loosest = max((one.limit for one in now if set(one.pattern) & set("*?[")), default=0)
    gone = limits.keys() - {one.pattern for one in now}
    return now if is_within and all(limits[pattern] >= loosest for pattern in gone) else then

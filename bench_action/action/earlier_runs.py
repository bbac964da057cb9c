"""Reads the verdicts that earlier runs of this workflow reached on a pull request's head."""

import contextlib
import hashlib
import json
from collections.abc import Iterator

from bench_action import __version__
from bench_action.action import names
from bench_action.action.job import Job
from bench_action.action.stored import Plan, Verdict
from bench_action.errors import UserError
from bench_action.github import artifacts, pulls, runs
from bench_action.github.model import Artifact
from bench_action.results import storage
from bench_action.verdict.model import Report

_MOST_RUNS = 5


def question(job: Job, plan: Plan) -> str:
    """A digest of all that decides a verdict: the commits, the inputs and what is accepted."""
    decided = plan.model_dump(mode="json", include={"commit", "base", "accept", "accept_only"})
    text = json.dumps([__version__, decided, job.inputs.model_dump(mode="json")])
    return hashlib.sha256(text.encode()).hexdigest()


def reusable(job: Job, plan: Plan) -> tuple[int, Verdict] | None:
    """For a run that an unrelated label started: a run that answered the same question.

    The workflow cannot skip such a run, because a skipped job satisfies a required check.
    """
    label = job.context.payload.label
    is_unrelated = label and label.name.casefold() != job.inputs.accept_label.casefold()
    if not is_unrelated or job.context.attempt > 1:
        return None
    with contextlib.suppress(UserError):  # measuring again is always right
        for run_id, uploads in _uploads(job, job.trigger.head):
            for upload in uploads:
                if upload.name == job.names.verdict:
                    verdict = _read(job, upload)
                    if verdict.question == plan.question and not verdict.failures:
                        return run_id, verdict
    return None


def reports_of_pull(job: Job, number: int) -> list[Report]:
    """Those of the newest run on its head that reached a whole verdict."""
    for _, uploads in _uploads(job, pulls.current(job.api, number).head.sha):
        verdicts = [_read(job, one) for one in uploads if one.name.startswith(names.VERDICT)]
        if verdicts and not any(verdict.failures for verdict in verdicts):
            return [report for verdict in verdicts for report in verdict.reports.values()]
    return []


def _uploads(job: Job, head: str) -> Iterator[tuple[int, list[Artifact]]]:
    found = runs.of_pull(job.api, job.context.workflow, head)
    for run in [run for run in found if run.id != job.context.run_id][:_MOST_RUNS]:
        yield run.id, artifacts.of_run(job.api, run.id)


def _read(job: Job, upload: Artifact) -> Verdict:
    text = artifacts.read(job.api, upload).get("verdict.json", "")
    return storage.parse(Verdict, text, upload.name)

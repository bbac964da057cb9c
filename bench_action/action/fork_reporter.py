"""On workflow_run: posts the verdicts of a run whose own token could not.

A fork wrote the artifacts. They are size-limited data for the model, and are rendered anew; where
they are posted follows from what GitHub says of the run.
"""

from bench_action.action import names
from bench_action.action.job import Job
from bench_action.action.posting import Posting
from bench_action.action.stored import Verdict
from bench_action.errors import UserError
from bench_action.github import artifacts, pulls, runner
from bench_action.github.api import GitHubError, TransientError
from bench_action.github.model import Artifact, Run
from bench_action.results import storage

MOST_VERDICTS = 20
VERDICT_BYTES = 32 << 20


def publish(job: Job) -> list[Verdict]:
    run = job.context.payload.workflow_run
    assert run
    if run.event != "pull_request" or run.conclusion in ("cancelled", "skipped", "action_required"):
        runner.say("Nothing to post: only a pull request's finished run needs a reporter.")
        return []
    try:
        uploads = artifacts.of_run(job.api, run.id)
    except GitHubError as error:
        advice = error.advice("actions: read")
        raise UserError(f"the run's verdicts cannot be listed: {advice}") from None
    stored = [upload for upload in uploads if upload.name.startswith(names.VERDICT)]
    if not stored and job.context.is_enterprise_server:
        raise UserError(
            "GitHub Enterprise Server does not support the actions/upload-artifact that stores a "
            "verdict, so none can be passed on. Remove this workflow: a fork's job summary has "
            "the report."
        )
    if not stored:
        raise UserError(
            f"run {run.id} left no verdict. See its log; a matrix needs a job with `report: true`."
        )
    if len(stored) > MOST_VERDICTS:
        runner.warn(f"Only {MOST_VERDICTS} verdicts are posted. Merge them with `report: true`.")

    verdicts, refusals = [], []
    for upload in stored[:MOST_VERDICTS]:
        try:
            verdicts.append(_read(job, upload))
            if not verdicts[-1].is_cancelled:
                _post(job, run, verdicts[-1], uploads)
        except UserError as error:
            remedy = ". Re-run this job." if isinstance(error, TransientError) else ""
            refusals.append(f"{error}{remedy}")
    if refusals:
        raise UserError(f"a verdict was not posted: {refusals[0]}")
    return verdicts


def _read(job: Job, upload: Artifact) -> Verdict:
    text = artifacts.read(job.api, upload, VERDICT_BYTES).get("verdict.json", "")
    verdict = storage.parse(Verdict, text, upload.name)
    try:
        verdict.apply_fail_on("critical")  # the headline must follow from the rows
    except (ValueError, ArithmeticError):
        raise UserError(f"{upload.name}: holds figures that cannot be shown.") from None
    return verdict


def _post(job: Job, run: Run, verdict: Verdict, uploads: list[Artifact]) -> None:
    page = next((a for a in uploads if a.name == names.REPORT + verdict.key), None)
    url = f"{job.context.url}/actions/runs/{run.id}/artifacts/{page.id}" if page else None
    posting = Posting(job, verdict, (run.id, run.run_attempt), run.head_sha, url)
    try:
        posting.summary()
    except (ValueError, ArithmeticError, LookupError):
        raise UserError("the artifact holds figures that cannot be shown.") from None
    posting.check_run()
    if pull := pulls.of_run(job.api, run, verdict.pull):
        posting.comment_on_pull(pull.number)
    else:
        runner.say("No open pull request has this commit as its head, so none gets a comment.")

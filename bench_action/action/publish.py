"""The last stage: posts the verdict, and gives the exit status that is the gate."""

from bench_action.action import fork_reporter
from bench_action.action.job import Job
from bench_action.action.posting import Posting
from bench_action.action.stored import Folder, Verdict
from bench_action.errors import UserError
from bench_action.github import runner
from bench_action.report import markdown
from bench_action.results import storage


def publish(job: Job, folder: Folder) -> int:
    if job.trigger.kind == "fork_report":
        verdicts = fork_reporter.publish(job)
        _set_outputs(all(verdict.passed for verdict in verdicts), None)
        return 0
    verdict = _verdict(job, folder)
    _set_outputs(verdict.passed, folder)
    post(job, verdict)
    if job.trigger.kind == "baseline" and job.data_branch:
        for name, entry in verdict.entries.items():
            try:
                job.data_branch.append(name, entry)
            except (UserError, OSError) as error:
                runner.warn(f"The run was not added to the history branch: {error}")
    return verdict.exit_status


def post(job: Job, verdict: Verdict) -> None:
    """Where it goes follows from the event alone: benchmarks could have rewritten any file."""
    inputs, context, trigger = job.inputs, job.context, job.trigger
    attempt = (context.run_id, context.attempt)
    posting = Posting(job, verdict, attempt, trigger.head, inputs.report_url)
    if inputs.summary_always:
        posting.summary()
    if not (inputs.is_part or verdict.is_cancelled):
        posting.check_run()
        if trigger.kind == "pull_request" and trigger.pull:
            posting.comment_on_pull(trigger.pull)
        elif trigger.kind != "queue" and (inputs.comment_always or inputs.comment_on_alert):
            posting.comment_on_commit()
    about = markdown.WorkflowInfo(failures=verdict.failures)
    (runner.error if verdict.exit_status else runner.say)(
        markdown.title(verdict.reports, about, 600)
    )


def _verdict(job: Job, folder: Folder) -> Verdict:
    if not folder.verdict.exists():
        return job.failed("measuring ended without a verdict. See the log of the step before.")
    try:
        stored = storage.load(Verdict, folder.verdict)
    except UserError as error:
        return job.failed(str(error))
    return stored.model_copy(update={"key": job.names.key, "name": job.inputs.name})


def _set_outputs(passed: bool, folder: Folder | None) -> None:
    report = str(folder.json) if folder and folder.json.is_file() else ""
    try:
        runner.set_outputs({"verdict": "pass" if passed else "fail", "report": report})
    except OSError as error:
        runner.warn(f"The step's outputs were not set: {error.strerror}.")

"""`bench-action report`: the final job of a matrix, or a fork's reporter, as one command."""

import contextlib
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from bench_action import report as reports
from bench_action.action import fork_reporter, merge
from bench_action.action.fetch import cancelled_jobs, download_parts
from bench_action.action.inputs import Inputs
from bench_action.action.job import Job
from bench_action.action.publish import post
from bench_action.action.stored import Verdict
from bench_action.errors import UserError
from bench_action.github.context import Context
from bench_action.github.token import Token
from bench_action.report import grid, html, markdown, safe


def report(paths: Sequence[Path], expect: Sequence[str], posts: bool) -> Verdict | None:
    """The merged verdict; `None` on workflow_run, where the other run's are passed on."""
    if not (paths or posts):
        raise UserError("name the verdicts to merge: files, or folders of downloaded artifacts.")
    inputs, verdict = Inputs.from_environment(), Verdict(key="report")
    job = Job(inputs, Context.from_environment(), Token.take()) if posts else None
    # Standard output is for the report. The runner reads its commands from both streams.
    with contextlib.redirect_stdout(sys.stderr), tempfile.TemporaryDirectory() as scratch:
        if job and job.trigger.kind == "fork_report":
            if paths:
                raise UserError("on workflow_run the verdicts come from that run. Name no PATH.")
            fork_reporter.publish(job)
            return None
        if job:
            verdict = Verdict(key=job.names.key, name=inputs.name)
            verdict.failures = [] if paths else download_parts(job, Path(scratch))
        merge.into(verdict, merge.read(paths or [Path(scratch)]), expect, None)
        if job:
            merge.note_cancelled(verdict, cancelled_jobs(job), expect)
        verdict.apply_fail_on(inputs.fail_on)
        if job:
            post(job, verdict)
    return verdict


def render(verdict: Verdict, format: reports.Format, screen: grid.Screen) -> str:
    if format == "github-summary":
        return markdown.render(verdict.reports, markdown.WorkflowInfo(failures=verdict.failures))
    if format == "html":
        return html.render(verdict.reports, markdown.WorkflowInfo(failures=verdict.failures))
    if format != "terminal":
        return reports.render(merge.as_one(verdict), format)
    parts = [
        f"{safe.line(job)}\n{reports.render(report, format, screen=screen)}"
        for job, report in verdict.reports.items()
    ]
    return "\n".join([*parts, *(f"error: {safe.line(text)}\n" for text in verdict.failures)])

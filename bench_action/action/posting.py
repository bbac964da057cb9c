"""Puts a verdict where people see it. Nothing that fails here changes the verdict."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from bench_action.action import annotations, names
from bench_action.action.inputs import Comments
from bench_action.action.job import Job
from bench_action.action.stored import Verdict
from bench_action.github import check, pulls, runner
from bench_action.github.api import GitHubError, TransientError
from bench_action.github.comment import JobComment, Thread
from bench_action.github.context import RunAttempt
from bench_action.report import markdown, safe
from bench_action.report.view import View
from bench_action.units import some_of

_WORKFLOW_ACCOUNT = "github-actions[bot]"
_LOGGED_ANNOTATIONS = 10  # all that GitHub shows of a step


@dataclass(frozen=True)
class Posting:
    job: Job
    verdict: Verdict
    attempt: RunAttempt
    """Of the run that reached the verdict."""
    commit: str
    report_url: str | None = None

    def summary(self) -> None:
        try:
            runner.add_summary(self._text(markdown.SUMMARY_LIMIT))
        except OSError as error:
            runner.warn(f"The job summary was not written: {error.strerror}.")

    def comment_on_pull(self, number: int) -> None:
        if self._comments == "never":
            return
        with contextlib.suppress(GitHubError):  # the comment's own attempt still guards it
            if pulls.current(self.job.api, number).head.sha != self.commit:
                runner.say("The pull request has a newer commit, whose run writes the comment.")
                return
        self._comment(Thread.of_pull(number), "pull-requests: write")

    def comment_on_commit(self) -> None:
        self._comment(Thread.of_commit(self.commit), "contents: write")

    def check_run(self) -> None:
        verdict = self.verdict
        found = annotations.of(verdict)
        result = check.NewCheckRun(
            name=names.check_name(safe.line(verdict.name)),
            conclusion=self._conclusion,
            title=markdown.title(verdict.reports, self._workflow_info()),
            summary=self._text(),
            url=self._run_url,
            annotations=found,
        )
        with self._warning_on_failure("check", "checks: write"):
            check.post(self.job.api, result, self.commit, verdict.key, self.attempt)
            return
        if self.job.trigger.kind != "fork_report":  # whose own log belongs to another commit
            for annotation in found[:_LOGGED_ANNOTATIONS]:
                runner.annotate(annotation)

    def _comment(self, thread: Thread, permission: str) -> None:
        wanted = {"always": True, "on-change": self._has_news, "on-alert": self._has_alert}
        text = self._text(mentions=self.job.inputs.mentions if self._has_regression else [])
        with self._warning_on_failure("comment", permission):
            # One that exists is always brought up to date, or an old failure would stay.
            may_create = wanted.get(self._comments, False)
            comment = JobComment(self.job.api, thread, self.verdict.key)
            author = comment.post(text, self.attempt, may_create)
            teams = [f"@{login}" for login in self.job.inputs.mentions if "/" in login]
            if teams and author and author.login == _WORKFLOW_ACCOUNT:
                runner.warn(
                    f"The workflow's token cannot mention a team, so {some_of(teams)} will not be "
                    "notified. List users in `mention`, or give `github-token` the token of an "
                    "app that may read the organisation's members."
                )

    @contextlib.contextmanager
    def _warning_on_failure(self, what: str, permission: str) -> Iterator[None]:
        try:
            yield
        except GitHubError as error:
            pull = self.job.context.payload.pull_request
            is_refusal = error.status == 403 and not isinstance(error, TransientError)
            if is_refusal and pull and pull.is_fork:
                runner.say(f"A fork's token cannot post the {what}; a workflow_run reporter can.")
            elif is_refusal and what == "check" and self.job.inputs.tool:
                runner.say(f"For a check with the report, give the job `{permission}`.")
            else:
                runner.warn(f"The {what} was not posted: {error.advice(permission)}")

    @property
    def _comments(self) -> Comments:
        inputs = self.job.inputs
        defers = self.job.trigger.kind == "fork_report" and inputs.comment is None
        return self.verdict.comments if defers else inputs.comments

    @property
    def _conclusion(self) -> check.Conclusion:
        if self.verdict.exit_status:
            return "failure"
        statuses = {view.status for view in self._views}
        return "neutral" if statuses & {"failed", "neutral"} else "success"

    @cached_property
    def _views(self) -> list[View]:
        return [View(report) for report in self.verdict.reports.values()]

    @property
    def _has_regression(self) -> bool:
        return any(
            view.having("regressed")
            or view.drifted
            or any(line.row.fails and not line.is_broken for line in view.lines)
            for view in self._views
        )

    @property
    def _has_alert(self) -> bool:
        return self._has_regression or not self.verdict.passed

    @property
    def _has_news(self) -> bool:
        return self._has_alert or any(
            view.having("improved", "accepted")
            or view.report.policy
            or any(rule.passed is False for rule in view.report.verify)
            for view in self._views
        )

    @property
    def _run_url(self) -> str:
        return f"{self.job.context.url}/actions/runs/{self.attempt[0]}"

    def _text(self, limit: int = markdown.COMMENT_LIMIT, mentions: list[str] | None = None) -> str:
        return markdown.render(self.verdict.reports, self._workflow_info(mentions), limit)

    def _workflow_info(self, mentions: list[str] | None = None) -> markdown.WorkflowInfo:
        verdict = self.verdict
        notes = []
        if not verdict.passed and not verdict.exit_status:
            notes.append("With `fail-on: never`, this does not fail the job.")
        return markdown.WorkflowInfo(
            name=verdict.name or None,
            source_url=f"{self.job.context.url}/blob/{self.commit}",
            report_url=self.report_url,
            run_url=self._run_url,
            label=self.job.inputs.accept_label,
            failures=verdict.failures,
            notes=notes,
            mentions=mentions or (),
        )

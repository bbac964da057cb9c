"""A workflow's runs, and their jobs."""

from urllib.parse import quote

from bench_action.github.api import Api
from bench_action.github.model import Run, RunJob


def of_pull(api: Api, workflow: str, head: str) -> list[Run]:
    """The workflow's runs for a pull request's head commit, newest first."""
    path = f"actions/workflows/{quote(workflow, safe='')}/runs"
    found = api.page(Run, path, "workflow_runs", head_sha=head, event="pull_request")
    return sorted(found, key=lambda run: -run.id)


def cancelled_jobs(api: Api, run_id: int) -> list[str]:
    """Their names. GitHub counts a job that ran out of time among them."""
    jobs = api.each(RunJob, f"actions/runs/{run_id}/jobs", "jobs", pages=10)
    return [job.name for job in jobs if job.conclusion == "cancelled"]

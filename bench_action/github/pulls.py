"""Finds the pull request that a run or a commit belongs to."""

from bench_action.github.api import Api
from bench_action.github.model import Pull, Run


def current(api: Api, number: int) -> Pull:
    """As it is now. A payload shows it as it was, also in a re-run."""
    return api.get(Pull, f"pulls/{number}")


def merged_as(api: Api, commit: str) -> list[Pull]:
    return [pull for pull in api.page(Pull, f"commits/{commit}/pulls") if pull.merged_at]


def of_run(api: Api, run: Run, claimed: int | None) -> Pull | None:
    """The open pull request whose head the run measured.

    What the run's artifact claims only chooses among pull requests from that very commit.
    """
    source = run.head_repository
    if not (source and source.owner and run.head_branch):
        return None
    listing = api.page(Pull, "pulls", state="open", head=f"{source.owner.login}:{run.head_branch}")
    own = [
        pull
        for pull in listing
        if pull.head.sha == run.head_sha and pull.head.repo and pull.head.repo.id == source.id
    ]
    return next((pull for pull in own if pull.number == claimed), own[0] if own else None)

"""Ancestry, which a shallow checkout cannot tell."""

from urllib.parse import quote

from bench_action.github.api import PAGE, Api
from bench_action.github.model import Ancestry, Commit

RECENT = PAGE


def distances(api: Api, commit: str) -> dict[str, int]:
    """The commit and its recent ancestors, each with its place among them."""
    return {c.sha: index for index, c in enumerate(api.page(Commit, "commits", sha=commit))}


def merge_base(api: Api, one: str, other: str) -> str:
    path = f"compare/{quote(one)}...{quote(other)}"
    return api.get(Ancestry, path, per_page=1).merge_base_commit.sha

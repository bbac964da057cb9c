"""Which entries of a merge queue a merge group holds."""

import re
from typing import NamedTuple
from urllib.parse import quote

from bench_action.github.api import Api
from bench_action.github.model import GitRef, MergeGroup


class Entry(NamedTuple):
    pull: int
    commit: str
    """The queue's commit, which holds this pull request and all those ahead of it."""


def parse_branch(name: str) -> tuple[int, str] | None:
    """An entry's branch is named for its pull request, and for the commit that it is built on."""
    match = re.search(r"/pr-(\d+)-([0-9a-f]+)$", name)
    return (int(match[1]), match[2]) if match else None


def ahead(api: Api, group: MergeGroup, merged: str) -> list[Entry]:
    """The entries between `merged`, which the target branch has, and the group's own, in order."""
    if group.base_sha == merged:
        return []
    prefix = f"heads/gh-readonly-queue/{group.base_ref.removeprefix('refs/heads/')}/"
    refs = api.whole_list(GitRef, f"git/matching-refs/{quote(prefix)}")
    by_commit = {ref.object.sha: parse_branch(ref.ref) for ref in refs}
    found, commit = [], group.base_sha
    while commit != merged and (parsed := by_commit.pop(commit, None)):
        found.append(Entry(parsed[0], commit))
        commit = parsed[1]
    return found[::-1]

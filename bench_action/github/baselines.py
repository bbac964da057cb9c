"""Finds the baseline nearest to a commit, among runs that can be trusted.

The search goes from commits to runs to artifacts, so its cost does not depend on how many
artifacts the repository has. An artifact holds a file for each device, each with its history.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import PurePosixPath
from urllib.parse import quote

from bench_action.errors import UserError
from bench_action.github import artifacts, commits
from bench_action.github.api import PAGE, Api, GitHubError, TransientError
from bench_action.github.event import BRANCH_EVENTS
from bench_action.github.model import Artifact, Run
from bench_action.history.timeline import created_utc, merged
from bench_action.results import baseline, storage
from bench_action.results.model import Results

_RUNS_ASKED = 5  # one by one; further back, the repository's list is searched by name
_RUNS_RECONCILED = 8
_DOWNLOADS = 4
_PAGES = 3


@dataclass(frozen=True)
class Query:
    commit: str
    branches: Sequence[str]
    workflow: str
    artifact: str
    """The name that this job's baseline is uploaded under."""
    relatives: tuple[str, ...]
    """Failing that, how other jobs' names begin that may hold one: a job can be renamed."""
    prefix: str
    """Of the files in an artifact that are this job's."""
    own_run: int
    before: datetime | None = None
    """Ignore later uploads, so that jobs that start at different times find the same."""
    whole_history: bool = False
    """Also take in runs that the nearest one never saw, because they ran at the same time."""


@dataclass
class Found:
    by_device: dict[str, Results] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    is_complete: bool = True
    """GitHub answered every question, so what was not found does not exist."""

    def add(self, results: Results) -> None:
        """Nearer runs are added first; a further one only lends its history."""
        key = results.device.key if results.device else ""
        nearer = self.by_device.setdefault(key, results)
        if nearer is not results:
            own = baseline.entry(nearer)
            history = merged(nearer.history, baseline.timeline(results))
            earlier = [
                e for e in history if (e.commit, created_utc(e)) != (own.commit, created_utc(own))
            ]
            self.by_device[key] = nearer.but(history=earlier)

    def commits(self) -> set[str | None]:
        stored = self.by_device.values()
        return {r.commit for r in stored} | {e.commit for r in stored for e in r.history}


def find(api: Api, query: Query) -> Found:
    search = _Search(api, query)
    try:
        for branch in query.branches:
            if not search.found.by_device:
                search.walk(branch)
    except GitHubError as error:
        search.found.is_complete = False
        search.found.warnings.append(
            f"The search for a baseline was cut short: {error.advice('actions: read')}"
        )
    return search.found


class _Search:
    def __init__(self, api: Api, query: Query) -> None:
        self._api = api
        self._query = query
        self._downloads = 0
        self._by_run: dict[int | None, Artifact] | None = None
        self.found = Found()

    def walk(self, branch: str) -> None:
        query = self._query
        runs = self._nearest_runs(branch)
        relatives: list[Artifact] = []
        for index, run in enumerate(runs):
            uploads = (
                artifacts.of_run(self._api, run.id) if index < _RUNS_ASKED else self._listed(run)
            )
            self._take([a for a in uploads if a.name == query.artifact])
            if self.found.by_device or self._downloads >= _DOWNLOADS:
                break
            relatives = relatives or [
                a
                for a in uploads
                if a.name != query.artifact and a.name.startswith(query.relatives)
            ]
        if not self.found.by_device:
            self._take(relatives[:_DOWNLOADS])
        elif query.whole_history:
            recent = itertools.islice(runs, _RUNS_RECONCILED)
            unseen = (run for run in recent if run.head_sha not in self.found.commits())
            for run in itertools.islice(unseen, _DOWNLOADS):
                uploads = artifacts.of_run(self._api, run.id)
                self._take([a for a in uploads if a.name == query.artifact])

    def _nearest_runs(self, branch: str) -> Iterator[Run]:
        """The trusted runs of the commit and its ancestors, nearest first."""
        query = self._query
        path = f"actions/workflows/{quote(query.workflow, safe='')}/runs"
        distance: dict[str, int] = {}
        trusted: list[Run] = []
        try:
            listing = self._api.each(Run, path, "workflow_runs", pages=_PAGES, branch=branch)
            for count, run in enumerate(listing, 1):
                if self._is_trusted(run, branch):
                    trusted.append(run)
                    distance = distance or commits.distances(self._api, query.commit)
                if count % PAGE == 0 and any(run.head_sha in distance for run in trusted):
                    break
        except GitHubError as error:
            if error.status == 404:  # the workflow has not reached the default branch yet
                return
            raise
        trusted.sort(key=lambda run: (distance.get(run.head_sha, 0), -run.id))
        yield from (run for run in trusted if run.head_sha in distance)
        # A nightly baseline can lie further back than one page of commits.
        if len(distance) >= commits.RECENT:
            for run in [run for run in trusted if run.head_sha not in distance][:2]:
                if commits.merge_base(self._api, run.head_sha, query.commit) == run.head_sha:
                    yield run

    def _is_trusted(self, run: Run, branch: str) -> bool:
        return (
            run.event in BRANCH_EVENTS
            and not run.is_fork
            and run.head_branch == branch
            and PurePosixPath(run.path.partition("@")[0]).name == self._query.workflow
            and run.id != self._query.own_run
        )

    def _listed(self, run: Run) -> list[Artifact]:
        if self._by_run is None:
            listing = self._api.each(
                Artifact, "actions/artifacts", "artifacts", pages=_PAGES, name=self._query.artifact
            )
            self._by_run = {a.workflow_run.id: a for a in listing if a.workflow_run}
        return [self._by_run[run.id]] if run.id in self._by_run else []

    def _take(self, uploads: Sequence[Artifact]) -> None:
        before = self._query.before
        for artifact in uploads:
            if artifact.expired or (before and (artifact.created_at or before) > before):
                continue
            self._downloads += 1
            try:
                for name, text in artifacts.read(self._api, artifact).items():
                    if name.startswith(self._query.prefix):
                        self.found.add(storage.parse(Results, text, f"{artifact.name}/{name}"))
            except UserError as error:
                self.found.is_complete &= not isinstance(error, TransientError)
                self.found.warnings.append(f"A baseline was passed over: {error}")

"""The parts of GitHub's replies and payloads that are used. The rest is ignored."""

from datetime import datetime
from typing import Annotated

from pydantic import Field

from bench_action.results.model import Model

Sha = Annotated[str, Field(pattern=r"^[0-9a-f]{40,64}$")]


class User(Model):
    login: str
    type: str = "User"


class Repository(Model):
    id: int
    default_branch: str | None = None
    owner: User | None = None


class Label(Model):
    name: str


class Branch(Model):
    ref: str
    sha: Sha
    repo: Repository | None = None
    """`None` for a fork that was deleted."""


class Pull(Model):
    number: int
    head: Branch
    base: Branch
    labels: list[Label] = []
    body: str | None = None
    node_id: str = ""
    merged_at: datetime | None = None

    @property
    def is_fork(self) -> bool:
        return not (self.head.repo and self.base.repo and self.head.repo.id == self.base.repo.id)

    def has_label(self, name: str) -> bool:
        return any(label.name.casefold() == name.casefold() for label in self.labels)


class MergeGroup(Model):
    head_sha: Sha
    head_ref: str
    base_sha: Sha
    base_ref: str


class Run(Model):
    id: int
    event: str
    path: str = ""
    head_sha: Sha
    head_branch: str | None = None
    run_attempt: int = 1
    conclusion: str | None = None
    created_at: datetime
    repository: Repository
    head_repository: Repository | None = None

    @property
    def is_fork(self) -> bool:
        return self.head_repository is None or self.head_repository.id != self.repository.id


class RunJob(Model):
    name: str
    conclusion: str | None = None


class Reference(Model):
    id: int | None = None


class Artifact(Model):
    id: int
    name: str
    size_in_bytes: int
    expired: bool
    created_at: datetime | None = None
    digest: str | None = None
    workflow_run: Reference | None = None


class Commit(Model):
    sha: Sha


class GitRef(Model):
    ref: str
    object: Commit


class Ancestry(Model):
    merge_base_commit: Commit


class Comment(Model):
    id: int
    body: str = ""
    user: User | None = None


class CheckRun(Model):
    id: int
    external_id: str | None = None
    conclusion: str | None = None


class Payload(Model):
    """The file at GITHUB_EVENT_PATH."""

    action: str | None = None
    label: Label | None = None
    """The one that was added or removed."""
    repository: Repository | None = None
    pull_request: Pull | None = None
    merge_group: MergeGroup | None = None
    workflow_run: Run | None = None
    before: Sha | None = None

    def adds_label(self, name: str) -> bool:
        added = self.label.name if self.label and self.action == "labeled" else None
        return added is not None and added.casefold() == name.casefold()

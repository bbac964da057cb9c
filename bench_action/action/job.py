"""What the stages that talk to GitHub share."""

from dataclasses import dataclass
from functools import cached_property

from bench_action.action.inputs import Inputs
from bench_action.action.names import JobNames
from bench_action.action.stored import Verdict
from bench_action.github import event
from bench_action.github.api import Api
from bench_action.github.context import Context
from bench_action.github.model import Repository
from bench_action.github.token import Token
from bench_action.history.branch import DataBranch


@dataclass(frozen=True)
class Job:
    inputs: Inputs
    context: Context
    token: Token

    @cached_property
    def api(self) -> Api:
        return Api(self.context.api_url, self.context.repository, self.token)

    @cached_property
    def names(self) -> JobNames:
        return JobNames(self.inputs, self.context)

    @cached_property
    def trigger(self) -> event.Trigger:
        return event.trigger(self.context, self.baseline_branches, self._default_branch)

    @property
    def baseline_branches(self) -> list[str]:
        return self.inputs.baseline_branch or [self._default_branch]

    @property
    def credential(self) -> dict[str, str]:
        return self.token.for_git(self.context.server_url)

    @property
    def data_branch(self) -> DataBranch | None:
        branch = self.inputs.history_branch
        return DataBranch(self.context.url, branch, self.credential) if branch else None

    def failed(self, cause: str) -> Verdict:
        """The verdict of this job when it could not run."""
        names, pull = self.names, self.context.payload.pull_request
        number, failures = pull and pull.number, [f"Could not run: {cause}"]
        return Verdict.of(
            self.inputs, key=names.key, label=names.label, pull=number, failures=failures
        )

    @cached_property
    def _default_branch(self) -> str:
        repository = self.context.payload.repository
        if repository and repository.default_branch:
            return repository.default_branch
        if self.context.event == "schedule" and self.context.branch:  # its payload may be bare
            return self.context.branch
        return self.api.get(Repository, "").default_branch or "main"

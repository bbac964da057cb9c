"""The action's inputs, from INPUT_* variables. An empty one is unset."""

import os
import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, ValidationError, model_validator

from bench_action import files, git, limits
from bench_action.config import candidates
from bench_action.errors import UserError
from bench_action.policy import FailOn
from bench_action.report import safe
from bench_action.results.model import Model
from bench_action.selection import Selection
from bench_action.units import parse_percent

MOST_SHARDS = 256
"""GitHub's limit on a matrix."""

Comments = Literal["always", "on-change", "on-alert", "never"]


def _items(text: str) -> list[str]:
    """One a line; or, on a single line, between commas that are not inside brackets."""
    items = text.splitlines() if "\n" in text else re.split(r",(?![^\[(<]*[\])>])", text)
    return [item.strip() for item in items if item.strip()]


def _shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,3}) */ *(\d{1,3})", text)
    if not (match and 1 <= int(match[1]) <= int(match[2]) <= MOST_SHARDS):
        raise ValueError(f"write it as i/n, from 1/n to n/n, with n at most {MOST_SHARDS}")
    return int(match[1]), int(match[2])


def _logins(text: str) -> list[str]:
    logins = [word.removeprefix("@") for word in text.replace(",", " ").split()]
    if not all(map(safe.is_login, logins)):
        raise ValueError("list users and teams, like @user, @org/team")
    return logins


Items = Annotated[list[str], BeforeValidator(_items)]
Logins = Annotated[list[str], BeforeValidator(_logins)]
Percent = Annotated[float, BeforeValidator(parse_percent)]


class Inputs(Model):
    suite: Items = []
    config: Path | None = None
    device: str | None = None
    filter: Items = []
    group: Items = []
    tag: Items = []
    skip_tag: Items = []
    threshold: Percent | None = None
    samples: Annotated[int, Field(ge=1, le=limits.SAMPLES_PER_PROCESS)] | None = None
    time_budget: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    measure_all: bool = False
    working_directory: Path = Path()

    mode: Literal["auto", "paired", "baseline", "reach"] = "auto"
    fail_on: FailOn = "critical"
    accept_label: str = "bench-accept"
    baseline_branch: Items = []
    baseline_workflow: str | None = None
    history_branch: str | None = None

    name: Annotated[str, Field(max_length=100)] = ""
    comment: Literal["always", "on-change", "never"] | None = None
    mention: Logins = []
    shard: Annotated[tuple[int, int], BeforeValidator(_shard)] | None = None
    publish: bool = True
    report: bool = False
    expect: Items = []

    # github-action-benchmark's. Its thresholds are ratios: 200% is twice as slow.
    tool: str | None = None
    output_file_path: Path | None = None
    alert_threshold: Percent | None = None
    fail_threshold: Percent | None = None
    fail_on_alert: bool | None = None
    comment_always: bool = False
    comment_on_alert: bool = False
    summary_always: bool = True
    alert_comment_cc_users: Logins = []
    gh_pages_branch: str = "gh-pages"
    benchmark_data_dir_path: str = "dev/bench"
    external_data_json_path: Path | None = None

    # Set by action.yml.
    job_index: str = ""
    report_url: str | None = None

    @classmethod
    def from_environment(cls) -> "Inputs":
        given = {
            name.removeprefix("INPUT_").lower().replace("-", "_"): value.strip()
            for name, value in os.environ.items()
            if name.startswith("INPUT_") and value.strip()
        }
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            if not (where := error.errors()[0]["loc"]):
                raise UserError(f"{files.explain(error)}.") from None
            name, cause = str(where[0]), files.explain(error).partition(": ")[2]
            raise UserError(
                f"the input `{name.replace('_', '-')}` is {given[name][:200]!r}: "
                f"{cause.replace('Input should', 'it should')}. Correct it in the workflow."
            ) from None

    @model_validator(mode="after")
    def _refuse_contradictions(self) -> Self:
        reads_file = self.output_file_path is not None
        alert = self.alert_threshold or 0
        rules = {
            "`tool` needs `output-file-path`, the file that the tool wrote": (
                self.tool and not reads_file
            ),
            "a result file has no base to pair with. Remove `mode: paired`, or run the tool as a "
            "[[command]] in bench.toml": reads_file and self.mode == "paired",
            "`mode: reach` is for one job that runs scripts. Remove it, or `shard` and "
            "`output-file-path`": self.mode == "reach" and (self.shard or reads_file),
            "a result file cannot be split. Remove `shard`, and give each job its own `name`": (
                reads_file and self.shard
            ),
            "`report: true` is for the job that merges the others, which measures nothing. Remove "
            "`shard`, `output-file-path` and `publish` from it": (
                self.report and (self.shard or reads_file or not self.publish)
            ),
            "`expect` is for the job with `report: true`. Move it there": (
                self.expect and not self.report
            ),
            "`fail-threshold` is below `alert-threshold`. Raise it, or lower the other": (
                self.fail_threshold is not None and self.fail_threshold < alert
            ),
        }
        for complaint, is_broken in rules.items():
            if is_broken:
                raise ValueError(complaint)
        return self

    @property
    def cwd(self) -> Path:
        folder = Path(os.environ.get("GITHUB_WORKSPACE") or Path.cwd()) / self.working_directory
        if not folder.is_dir():
            raise UserError(f"{folder}: is not a folder. Check the input `working-directory`.")
        return folder.resolve()

    @property
    def selection(self) -> Selection:
        return Selection(*map(tuple, (self.filter, self.group, self.tag, self.skip_tag)))

    @property
    def config_paths(self) -> list[Path]:
        """Where the config may be, nearest first."""
        if self.config:
            return [(self.cwd / self.config).resolve()]
        return candidates(self.cwd, git.root_of(self.cwd) or self.cwd)

    @property
    def is_part(self) -> bool:
        """A final job publishes this one's verdict."""
        return self.shard is not None or not self.publish

    @property
    def comments(self) -> Comments:
        if self.comment or self.comment_always:
            return self.comment or "always"
        return "on-alert" if self.comment_on_alert else "never" if self.tool else "always"

    @property
    def mentions(self) -> list[str]:
        return [*self.mention, *self.alert_comment_cc_users]

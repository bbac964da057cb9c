"""What the stages hand to each other, and where they keep it."""

import json
import os
import shutil
import tempfile
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from bench_action import config, files
from bench_action.action.inputs import Comments, Inputs
from bench_action.errors import UserError
from bench_action.policy import Allowance, FailOn, Policy
from bench_action.results.model import FORMAT_VERSION, Evidence, HistoryEntry, Model, Results
from bench_action.verdict.gate import decide
from bench_action.verdict.model import Report

Key = Annotated[str, Field(pattern=r"^[a-z0-9-]{1,64}$")]


class Plan(Model):
    """What fetch found out, for measure."""

    format: Literal["bench-action/plan"] = "bench-action/plan"
    format_version: int = FORMAT_VERSION
    task: Literal["suite", "file", "merge", "fork_report"]
    key: Key
    label: str
    commit: str
    """What the workflow runs on."""
    source_url: str | None = None
    """The head's files are linked below it."""
    pull: int | None = None
    base: str | None = None
    base_name: str | None = None
    pairs: bool = False
    missing_base: str | None = None
    """What kept a change's base out of reach. Unless a baseline stands in, the job fails."""
    stores: bool = False
    """The results are to become the baseline."""
    accept: bool = False
    accept_only: list[Allowance] = []
    ignored: list[str] = []
    """The paths that changed, where `ignore` names them all."""
    question: str = ""
    """A digest of all that decides the verdict."""
    reused_run: int | None = None
    """The run whose verdict stands, since it answered the same question."""
    cancelled: list[str] = []
    """For a final job: the names of this run's jobs that were cancelled."""
    knows_costs: bool = True
    """It saw the same baseline as the other shards, and so splits the suite as they do."""
    history: list[HistoryEntry] = []
    """From the data branch, where no artifact had any."""
    failures: list[str] = []
    warnings: list[str] = []


class Piece(Model):
    """What the final job needs of a shard."""

    evidence: Evidence
    policy: Policy
    previous: list[Results] = []
    """The baselines that the merged results would follow. Only the first shard carries them."""


class Verdict(Model):
    """A job's outcome, as it is uploaded and published."""

    format: Literal["bench-action/verdict"] = "bench-action/verdict"
    format_version: int = FORMAT_VERSION
    key: Key
    name: Annotated[str, Field(max_length=100)] = ""
    label: str = ""
    pull: int | None = None
    comments: Comments = "always"
    """What its job asked for. A reporter does the same, unless told otherwise."""
    reports: dict[str, Report] = {}
    """By job: one, or those that were merged."""
    advisory: list[str] = []
    """The jobs whose failure does not gate."""
    failures: list[str] = []
    """Why something could not run."""
    question: str = ""
    """As in the plan."""
    is_cancelled: bool = False
    """Parts of it were. Nothing is posted, where it could hide another run's verdict."""
    shard: tuple[int, int] | None = None
    piece: Piece | None = None
    entries: dict[str, HistoryEntry] = {}
    """For the data branch, by name: the runs that became a baseline."""

    @classmethod
    def of(cls, inputs: Inputs, **fields: Any) -> "Verdict":
        return cls(name=inputs.name, comments=inputs.comments, shard=inputs.shard, **fields)

    def save(self, path: Path) -> None:
        """Unlike `storage.save`, this keeps infinite figures, so that it always reads back."""
        files.write_text(path, json.dumps(self.model_dump(mode="json"), separators=(",", ":")))

    def apply_fail_on(self, fail_on: FailOn) -> None:
        """Apply this job's `fail-on`, also to the reports that other jobs reached."""
        policy = Policy(fail_on=fail_on)
        self.reports = {job: decide(report, policy) for job, report in self.reports.items()}
        if fail_on == "never":
            self.advisory = list(self.reports)

    @property
    def passed(self) -> bool:
        reports = self.reports.values()
        return bool(reports) and not self.failures and all(r.verdict == "pass" for r in reports)

    @property
    def exit_status(self) -> int:
        if any(r.verdict == "fail" for job, r in self.reports.items() if job not in self.advisory):
            return 1
        return 2 if self.failures or not self.reports else 0


class Folder:
    def __init__(self, root: Path) -> None:
        self._root = root
        self.plan = root / "fetched/plan.json"
        self.base_config = root / "fetched/base.toml"
        self.ignored = root / "fetched/ignored"
        """Tells the launcher that nothing will run, so nothing need be installed."""
        self.reused = root / "fetched/reused.json"
        """An earlier run's verdict, which stands. It tells the launcher the same."""
        self.previous = root / "fetched/previous"
        """The baselines from artifacts."""
        self.committed = root / "fetched/committed"
        """The baselines that the base commit holds."""
        self.parts = root / "fetched/parts"
        """The verdicts to merge."""
        self.baseline = root / "baseline"
        self.verdict = root / "verdict/verdict.json"
        self.json = root / "report/report.json"
        self.html = root / "report/report.html"

    @classmethod
    def from_environment(cls) -> "Folder":
        temporary = Path(os.environ.get("RUNNER_TEMP") or tempfile.gettempdir())
        # Taken out, because benchmarks are shown BENCH_* variables.
        named = os.environ.pop("BENCH_ACTION_DIR", "")
        return cls(Path(named or temporary / "bench-action").resolve())

    def clear(self) -> None:
        """An earlier use's verdict must never be published as this one's."""
        for name in ("fetched", "baseline", "verdict", "report"):
            if (self._root / name).exists():
                shutil.rmtree(self._root / name)

    def base_settings(self) -> config.Config | None:
        """`None` where the base has no config, or a broken one, whose repair must land."""
        try:
            return config.load(self.base_config)
        except UserError:
            return None

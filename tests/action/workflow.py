"""Runs the action's stages as action.yml does, in a fresh shallow checkout of the stand-in."""

import contextlib
import io
import itertools
import json
import os
import re
import zipfile
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from bench_action import git
from bench_action.action import stages
from bench_action.run.observer import Observer
from tests.github.standin import GitHub
from tests.support import Repo


def zipped(texts):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in texts.items():
            archive.writestr(name, text)
    return data.getvalue()


def plain_results(**times):
    """Ten processes for each benchmark, within 1% of its time."""
    runs = {id: [[t * (1 + i / 1000)] * 3 for i in range(10)] for id, t in times.items()}
    return json.dumps(
        {"benchmarks": [{"name": id, "unit": "ns", "runs": r} for id, r in runs.items()]}
    )


@dataclass
class Job:
    """One use of the action."""

    github: GitHub
    trigger: dict
    home: Path
    env: dict
    origin: str
    log: str = ""
    status: int | None = None

    @property
    def workspace(self):
        return self.home / "workspace"

    @property
    def folder(self):
        return self.home / "temp"

    @property
    def outputs(self):
        text = (self.home / "output").read_text()
        return {m[1]: m[3] for m in re.finditer(r"^(.+)<<(\w+)\n(.*)\n\2$", text, re.MULTILINE)}

    @property
    def summary(self):
        return (self.home / "summary").read_text()

    @property
    def plan(self):
        return json.loads((self.folder / "fetched/plan.json").read_text())

    @property
    def report(self):
        return json.loads(Path(self.outputs["report"]).read_text())

    @property
    def rows(self):
        return {row["id"]: row for row in self.report["benchmarks"]}

    @property
    def baselines(self):
        return [json.loads(path.read_text()) for path in sorted(self.folder.glob("baseline/*"))]

    def check_out(self, sha=None):
        git.git(self.workspace, "init", "-q", "--template=")
        git.git(self.workspace, "remote", "add", "origin", self.origin)
        git.git(
            self.workspace,
            "fetch",
            "-q",
            "--depth=1",
            str(self.github.origin),
            sha or self.trigger["sha"],
        )
        git.git(self.workspace, "checkout", "-q", "FETCH_HEAD")

    def stage(self, *names):
        env = self.env
        if names == ("measure",):
            env = {k: v for k, v in env.items() if "GITHUB" not in k or k == "GITHUB_WORKSPACE"}
        log = io.StringIO()
        with (
            mock.patch.dict(os.environ, env),
            contextlib.redirect_stdout(log),
            contextlib.redirect_stderr(log),
        ):
            self.status = stages.run(names, Observer())
        self.log += log.getvalue()
        return self

    def upload(self):
        for kind in ("baseline", "verdict", "report"):
            texts = {path.name: path.read_text() for path in self.folder.glob(f"{kind}/*")}
            if texts and (name := self.outputs.get(f"{kind}-artifact")):
                done = self.github.upload(self.trigger["run_id"], name, zipped(texts))
                self.env |= {"INPUT_REPORT_URL": done["url"]} if kind == "report" else {}
        return self

    def finish(self):
        """All that follows fetch."""
        if self.status == 0:
            self.stage("measure")
        return self.upload().stage("publish")


class Workflow:
    def __init__(self, repo: Repo, github: GitHub, scratch: Path):
        self.repo, self.github = repo, github
        self._homes = (scratch / f"job {number}" for number in itertools.count())
        self.origin = str(repo.path)
        self.inputs = {}
        """Given to every job."""

    def job(self, trigger, checkout=True, job="bench", **inputs):
        home = next(self._homes)
        (home / "workspace").mkdir(parents=True)
        (home / "event.json").write_text(json.dumps(trigger["payload"]))
        inputs = {"github_token": trigger["token"]} | self.inputs | inputs
        env = trigger["env"] | {f"INPUT_{k.upper()}": str(v) for k, v in inputs.items()}
        env |= {
            "GITHUB_JOB": job,
            "GITHUB_WORKSPACE": str(home / "workspace"),
            "GITHUB_EVENT_PATH": str(home / "event.json"),
            "GITHUB_OUTPUT": str(home / "output"),
            "GITHUB_STEP_SUMMARY": str(home / "summary"),
            "BENCH_ACTION_DIR": str(home / "temp"),
        }
        made = Job(self.github, trigger, home, env, self.origin)
        if checkout:
            made.check_out()
        return made

    def run(self, trigger, **inputs):
        return self.job(trigger, **inputs).stage("fetch").finish()

    def commit(self, branch="main", start="main", **times):
        """On a new or an existing branch; `times` become its result file."""
        is_new = not self.repo.git("branch", "--list", branch)
        if branch != self.repo.git("branch", "--show-current"):
            self.repo.git("switch", "-q", *(["-c", branch, start] if is_new else [branch]))
        if times:
            self.repo.write("results.json", plain_results(**times))
        return self.repo.commit(f"Change {next(self._homes).name}")

    def push(self, **times):
        self.commit(**times)
        return self.run(self.github.push())

    def propose(self, times, branch="feature", **options):
        self.commit(branch, **times)
        return self.github.pull_request(branch, **options)

    @property
    def comment(self):
        (comment,) = self.github.comments
        return comment["body"]

    @property
    def check(self):
        return self.github.checks[-1]

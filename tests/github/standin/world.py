"""What the stand-in knows: a repository, its pull requests, runs, artifacts, comments, checks."""

import hashlib
import itertools
import os
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path

REPOSITORY = "octo/kernels"
OWN = {"id": 1, "full_name": REPOSITORY, "owner": {"login": "octo"}}
FORK = {"id": 2, "full_name": "visitor/kernels", "owner": {"login": "visitor"}}
BOT = {"login": "github-actions[bot]", "type": "Bot"}
PERSON = {"login": "maintainer", "type": "User"}

WRITE_TOKEN, READ_TOKEN, PERSONAL_TOKEN = "ghs_can_write", "ghs_read_only", "ghp_personal"

_AUTHOR = {
    f"GIT_{role}_{key}": value
    for role in ("AUTHOR", "COMMITTER")
    for key, value in (("NAME", "GitHub"), ("EMAIL", "noreply@example.com"))
}


class World:
    url = api_url = ""

    def __init__(self, origin, act_artifacts=None):
        self.origin = Path(origin)
        self.act_artifacts = act_artifacts and Path(act_artifacts)
        self.has_digests = True
        self.pulls, self.runs, self.artifacts = {}, {}, {}
        self.pasts, self.jobs = {}, {}
        self.comments, self.checks = [], []
        self.requests, self.violations = [], []
        self.ids = itertools.count(1000)
        self._ticks = itertools.count()
        self._tips = {}

    def git(self, *arguments):
        done = subprocess.run(
            ["git", *arguments],
            cwd=self.origin,
            env=os.environ | _AUTHOR,
            capture_output=True,
            text=True,
        )
        if done.returncode:
            raise LookupError(done.stderr)
        return done.stdout.strip()

    def now(self):
        """A clock that moves a second each time that it is read."""
        moment = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=next(self._ticks))
        return f"{moment:%Y-%m-%dT%H:%M:%SZ}"

    def push(self, branch="main", event="push", workflow="bench.yml"):
        sha = self.git("rev-parse", branch)
        payload = {"ref": f"refs/heads/{branch}"}
        if event == "push":
            payload |= {"before": self._tips.get(branch, "0" * 40), "after": sha}
            self._tips[branch] = sha
        run = self.add_run(event, sha, branch, workflow)
        return self._trigger(run, payload, sha, f"refs/heads/{branch}")

    def pull_request(
        self,
        branch,
        number=1,
        base="main",
        labels=(),
        fork=False,
        workflow="bench.yml",
        shown_as=None,
        body=None,
    ):
        """Opens or updates it. As on GitHub, the payload's base stays what it was at first."""
        head, ref = self.git("rev-parse", branch), f"refs/pull/{number}/merge"
        opened = self.pulls.get(number, {}).get("base")
        self.pulls[number] = {
            "number": number,
            "state": "open",
            "head": {"ref": shown_as or branch, "sha": head, "repo": FORK if fork else OWN},
            "base": opened or {"ref": base, "sha": self.git("rev-parse", base), "repo": OWN},
            "labels": [{"name": name} for name in labels],
            "body": body,
            "node_id": f"PR_{number}",
        }
        self.pasts[f"PR_{number}"] = {"labelings": [], "revisions": []}
        sha = self._merge(base, head, ref)
        run = self.add_run("pull_request", head, shown_as or branch, workflow, fork)
        payload = {
            "action": "synchronize",
            "number": number,
            "pull_request": dict(self.pulls[number]),
        }
        return self._trigger(run, payload, sha, ref, READ_TOKEN if fork else WRITE_TOKEN)

    def label(self, name, by="maintainer", number=1):
        self.pulls[number]["labels"] = [{"name": name}]
        labeling = {"at": self.now(), "by": {"login": by}, "label": {"name": name}}
        self.pasts[f"PR_{number}"]["labelings"].append(labeling)

    def label_event(self, trigger, name, action="labeled"):
        """A further run on the trigger's commit, started by a label."""
        first, pull = self.runs[trigger["run_id"]], self.pulls[trigger["payload"]["number"]]
        run = self.add_run("pull_request", first["head_sha"], first["head_branch"])
        event = {"action": action, "label": {"name": name}, "pull_request": dict(pull)}
        payload = trigger["payload"] | event
        return self._trigger(run, payload, trigger["sha"], trigger["ref"], trigger["token"])

    def describe(self, text, by="author", number=1):
        """The newest revision comes first. The first edit records the original too."""
        pull, revisions = self.pulls[number], self.pasts[f"PR_{number}"]["revisions"]
        if not revisions:
            revisions.append({"at": "2025-01-01T00:00:00Z", "by": None, "text": pull["body"]})
        revisions.insert(0, {"at": self.now(), "by": {"login": by}, "text": text})
        pull["body"] = text or None

    def merge_group(self, number=1, workflow="bench.yml", behind=None):
        """`behind` is the trigger of the entry ahead of it."""
        pull = self.pulls[number]
        base = behind["sha"] if behind else self.git("rev-parse", pull["base"]["ref"])
        branch = f"gh-readonly-queue/{pull['base']['ref']}/pr-{number}-{base}"
        sha = self._merge(base, pull["head"]["sha"], f"refs/heads/{branch}")
        group = {
            "head_sha": sha,
            "head_ref": f"refs/heads/{branch}",
            "base_sha": base,
            "base_ref": f"refs/heads/{pull['base']['ref']}",
        }
        run = self.add_run("merge_group", sha, branch, workflow)
        payload = {"action": "checks_requested", "merge_group": group}
        return self._trigger(run, payload, sha, group["head_ref"])

    def workflow_run(self, run_id, workflow="report.yml"):
        finished = self.runs[run_id] | {"conclusion": "success", "pull_requests": []}
        sha = self.git("rev-parse", "main")
        run = self.add_run("workflow_run", sha, "main", workflow)
        payload = {"action": "completed", "workflow_run": finished}
        return self._trigger(run, payload, sha, "refs/heads/main")

    def add_run(self, event, sha, branch, workflow="bench.yml", fork=False):
        id = next(self.ids)
        self.runs[id] = {
            "id": id,
            "event": event,
            "path": f".github/workflows/{workflow}",
            "head_sha": sha,
            "head_branch": branch,
            "run_attempt": 1,
            "created_at": self.now(),
            "repository": OWN,
            "head_repository": FORK if fork else OWN,
        }
        return self.runs[id]

    def upload(self, run_id, name, data):
        """Replaces the run's artifact of that name, as `overwrite: true` does."""
        for id, old in list(self.artifacts.items()):
            if (old["run_id"], old["name"]) == (run_id, name):
                del self.artifacts[id]
        id = next(self.ids)
        self.artifacts[id] = {
            "id": id,
            "run_id": run_id,
            "name": name,
            "data": data,
            "expired": False,
            "created_at": self.now(),
            "digest": f"sha256:{hashlib.sha256(data).hexdigest()}",
        }
        return {"id": id, "url": f"{self.url}/{REPOSITORY}/actions/runs/{run_id}/artifacts/{id}"}

    def take_in_act_artifacts(self):
        known = {(a["run_id"], a["name"], a["data"]) for a in self.artifacts.values()}
        for path in sorted(self.act_artifacts.glob("*/*/*.zip")) if self.act_artifacts else ():
            found = (int(path.parent.parent.name), path.parent.name, path.read_bytes())
            if found not in known:
                self.upload(*found)

    def state(self):
        self.take_in_act_artifacts()
        listed = [{k: a[k] for k in ("id", "name", "run_id")} for a in self.artifacts.values()]
        return {
            "comments": self.comments,
            "checks": self.checks,
            "artifacts": listed,
            "requests": self.requests,
            "violations": self.violations,
        }

    def _merge(self, base, head, ref):
        tree = self.git("merge-tree", "--write-tree", base, head)
        sha = self.git("commit-tree", "--no-gpg-sign", "-p", base, "-p", head, "-m", ref, tree)
        self.git("update-ref", ref, sha)
        return sha

    def _trigger(self, run, payload, sha, ref, token=WRITE_TOKEN):
        env = {
            "GITHUB_API_URL": self.api_url,
            "GITHUB_SERVER_URL": self.url,
            "GITHUB_REPOSITORY": REPOSITORY,
            "GITHUB_RUN_ID": str(run["id"]),
            "GITHUB_RUN_ATTEMPT": "1",
            "GITHUB_WORKFLOW_REF": f"{REPOSITORY}/{run['path']}@{ref}",
            "GITHUB_SHA": sha,
            "GITHUB_REF": ref,
            "GITHUB_EVENT_NAME": run["event"],
        }
        return {
            "event": run["event"],
            "payload": payload | {"repository": OWN | {"default_branch": "main"}},
            "sha": sha,
            "ref": ref,
            "run_id": run["id"],
            "token": token,
            "env": env,
        }

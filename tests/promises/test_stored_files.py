"""Files that a release wrote open, whole, in every later one. Never edit those in format-*/."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from bench_action.action.stored import Verdict
from bench_action.errors import UserError
from bench_action.history.branch import Record
from bench_action.results import storage
from bench_action.results.model import FORMAT_VERSION, Results
from bench_action.verdict.judge import judge
from bench_action.verdict.model import Report
from tests.support import ROOT, cli, refused

HERE = Path(__file__).parent
MODELS = {"results": Results, "report": Report, "verdict": Verdict, "history-entry": Record}
RELEASES = ("format-1", "format-1-34663e2")
# A shard's policy holds these now.
MOVED = {
    ".piece.fail_on",
    ".piece.evidence.pinned.severity",
    *(
        f".piece.evidence{where}.{name}"
        for where in ("", ".pinned.evidence")
        for name in ("accept", "threshold")
    ),
}


def values(data, path=""):
    if not (data and isinstance(data, dict | list)):
        return {path: data}
    parts = data.items() if isinstance(data, dict) else enumerate(data)
    return {k: v for key, part in parts for k, v in values(part, f"{path}.{key}").items()}


def test_every_version_of_the_format_has_files_here():
    assert f"format-{FORMAT_VERSION}" in RELEASES


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("name", MODELS)
def test_every_format_opens_whole(release, name):
    file = HERE / f"{release}/{name}.json"
    opened = values(storage.load(MODELS[name], file).model_dump(mode="json", exclude_unset=True))
    stored = values(json.loads(file.read_text()))
    lost = {path for path, value in stored.items() if opened.get(path) != value}
    assert lost <= MOVED


@pytest.mark.parametrize("release", RELEASES)
def test_stored_evidence_still_shows_the_regression(release):
    verdict = storage.load(Verdict, HERE / f"{release}/verdict.json")
    [then], now = verdict.reports.values(), judge(verdict.piece.evidence, verdict.piece.policy)
    assert [row.outcome for row in now.benchmarks if row.id == "saxpy"] == ["regressed"]
    assert [(r.id, r.threshold, r.severity, r.fails) for r in now.benchmarks] == [
        (r.id, r.threshold, r.severity, r.fails) for r in then.benchmarks
    ]
    assert (now.drift is None) == (then.drift is None)


@pytest.mark.parametrize("name", MODELS)
def test_a_file_from_a_newer_version_says_to_upgrade(name):
    stored = json.loads((HERE / f"format-1/{name}.json").read_text())
    with pytest.raises(UserError, match=r"new\.json.*Upgrade"):
        storage.parse(MODELS[name], json.dumps(stored | {"format_version": 99}), "new.json")


def test_commands_read_an_old_baseline_and_refuse_a_newer_one(tmp_path):
    old, new = HERE / "format-1/results.json", tmp_path / "new.json"
    new.write_text(json.dumps(json.loads(old.read_text()) | {"format_version": 99}))
    assert "saxpy" in cli("history", old, cwd=tmp_path).stdout
    assert cli("compare", old, old, cwd=tmp_path).returncode == 0
    refused(cli("compare", old, new, cwd=tmp_path), "new.json", "Upgrade")


@pytest.mark.parametrize("limit", [0, 100, 5000])
def test_a_kill_in_the_middle_of_a_write_leaves_the_old_file(tmp_path, limit):
    # The system ends the process at the very byte that passes the limit.
    script = f"""if True:
        import pathlib, resource, signal
        from bench_action import files
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, {limit}))
        files.write_text(pathlib.Path({str(tmp_path / "base.json")!r}), "new" * 9999)
    """
    (tmp_path / "base.json").write_text("old")
    done = subprocess.run([sys.executable, "-B", "-c", script], cwd=ROOT, capture_output=True)
    assert done.returncode == -signal.SIGXFSZ
    assert [file.read_text() for file in tmp_path.glob("*.json")] == ["old"]

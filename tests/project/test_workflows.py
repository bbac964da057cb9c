"""action.yml, the workflows and the scripts, held to the field's linters."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from bench_action.action.inputs import Inputs
from tests.support import ROOT, Repo

WORKFLOWS = [*sorted(ROOT.glob("examples/*.yml")), *sorted(ROOT.glob(".github/workflows/*.yml"))]
PATH = os.pathsep.join(
    [str(Path(sys.executable).parent), f"{ROOT}/.tools/conda/bin", os.environ["PATH"]]
)


def passes(program, *arguments):
    if not shutil.which(program, path=PATH):
        pytest.skip(f"needs {program}; see .ci/run")
    done = subprocess.run([program, *arguments], cwd=ROOT, env={**os.environ, "PATH": PATH})
    return done.returncode == 0


@pytest.fixture(scope="module")
def workflows(tmp_path_factory):
    """With one that `init` wrote, every optional part included."""
    repo = Repo.create(tmp_path_factory.mktemp("init") / "repo")
    repo.write(".gitmodules", "")
    repo.write("test_speed.py", "def test_speed(benchmark): ...")
    assert repo.cli("init", "--gpu").returncode == 0
    return [*WORKFLOWS, repo.path / ".github/workflows/bench.yml"]


def test_actionlint_is_clean(workflows):
    assert passes("actionlint", "-config-file", ".github/actionlint.yaml", *workflows)


def test_zizmor_is_clean(workflows):
    flags = ("--offline", "--strict-collection", "--config", ".github/zizmor.yml")
    assert passes("zizmor", *flags, "action.yml", *workflows)


def test_a_label_starts_every_gate_and_cancels_none(workflows):
    readme = (ROOT / "README.md").read_text().partition("```yaml")[2].partition("```")[0]
    found = [yaml.safe_load(text) for text in (readme, *(path.read_text() for path in workflows))]
    # The name is what the reporter waits for. YAML reads the key `on` as true.
    [name] = yaml.safe_load((ROOT / "examples/forks.yml").read_text())[True]["workflow_run"][
        "workflows"
    ]
    gates = [workflow for workflow in found if workflow.get("name") == name]
    assert len(gates) == 6
    for gate in gates:
        assert {"labeled", "unlabeled"} <= set(gate[True]["pull_request"]["types"])
        assert "merge_group" in gate[True]
        assert all(job.get("if", "always()") == "always()" for job in gate["jobs"].values())
        if concurrency := gate.get("concurrency"):
            assert "!github.event.label && " in concurrency["group"]
            assert "== 'synchronize'" in concurrency["cancel-in-progress"]


def test_action_yml_fits_githubs_schema():
    assert passes("check-jsonschema", "--builtin-schema", "github-actions", "action.yml")


def test_shellcheck_is_clean(tmp_path):
    files = (path for path in (*ROOT.glob("script/*"), *ROOT.glob(".ci/*")) if path.is_file())
    scripts = [path for path in files if path.read_bytes().startswith(b"#!/usr/bin/env bash")]
    for index, step in enumerate(action()["runs"]["steps"]):
        scripts.append(tmp_path / f"step-{index}")
        scripts[-1].write_text(step.get("run", ""))
    assert passes("shellcheck", "--shell=bash", *scripts)


def action():
    return yaml.safe_load((ROOT / "action.yml").read_text())


def test_every_input_is_declared_and_none_reaches_a_script_as_text():
    declared = {name.replace("-", "_") for name in action()["inputs"]}
    assert set(Inputs.model_fields) - declared == {"job_index", "report_url"}
    assert not any("${{" in step.get("run", "") for step in action()["runs"]["steps"])


@pytest.mark.parametrize("path", WORKFLOWS, ids=lambda path: path.name)
def test_workflows_use_real_inputs_and_keep_no_credentials(path):
    for job in yaml.safe_load(path.read_text())["jobs"].values():
        for step in job.get("steps", ()):
            if step.get("uses", "").startswith("actions/checkout"):
                assert step["with"]["persist-credentials"] is False
            elif "uses" in step:
                assert set(step.get("with", ())) <= set(action()["inputs"])


@pytest.mark.parametrize("allowed", ["PATCH", "POST", "neither"])
def test_a_release_that_may_not_move_its_major_tag_says_what_to_do(allowed):
    release = yaml.safe_load((ROOT / ".github/workflows/release.yml").read_text())
    gh = f"gh() {{ if [[ $2 == --method ]]; then [[ $3 == {allowed} ]]; else echo 0a1b; fi; }}\n"
    done = subprocess.run(
        ["bash", "-ec", gh + release["jobs"]["major-tag"]["steps"][0]["run"]],
        env={"GITHUB_REF_NAME": "v1.2.3", "PATH": PATH},
        capture_output=True,
        text=True,
    )
    is_refused = allowed == "neither"
    assert done.returncode == is_refused
    assert ("git push --force origin 0a1b:refs/tags/v1" in done.stdout) == is_refused

import os

import pytest

from bench_action.github import api
from tests.action.workflow import Workflow
from tests.github.standin import GitHub


@pytest.fixture(autouse=True)
def outside_a_workflow(monkeypatch):
    for name in [name for name in os.environ if name.startswith(("GITHUB_", "INPUT_", "GH_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(api, "RETRIES", api.RetryPolicy(first_wait_s=0))


@pytest.fixture
def github(repo):
    with GitHub(repo.path) as github:
        yield github
    assert github.violations == []


@pytest.fixture
def kernels(repo, github, tmp_path):
    """A workflow that measures a real kernel."""
    repo.add_saxpy()
    repo.commit()
    workflow = Workflow(repo, github, tmp_path)
    workflow.inputs = {"device": "cpu"}
    return workflow


@pytest.fixture
def flow(repo, github, tmp_path):
    """A workflow that judges a committed result file, which is quick and has no noise."""
    workflow = Workflow(repo, github, tmp_path)
    workflow.inputs = {"output_file_path": "results.json"}
    return workflow

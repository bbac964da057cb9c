"""Workspaces as actions/checkout leaves them. Only `fetch` can reach the private origin."""

import shutil
import subprocess

import pytest

from bench_action import git
from bench_action.github.token import Token
from tests.support import needs_root

needs_lfs = pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs git-lfs")


@pytest.fixture
def flow(flow, tmp_path, monkeypatch):
    """On a runner that has Git LFS for all its repositories, as GitHub's own do."""
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    git.attempt(tmp_path, "lfs", "install", "--skip-repo")
    flow.inputs = {}
    return flow


def propose(flow, *, lfs=False, sparse=False, filter=None):
    """A job for a change to two data files, checked out with these inputs."""
    for branch in ("main", "feature"):
        flow.repo.git("checkout", "-qB", branch)
        flow.repo.write("bench.toml", f"# of {branch}")
        flow.repo.write("data/input.bin", f"input of {branch}")
        flow.repo.write("other/large.bin", f"large of {branch}")
        flow.repo.commit()
    job = flow.job(flow.github.pull_request("feature"), checkout=False)
    variables = Token(job.trigger["token"]).for_git(flow.github.url)
    run = git.Git(job.workspace, variables | {"GIT_LFS_SKIP_SMUDGE": str(int(not lfs))}).run
    run("init")
    run("remote", "add", "origin", f"{flow.github.url}/octo/kernels")
    if lfs:
        run("lfs", "install", "--local", "--skip-repo")
    only = [f"--filter={filter or 'blob:none'}"] if sparse or filter else []
    run("fetch", "--depth=1", *only, "origin", job.trigger["sha"])
    if sparse:
        run("sparse-checkout", "set", "data")
    run("checkout", job.trigger["sha"])
    return job


def base_of(job):
    """As `measure` gets it, with no token."""
    assert job.stage("fetch").status == 0 and job.plan["pairs"], job.log
    assert git.check_out(job.workspace, job.plan["base"], job.home / "base") == []
    assert job.trigger["token"] not in (job.workspace / ".git/config").read_text()
    return job.home / "base"


@pytest.mark.parametrize(
    "inputs",
    [
        {"sparse": True},
        {"filter": "blob:none"},
        {"filter": "tree:0"},
        pytest.param({"lfs": True}, marks=needs_lfs),
        pytest.param({"lfs": True, "sparse": True}, marks=needs_lfs),
    ],
    ids=str,
)
def test_the_bases_files_and_policy_are_fetched_while_there_is_a_token(flow, inputs):
    if "lfs" in inputs:
        flow.repo.write(".gitattributes", "*.bin filter=lfs -text")
    job = propose(flow, **inputs)
    base = base_of(job)
    assert (base / "data/input.bin").read_text() == "input of main"
    assert (base / "other").exists() == ("sparse" not in inputs)
    assert [p.read_text() for p in job.folder.rglob("*.toml")] == ["# of main"]


@needs_lfs
def test_without_lfs_both_sides_have_pointers(flow):
    flow.repo.write(".gitattributes", "*.bin filter=lfs -text")
    job = propose(flow)
    for side in (job.workspace, base_of(job)):
        assert (side / "data/input.bin").read_text().startswith("version https://git-lfs")


def test_no_filter_or_hook_runs_with_the_token(flow, tmp_path):
    flow.repo.write(".gitattributes", "*.bin filter=own")
    job = propose(flow, sparse=True)
    git.git(job.workspace, "config", "filter.own.smudge", f"touch {tmp_path}/ran; cat")
    git.git(job.workspace, "config", "filter.own.required", "true")
    hook = job.workspace / ".git/hooks/post-index-change"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    hook.chmod(0o755)
    assert job.stage("fetch").plan["pairs"] and not (tmp_path / "ran").exists()


@needs_root
@pytest.mark.parametrize("lfs", [False, pytest.param(True, marks=needs_lfs)])
def test_a_job_in_a_container_of_its_own_pairs(flow, lfs):
    flow.repo.write(".gitattributes", "*.bin filter=lfs -text" * lfs)
    job = propose(flow, lfs=lfs, sparse=True)
    subprocess.run(["chown", "-R", "1001", job.workspace], check=True)
    assert (base_of(job) / "data/input.bin").read_text() == "input of main"


def test_a_repository_that_git_cannot_read_fails_the_job(flow):
    job = propose(flow)
    (job.workspace / ".git/config").write_text("[broken")
    job.stage("fetch").finish()
    assert (job.status, job.outputs["verdict"]) == (2, "fail") and "bad config" in job.log


@pytest.mark.parametrize(("mode", "has_baseline"), [("auto", 0), ("baseline", 0), ("auto", 1)])
def test_a_base_out_of_reach_fails_unless_a_baseline_stands_in(kernels, mode, has_baseline):
    kernels.inputs |= {"threshold": "900", "samples": "2"}
    if has_baseline:
        assert kernels.push().status == 0
    kernels.origin = "/no/such/repository"
    job = kernels.run(kernels.propose({}), mode=mode)
    assert job.status == (0 if has_baseline else 2)
    assert has_baseline or "git fetch failed" in kernels.comment


def test_files_that_were_checked_out_without_git_are_no_pass(kernels):
    job = kernels.job(kernels.propose({}))
    shutil.rmtree(job.workspace / ".git")
    assert job.stage("fetch").finish().status == 2 and "install git before it" in job.log

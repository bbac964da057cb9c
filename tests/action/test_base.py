"""What fetch makes of each event and checkout."""

import pytest

from bench_action import git
from tests.github.standin import Fault
from tests.support import Repo


@pytest.fixture
def flow(flow):
    """A suite is planned for, and never run. Its commits come over HTTP, for the token."""
    flow.origin = f"{flow.github.url}/octo/kernels"
    flow.inputs = {}
    flow.commit()
    return flow


def fetched(flow, trigger, **inputs):
    job = flow.job(trigger, **inputs).stage("fetch")
    assert job.status == 0, job.log
    if job.plan["pairs"]:
        git.git(job.workspace, "cat-file", "-e", job.plan["base"])
    return job


def test_when_main_has_moved_the_base_is_the_merges_first_parent(flow, github):
    stale = flow.propose({})["payload"]["pull_request"]["base"]["sha"]
    moved = flow.commit()
    trigger = github.pull_request("feature")
    assert trigger["payload"]["pull_request"]["base"]["sha"] == stale
    job = fetched(flow, trigger)
    assert (job.plan["base"], job.plan["pairs"], job.outputs["baseline-artifact"]) == (
        moved,
        True,
        "",
    )
    assert trigger["token"] not in (job.workspace / ".git/config").read_text()


def test_a_checkout_of_the_head_itself_is_compared_with_where_it_branched(flow, github):
    fork_point = flow.commit()
    head = flow.commit("feature")
    flow.commit()
    job = flow.job(github.pull_request("feature"), checkout=False)
    job.check_out(head)
    assert job.stage("fetch").plan["base"] == fork_point


def test_a_stacked_pull_request_is_paired_with_the_branch_below(flow, github):
    below = flow.commit("below")
    flow.commit("above", start="below")
    plan = fetched(flow, github.pull_request("above", base="below")).plan
    assert (plan["base"], plan["base_name"]) == (below, "below")


def test_a_push_to_another_branch_is_paired_and_stores_nothing(flow, github):
    fork_point = flow.commit()
    flow.commit("idea")
    flow.commit("idea")
    flow.commit()
    plan = fetched(flow, github.push("idea")).plan
    assert (plan["base"], plan["pairs"], plan["stores"]) == (fork_point, True, False)


@pytest.mark.parametrize("event", ["push", "schedule", "workflow_dispatch"])
def test_main_stores_a_baseline_unless_something_else_is_checked_out(flow, github, event):
    trigger = github.push(event=event)
    del trigger["payload"]["repository"]
    assert fetched(flow, trigger).outputs["baseline-artifact"]
    job = flow.job(trigger, checkout=False)
    job.check_out(flow.commit("idea"))
    assert job.stage("fetch").outputs["baseline-artifact"] == ""


def test_pull_request_target_never_measures_a_fork_or_the_wrong_commit(flow, github):
    base = flow.commit()
    for fork, words in ((True, "never run under"), (False, "neither the head")):
        trigger = flow.propose({}, fork=fork)
        trigger["sha"] = base
        trigger["env"] |= {"GITHUB_EVENT_NAME": "pull_request_target", "GITHUB_SHA": base}
        job = flow.run(trigger)
        assert (job.status, job.outputs["verdict"]) == (2, "fail") and words in job.log
        assert not (job.folder / "fetched/plan.json").exists()


def test_a_base_that_cannot_be_fetched_means_the_baseline_or_an_error(flow, github):
    trigger = flow.propose({})
    for mode, status in (("auto", 0), ("paired", 2)):
        job = flow.job(trigger, mode=mode, github_token="revoked").stage("fetch")
        assert job.status == status
    assert "`mode: paired` needs the base commit" in job.log
    plan = fetched(flow, trigger, checkout=False).plan
    assert not plan["pairs"] and "actions/checkout" in plan["warnings"][0]


def test_an_outage_in_baseline_mode_pairs_rather_than_pass_uncompared(flow, github):
    trigger = flow.propose({})
    assert not fetched(flow, trigger, mode="baseline").plan["pairs"]
    github.fault = lambda request: Fault.SERVER_ERROR
    assert fetched(flow, trigger, mode="baseline").plan["pairs"]


def test_the_submodule_commit_that_the_base_pins_is_fetched(flow, github, tmp_path):
    inner = Repo.create(tmp_path / "library")
    old, new = inner.commit("Old"), inner.commit("New")
    for branch, pinned in (("main", old), ("feature", new)):
        flow.repo.git("switch", "-qC", branch)
        flow.repo.git("update-index", "--add", "--cacheinfo", f"160000,{pinned},library")
        flow.repo.git("commit", "-qm", "Pin")
    job = flow.job(github.pull_request("feature"))
    git.git(job.workspace, "clone", "-q", "--depth=1", inner.path.as_uri(), "library")
    assert git.attempt(job.workspace / "library", "cat-file", "-e", old) is None
    assert job.stage("fetch").plan["pairs"]
    git.git(job.workspace / "library", "cat-file", "-e", old)


@pytest.mark.parametrize("ref", ["v*", "v1.0", "stable"])
def test_the_ref_that_drift_is_measured_from_is_fetched(flow, github, ref):
    release = flow.commit()
    flow.repo.git("tag", "v1.0")
    flow.repo.git("branch", "stable")
    flow.repo.write("bench.toml", f'[drift]\nref = "{ref}"')
    flow.commit()
    flow.repo.write("bench.toml", "")  # the base's still counts
    job = fetched(flow, flow.propose({}))
    assert git.resolve(job.workspace, ref) == release


def test_a_persisted_credential_is_pointed_out_and_does_not_break_the_fetch(flow, github):
    job = flow.job(flow.propose({}))
    git.git(job.workspace, "config", f"http.{github.url}/.extraheader", "AUTHORIZATION: basic eDp5")
    assert job.stage("fetch").plan["pairs"] and "persist-credentials: false" in job.log

"""Which run a change is compared with."""

import json

import pytest

from tests.action.workflow import zipped
from tests.github.standin import Fault, GitHub


def base_time(job):
    return round(job.rows["parse"]["base"]["median"], -1)


def artifact_of(job):
    found = (job.trigger["run_id"], job.outputs["baseline-artifact"])
    return next(a for a in job.github.artifacts.values() if (a["run_id"], a["name"]) == found)


def test_with_no_baseline_the_check_is_neutral_and_budgets_still_gate(flow):
    flow.repo.write("bench.toml", '[[verify]]\nexpr = "parse < 500"')
    flow.commit(parse=100)
    job = flow.run(flow.propose({"parse": 400}))
    assert (job.status, flow.check["conclusion"]) == (0, "neutral")
    assert "not compared" in flow.comment and "stores a baseline" in flow.comment
    flow.repo.write("bench.toml", "")
    assert flow.run(flow.propose({"parse": 600})).status == 1


@pytest.mark.parametrize(
    "run",
    [
        {"event": "pull_request"},
        {"event": "pull_request", "fork": True},
        {"event": "push", "fork": True},
        {"event": "pull_request_target"},
        {"event": "workflow_run"},
        {"event": "push", "workflow": "other.yml"},
        {"event": "push", "branch": "other"},
    ],
    ids=str,
)
def test_only_this_workflows_runs_of_the_real_branch_give_a_baseline(flow, github, run):
    real = flow.push(parse=100)
    forged = real.baselines[0]
    forged["benchmarks"][0]["runs"] = [[900.0]] * 10
    run = github.add_run(sha=flow.commit(), **{"branch": "main"} | run)
    data = zipped({"default--any.json": json.dumps(forged)})
    github.upload(run["id"], real.outputs["baseline-artifact"], data)
    job = flow.run(flow.propose({"parse": 300}))
    assert (job.status, base_time(job)) == (1, 100)


def test_the_nearest_ancestor_wins_whenever_it_ran(flow, github):
    flow.commit(parse=100)
    early = github.push()
    flow.push(parse=200)
    trigger = flow.propose({"parse": 200})
    flow.run(early)
    flow.push(parse=400)  # main moves on while the pull request's job waits
    job = flow.run(trigger)
    assert (job.status, base_time(job)) == (0, 200)


def test_missing_expired_and_damaged_artifacts_are_walked_past(flow, github):
    good = flow.push(parse=100)
    artifact_of(flow.push(parse=200))["expired"] = True
    cut = artifact_of(flow.push(parse=300))
    cut["data"] = cut["data"][:100]
    corrupt = flow.push(parse=400)
    name = corrupt.outputs["baseline-artifact"]
    github.upload(corrupt.trigger["run_id"], name, zipped({"default--any.json": "{"}))
    flow.commit()
    github.push()
    job = flow.run(flow.propose({"parse": 100}))
    assert (job.status, base_time(job)) == (0, 100)
    assert "passed over" in flow.comment and good.trigger["sha"][:7] in flow.comment


def test_a_few_requests_find_it_among_ten_thousand_artifacts(flow, github):
    flow.push(parse=100)
    for _ in range(12):  # main was broken for a while
        flow.commit()
        github.push()
    other = github.add_run("push", "f" * 40, "main", "build.yml")["id"]
    stock = next(iter(github.artifacts.values()))
    for id in range(100_000, 110_000):
        github.artifacts[id] = stock | {"id": id, "run_id": other, "name": f"wheel-{id}"}
    github.requests.clear()
    job = flow.run(flow.propose({"parse": 300}))
    assert (job.status, base_time(job)) == (1, 100)
    assert len(github.requests) <= 20


def test_a_baseline_more_than_a_page_of_commits_back_is_found(flow, github):
    flow.commit(parse=100)
    flow.run(github.push(event="schedule"))
    tip = flow.repo.git("rev-parse", "HEAD")
    for _ in range(101):
        tip = flow.repo.git("commit-tree", "-p", tip, "-m", "Nothing", "HEAD^{tree}")
    flow.repo.git("merge", "-q", tip)
    assert base_time(flow.run(flow.propose({"parse": 300}))) == 100


def test_a_slower_run_on_main_becomes_the_baseline_and_a_partial_one_does_not(flow, github):
    flow.push(parse=100, lex=50)
    slower = flow.push(parse=300, lex=50)
    assert slower.status == 1 and slower.baselines
    partial = flow.run(github.push(event="workflow_dispatch"), filter="lex")
    assert not partial.baselines and "left out parse" in partial.summary
    job = flow.run(flow.propose({"parse": 300, "lex": 50}))
    assert (job.status, base_time(job)) == (0, 300)


def test_a_renamed_suite_fails_once_on_main_and_then_is_the_baseline(flow):
    flow.push(old=100)
    assert flow.push(parse=100).status == 2
    assert flow.push(parse=100).status == 0


def test_two_pushes_at_once_lose_no_history(flow, github):
    flow.inputs["history_branch"] = "bench-data"
    flow.push(parse=100)
    jobs = []
    for time in (101, 102):
        flow.commit(parse=time)
        jobs.append(flow.job(github.push()).stage("fetch"))
    for job in reversed(jobs):
        job.finish()
    history = flow.push(parse=103).baselines[0]["history"]
    assert sorted(int(entry["values"]["parse"]) for entry in history) == [100, 101, 102]

    for artifact in github.artifacts.values():
        artifact["expired"] = True
    history = flow.push(parse=104).baselines[0]["history"]
    assert sorted(int(entry["values"]["parse"]) for entry in history) == [100, 101, 102, 103]


def test_baselines_are_kept_apart_by_name_and_by_job(flow, github):
    flow.commit(parse=100)
    first = github.push()
    flow.run(first, job="small")
    flow.commit(parse=200)
    second = github.push()
    flow.run(second, job="large")
    flow.commit(parse=400)
    flow.run(github.push(), name="other")
    trigger = flow.propose({"parse": 100})
    assert base_time(flow.run(trigger, job="small")) == 100
    assert base_time(flow.run(trigger, name="other")) == 400
    assert base_time(flow.run(trigger, job="renamed")) == 200
    assert flow.run(trigger, name="new").rows["parse"]["outcome"] == "new"


def test_each_kind_of_hardware_keeps_its_baseline_while_others_run(flow, github):
    def measured_on(cpu, time):
        runs = [[time * (1 + i / 1000)] for i in range(10)]
        parse = {"id": "parse", "runs": runs, "status": "passed"}
        own = {"format": "bench-action/results", "format_version": 1, "benchmarks": [parse]}
        flow.repo.write("results.json", json.dumps(own | {"device": {"name": cpu, "kind": "cpu"}}))

    for cpu, time in (("Zen", 100), ("Xeon", 500), ("Xeon", 500)):
        measured_on(cpu, time)
        assert flow.push().status == 0
    measured_on("Zen", 500)
    job = flow.run(flow.propose({}))
    assert (job.status, base_time(job)) == (1, 100)
    measured_on("Graviton", 5000)
    job = flow.run(flow.propose({}))
    assert (job.status, flow.check["conclusion"]) == (0, "neutral")


def test_the_committed_fallback_is_the_bases_and_not_the_pull_requests(flow, github):
    stored = json.dumps(flow.push(parse=100).baselines[0])
    github.artifacts.clear()
    flow.repo.write("baselines/cpu.json", f"\ufeff{stored}\r\n")
    flow.repo.write("baselines/pictures.json", "[]")
    flow.commit()
    flow.repo.write("baselines/cpu.json", stored.replace("100.", "300."))
    job = flow.run(flow.propose({"parse": 300}))
    assert (job.status, base_time(job)) == (1, 100)


def test_another_workflow_can_store_the_baselines(flow, github):
    flow.commit(parse=100)
    flow.run(github.push(workflow="nightly.yml", event="schedule"))
    job = flow.run(flow.propose({"parse": 300}), baseline_workflow="nightly.yml")
    assert (job.status, base_time(job)) == (1, 100)


def test_a_token_that_cannot_read_artifacts_is_told_the_permission(flow, github):
    flow.push(parse=100)
    github.fault = lambda request: Fault.FORBIDDEN if "/actions/" in request else None
    flow.run(flow.propose({"parse": 100}))
    assert flow.check["conclusion"] == "neutral" and "`actions: read`" in flow.comment


def test_enterprise_server_has_a_prefix_and_no_digests(flow):
    with GitHub(flow.repo.path, enterprise=True) as flow.github:
        flow.push(parse=100)
        assert flow.run(flow.propose({"parse": 300})).status == 1
        assert f"{flow.github.url}/octo/kernels/actions/runs/" in flow.comment
        job = flow.run(flow.propose({}), output_file_path="", shard="1/2")
        assert job.status == 2 and "Enterprise Server does not support" in job.log
        assert flow.github.violations == []

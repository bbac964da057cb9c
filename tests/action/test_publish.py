"""The comment, the check and the exit status."""

import errno
import json
import os
from unittest import mock

import pytest

from tests.action.workflow import plain_results
from tests.github.standin.world import BOT, PERSON, PERSONAL_TOKEN


@pytest.fixture
def flow(flow):
    flow.push(parse=100)
    return flow


def test_one_comment_is_kept_among_hundreds_and_a_persons_copy_is_left_alone(flow, github):
    flow.run(flow.propose({"parse": 300}))
    ours = github.comments.pop()
    others = [{"id": id, "number": 1, "user": BOT, "body": "Coverage"} for id in range(2, 230)]
    copy = ours | {"id": 1, "user": PERSON}
    github.comments += [dict(copy), *others, ours]
    flow.run(flow.propose({"parse": 100}))
    assert len(github.comments) == 230 and github.comments[0] == copy
    assert "passed" in github.comments[-1]["body"]


def test_a_personal_token_finds_its_own_comment(flow):
    for time in (300, 100):
        job = flow.run(flow.propose({"parse": time}), github_token=PERSONAL_TOKEN)
    assert "passed" in flow.comment and job.status == 0


@pytest.mark.parametrize("differ", ["name", "job", "job_index"])
def test_two_jobs_overwrite_neither_comment_nor_check(flow, github, differ):
    trigger = flow.propose({"parse": 300})
    for _ in range(2):
        for value in "12":
            flow.run(trigger, **{differ: value})
    assert len(github.comments) == 2
    assert len({c["name"] for c in github.checks[1:]}) == len(github.checks[1:]) == 2


@pytest.mark.parametrize("comment", ["always", "on-change"])
def test_an_older_commits_run_that_ends_late_does_not_comment(flow, github, comment):
    old = flow.job(flow.propose({"parse": 300}), comment=comment).stage("fetch")
    flow.run(flow.propose({"parse": 100}), comment=comment)
    before = json.dumps(github.comments)
    assert old.finish().status == 1
    assert json.dumps(github.comments) == before


def test_an_older_run_of_the_same_commit_does_not_undo_the_label(flow, github):
    old = flow.job(flow.propose({"parse": 300})).stage("fetch")
    flow.run(github.pull_request("feature", labels=["bench-accept"]))
    old.finish()
    assert flow.check["conclusion"] == "success"
    assert "The label `bench-accept` accepted" in flow.comment


def test_a_rerun_sees_a_label_added_since_and_replaces_its_first_attempt(flow, github):
    trigger = flow.propose({"parse": 300})
    assert flow.run(trigger, accept_label="slower ok").status == 1
    github.pulls[1]["labels"] = [{"name": "Slower OK"}]
    trigger["env"]["GITHUB_RUN_ATTEMPT"] = "2"
    assert flow.run(trigger, accept_label="slower ok").status == 0
    assert flow.check["conclusion"] == "success" and "accepted" in flow.comment


@pytest.mark.parametrize(("labels", "status"), [([], 1), (["bench-accept"], 0)])
def test_the_label_follows_a_change_through_the_queue_and_onto_main(flow, github, labels, status):
    flow.propose({"parse": 300}, labels=labels)
    queued = github.merge_group()
    assert flow.run(queued).status == status
    assert flow.check["head_sha"] == queued["sha"] and not github.comments
    flow.repo.git("branch", "-f", "main", queued["sha"])
    github.pulls[1] |= {"merged_at": github.now(), "merge_commit_sha": queued["sha"]}
    assert flow.run(github.push()).status == status


def test_two_runs_that_both_create_a_comment_end_with_the_newer_text_in_one(flow, github):
    trigger = flow.propose({"parse": 300})
    flow.run(trigger)
    marker = github.comments.pop()["body"].split("\n")[0].replace(".1 -->", "0.1 -->")

    def rival(request):
        if request.startswith("POST") and request.endswith("comments"):
            github.comments.append(
                {"id": 9999, "number": 1, "user": BOT, "body": f"{marker}\nNewer"}
            )

    github.fault = rival
    flow.run(trigger)
    assert flow.comment.endswith("Newer")


def test_on_change_stays_quiet_until_there_is_news_and_then_keeps_it_true(flow, github):
    flow.run(flow.propose({"parse": 300}), comment="never")
    flow.inputs["comment"] = "on-change"
    flow.run(flow.propose({"parse": 100}))
    assert not github.comments
    flow.run(flow.propose({"parse": 300}))
    flow.run(flow.propose({"parse": 100}))
    assert "passed" in flow.comment


@pytest.mark.parametrize(
    ("severity", "fail_on", "status", "verdict", "conclusion"),
    [
        ("warning", "critical", 0, "pass", "success"),
        ("warning", "warning", 1, "fail", "failure"),
        ("info", "warning", 0, "pass", "success"),
        ("critical", "never", 0, "fail", "neutral"),
    ],
)
def test_fail_on_chooses_what_gates(flow, severity, fail_on, status, verdict, conclusion):
    flow.repo.write("bench.toml", f'[benchmarks.parse]\nseverity = "{severity}"')
    flow.push()
    job = flow.run(flow.propose({"parse": 300}), fail_on=fail_on)
    assert (job.status, job.outputs["verdict"], flow.check["conclusion"]) == (
        status,
        verdict,
        conclusion,
    )


def test_thousands_of_benchmarks_fit_worst_first_with_a_link_to_the_rest(flow):
    times = {f"größe_{index}": 100 for index in range(1200)}
    flow.repo.write(
        "results.json", json.dumps([{"name": n, "value": 100, "unit": "ns"} for n in times])
    )
    flow.push()
    slower = [{"name": n, "value": 300 + i, "unit": "ns"} for i, n in enumerate(times)]
    flow.repo.write("results.json", json.dumps(slower))
    job = flow.run(flow.propose({}))
    assert flow.comment.index("größe_1199") < flow.comment.index("größe_1190")
    assert "`größe_0`" not in flow.comment and job.env["INPUT_REPORT_URL"] in flow.comment
    assert flow.check["conclusion"] == "failure"


def test_a_name_gives_the_runner_no_command(flow):
    name = "x\n::add-mask::a ##[error]b @everyone"
    flow.repo.write("results.json", plain_results(parse=100, **{name: 100}))
    flow.push()
    job = flow.run(flow.propose({"parse": 100, name: 300}))
    commands = [line for line in job.log.splitlines() if line.lstrip().startswith("::")]
    assert [line[:9] for line in commands] == ["::error::"] and "##[" not in job.log


def test_a_run_that_could_not_run_replaces_a_green_comment(flow):
    flow.run(flow.propose({"parse": 100}))
    flow.repo.write("results.json", '{"benchmarks": [')
    job = flow.run(flow.propose({}), fail_on="never")
    assert (job.status, flow.check["conclusion"], job.report["verdict"]) == (2, "failure", "fail")
    assert "results.json" in flow.comment and "passed" not in flow.comment


def test_a_killed_measurement_is_never_published_as_the_one_before(flow):
    job = flow.run(flow.propose({"parse": 100}))
    job.env["GITHUB_RUN_ATTEMPT"] = "2"
    job.stage("fetch").stage("publish")
    assert (job.status, job.outputs["verdict"], flow.check["conclusion"]) == (2, "fail", "failure")


@pytest.mark.parametrize(("time", "status"), [(100, 0), (300, 1)])
def test_a_disk_that_fills_after_the_verdict_does_not_change_it(flow, time, status):
    job = flow.job(flow.propose({"parse": time})).stage("fetch")
    full = OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    with mock.patch("os.fsync", side_effect=[None, full]):
        job.stage("measure")
    (job.home / "summary").mkdir()
    assert job.stage("publish").status == status
    assert "No space left" in job.log and "summary was not written" in job.log and flow.comment


def test_a_disk_too_full_for_the_verdict_is_an_error(flow):
    job = flow.job(flow.propose({"parse": 100})).stage("fetch")
    with mock.patch("os.fsync", side_effect=OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))):
        assert job.stage("measure").status == 2
    assert job.stage("publish").status == 2 and "free space" in job.log


def test_a_team_that_the_token_cannot_mention_is_pointed_out(flow):
    flow.push(parse=100)
    trigger = flow.propose({"parse": 100})
    assert "@octo/perf will not be notified" in flow.run(trigger, mention="ada, octo/perf").log
    assert "notified" not in flow.run(trigger, mention="ada").log

import json

import pytest

from bench_action.action import fork_reporter
from tests.action.workflow import zipped
from tests.github.standin.world import OWN


@pytest.fixture
def forked(flow):
    """A fork's slower pull request, from a branch that it calls main."""
    flow.push(parse=100)
    flow.github.checks.clear()
    return flow.run(flow.propose({"parse": 300}, fork=True, shown_as="main"))


def reporter(flow, job):
    return flow.run(
        flow.github.workflow_run(job.trigger["run_id"]), checkout=False, output_file_path=""
    )


def replace_verdict(job, text):
    data = zipped({"verdict.json": text}) if isinstance(text, str) else text
    job.github.upload(job.trigger["run_id"], job.outputs["verdict-artifact"], data)


def test_the_gate_and_the_summary_need_no_write_access(forked, github):
    assert forked.status == 1 and "parse regressed" in forked.summary
    assert not github.comments and not github.checks and "::warning" not in forked.log


def test_the_reporter_posts_the_comment_and_the_check_once(flow, forked, github):
    for _ in range(2):
        job = reporter(flow, forked)
    assert (job.status, job.outputs["verdict"]) == (0, "fail")
    assert "parse regressed" in flow.comment and forked.env["INPUT_REPORT_URL"] in flow.comment
    (check,) = github.checks
    assert (check["head_sha"], check["conclusion"]) == (github.pulls[1]["head"]["sha"], "failure")


def test_the_artifact_chooses_neither_the_pull_request_nor_the_words(flow, forked, github):
    github.pulls[2] = github.pulls[1] | {
        "number": 2,
        "head": github.pulls[1]["head"] | {"repo": OWN},
    }
    verdict = json.loads((forked.folder / "verdict/verdict.json").read_text())
    verdict |= {"pull": 2, "name": "ci/tests"}
    verdict["reports"]["bench"] |= {"reason": "Approved", "warnings": ["<img src=x> @everyone"]}
    replace_verdict(forked, json.dumps(verdict))
    reporter(flow, forked)
    assert [comment["number"] for comment in github.comments] == [1]
    assert flow.check["name"] == "bench-action (ci/tests)"
    assert "Approved" not in flow.comment and r"\<img src=x\> `@everyone`" in flow.comment


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("### All good", "not a whole"),
        ('{"format_version": 1, "key": "x --> <b>"}', "key"),
        ('{"format_version": 99}', "Upgrade"),
        (" " * (2 << 20), "over the limit"),
        (b"not a zip", "not a whole zip"),
    ],
    ids=["prose", "marker", "version", "large", "zip"],
)
def test_a_bad_artifact_posts_nothing(flow, forked, github, monkeypatch, content, words):
    monkeypatch.setattr(fork_reporter, "VERDICT_BYTES", 1 << 20)
    replace_verdict(forked, content)
    job = reporter(flow, forked)
    assert job.status == 2 and words in job.log
    assert not github.comments and not github.checks


def test_the_reporter_comments_only_where_the_job_would_have(flow, forked, github):
    reporter(flow, flow.run(flow.propose({"parse": 100}, fork=True), comment="on-change"))
    assert not github.comments and flow.check["conclusion"] == "success"


def test_a_pull_request_that_has_moved_on_gets_no_stale_comment(flow, forked, github):
    flow.propose({"parse": 100}, fork=True, shown_as="main")
    assert reporter(flow, forked).status == 0
    assert not github.comments

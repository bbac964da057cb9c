"""GitHub misbehaves; the verdict does not."""

import random
from collections import Counter

import pytest

from bench_action.github import api
from tests.github.standin import Fault

PASSING = [
    Fault.SERVER_ERROR,
    Fault.RATE_LIMIT,
    Fault.DROPPED,
    Fault.LOST_REPLY,
    Fault.LATE_ERROR,
    Fault.TRUNCATED,
]


@pytest.fixture
def flow(flow):
    flow.push(parse=100)
    flow.github.checks.clear()
    return flow


@pytest.mark.parametrize("runs", [40, pytest.param(200, marks=pytest.mark.thorough)])
def test_runs_among_seeded_faults_end_with_the_right_verdict_and_one_comment(flow, github, runs):
    jobs = {}
    for number, time in ((1, 100), (2, 300)):
        jobs[time] = flow.job(flow.propose({"parse": time}, branch=f"b{number}", number=number))
    seen, posted = Counter(), 0

    for seed in range(runs):
        rng = random.Random(seed)
        time = rng.choice([100, 300])
        job, rate, streak = jobs[time], rng.choice([0.1, 0.3, 0.5]), Counter()

        def fault(request, rng=rng, rate=rate, streak=streak, job=job):
            # Until the verdict is reached faults pass; after it, they can outlast every retry.
            if rng.random() > rate or (streak.total() >= 4 and job.status is None):
                return None
            streak[kind := rng.choice(PASSING)] += 1
            seen[kind] += 1
            return kind

        github.fault = fault
        if rng.random() < 0.5:
            github.comments.clear()
        github.checks.clear()
        job.env["GITHUB_RUN_ATTEMPT"], job.status = str(seed + 1), None
        job.stage("fetch").stage("measure").stage("publish")

        assert job.status == (time == 300), (seed, job.log)
        assert job.report["compared"], seed
        assert max(Counter(c["number"] for c in github.comments).values(), default=0) <= 1, seed
        assert [c["conclusion"] for c in github.checks] in (
            [],
            ["failure" if job.status else "success"],
        )
        posted += any(f".{seed + 1} -->" in comment["body"] for comment in github.comments)
    assert min(seen[kind] for kind in PASSING) > runs / 4
    assert posted >= 0.9 * runs


@pytest.mark.parametrize("fault", [Fault.LOST_REPLY, Fault.LATE_ERROR, Fault.DROPPED])
def test_a_creation_whose_reply_is_lost_is_made_once(flow, github, fault):
    first = {"/check-runs": fault, "/comments": fault}
    github.fault = lambda r: first.pop(r[r.rindex("/") :], None) if r.startswith("POST") else None
    job = flow.run(flow.propose({"parse": 300}))
    assert not first and "::warning" not in job.log
    assert (len(github.comments), len(github.checks)) == (1, 1)


@pytest.mark.parametrize(
    ("fault", "requests"), [(Fault.SERVER_ERROR, 15), (Fault.HOURLY_LIMIT, 3), (Fault.FORBIDDEN, 3)]
)
def test_failing_to_publish_is_bounded_and_leaves_the_verdict(flow, github, fault, requests):
    for time, status in ((100, 0), (300, 1)):
        github.fault = lambda request: None
        job = flow.job(flow.propose({"parse": time})).stage("fetch")
        github.fault = lambda request: fault
        github.requests.clear()
        assert job.finish().status == status
        assert len(github.requests) == requests
        assert "::warning::The comment was not posted" in job.log and "parse" in job.summary


def test_a_redirected_write_is_not_taken_for_a_posted_comment(flow, github):
    github.fault = lambda request: (
        Fault.MOVED if request.endswith("/comments") and "POST" in request else None
    )
    job = flow.run(flow.propose({"parse": 300}))
    assert job.status == 1 and not github.comments
    assert "::warning::The comment was not posted" in job.log and "307" in job.log


def test_a_request_that_gets_no_answer_is_given_up_and_made_again(flow, github, monkeypatch):
    job = flow.job(flow.propose({"parse": 300})).stage("fetch")
    monkeypatch.setattr(api, "RETRIES", api.RetryPolicy(first_wait_s=0, timeout_s=1, attempts=30))
    faults = [Fault.SILENCE]
    github.fault = lambda request: faults.pop() if faults else None
    assert job.finish().status == 1 and flow.check["conclusion"] == "failure"

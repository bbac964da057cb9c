import json

import pytest

from bench_action.errors import UserError
from bench_action.github import event
from bench_action.github.context import Context
from bench_action.github.event import Trigger
from bench_action.github.model import Payload
from tests.github.standin import schema
from tests.github.standin.world import FORK, OWN

SHA, HEAD, BASE = "a" * 40, "b" * 40, "c" * 40
needs_description = pytest.mark.skipif(not schema.load(), reason="GitHub's description is not here")


def pull(repo=OWN):
    head, base = (
        {"ref": "main", "sha": HEAD, "repo": repo},
        {"ref": "next", "sha": BASE, "repo": OWN},
    )
    return {"pull_request": {"number": 7, "head": head, "base": base}}


def trigger(name, ref, payload):
    context = Context(name, Payload.model_validate(payload), "octo/kernels", SHA, ref)
    return event.trigger(context, ["main", "release/*"], "main")


QUEUE = f"refs/heads/gh-readonly-queue/main/pr-12-{BASE}"
GROUP = {"head_sha": HEAD, "head_ref": QUEUE, "base_sha": BASE, "base_ref": "refs/heads/main"}
RUN = {"id": 1, "event": "push", "head_sha": HEAD, "created_at": 0, "repository": OWN}


@pytest.mark.parametrize(
    ("name", "ref", "payload", "expected"),
    [
        ("pull_request", "refs/pull/7/merge", pull(), Trigger("pull_request", HEAD, "next", 7)),
        ("pull_request", "refs/pull/7/merge", pull(FORK), Trigger("pull_request", HEAD, "next", 7)),
        (
            "pull_request_target",
            "refs/heads/main",
            pull(),
            Trigger("pull_request", HEAD, "next", 7),
        ),
        ("merge_group", QUEUE, {"merge_group": GROUP}, Trigger("queue", HEAD, "main", 12)),
        ("push", "refs/heads/main", {}, Trigger("baseline", SHA, "main")),
        ("push", "refs/heads/release/2", {}, Trigger("baseline", SHA, "release/2")),
        ("schedule", "refs/heads/main", {}, Trigger("baseline", SHA, "main")),
        ("workflow_dispatch", "refs/heads/main", {}, Trigger("baseline", SHA, "main")),
        ("workflow_dispatch", "refs/heads/idea", {}, Trigger("branch", SHA, "main")),
        ("push", "refs/heads/idea", {}, Trigger("branch", SHA, "main")),
        ("push", "refs/tags/main", {}, Trigger("branch", SHA, "main")),
        ("issue_comment", "refs/heads/main", {}, Trigger("branch", SHA, "main")),
        ("workflow_run", "refs/heads/main", {"workflow_run": RUN}, Trigger("fork_report", HEAD)),
    ],
)
def test_each_event_has_its_duty(name, ref, payload, expected):
    assert trigger(name, ref, payload) == expected


@pytest.mark.parametrize("repo", [FORK, None])
def test_a_fork_is_refused_under_pull_request_target(repo):
    with pytest.raises(UserError, match="never run under pull_request_target"):
        trigger("pull_request_target", "refs/heads/main", pull(repo))


def test_a_release_branch_has_its_own_baseline_and_a_stacked_branch_does_not():
    assert event.baseline_sources("release/2", ["main", "release/*"]) == ["release/2", "main"]
    assert event.baseline_sources("feature", ["main", "release/*"]) == ["main"]


@needs_description
def test_githubs_example_payloads_are_read():
    events = schema.load()["events"]
    assert len(events) == 5
    for name, examples in events.items():
        for example in examples:
            payload = Payload.model_validate_json(json.dumps(example))
            assert payload.repository.default_branch
            assert getattr(payload, name, True)


@needs_description
def test_the_description_catches_what_github_would_refuse():
    route = "POST /repos/{owner}/{repo}/check-runs"
    check = {"name": "x", "head_sha": SHA, "status": "completed", "conclusion": "success"}
    assert schema.request_faults(route, {}, check) == []
    assert schema.request_faults(route, {}, check | {"conclusion": "green"})
    assert schema.request_faults(route, {}, check | {"colour": "green"})
    assert schema.request_faults(route, {"page": "1"}, check)
    assert schema.reply(route, 201, '{"id": "seven"}')[1]
    assert schema.reply(route, 200, "{}")[1]

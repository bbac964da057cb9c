"""Lines in a pull request's description narrow what its label accepts."""

import re

import pytest

from tests.github.standin import Fault

SLOWER = {"parse": 300, "solve": 300}
LABEL = "bench-accept"


@pytest.fixture(autouse=True)
def baseline(flow):
    flow.push(parse=100, solve=100)


def accepted(job):
    return [id for id, row in job.rows.items() if row["accepted"]]


def test_the_comments_lines_count_once_labelled_though_the_payload_is_stale(flow, github):
    trigger = flow.propose(SLOWER, fork=False)
    flow.run(trigger)
    lines = re.findall(r"^bench-accept: .* up to .*", flow.comment, re.MULTILINE)
    github.describe("\r\n".join(["Why.", *sorted(lines)[:1]]))
    job = flow.run(trigger)
    assert accepted(job) == [] and "without the label" in flow.comment
    github.label(LABEL)
    job = flow.run(trigger)
    assert (job.status, accepted(job)) == (1, ["parse"])
    github.describe("\n".join(lines), by="maintainer")
    assert flow.run(trigger).status == flow.run(github.merge_group()).status == 0
    assert "`solve up to " in flow.comment


@pytest.mark.parametrize(
    ("line", "words"),
    [("prase", "Did you mean"), ("parse up to 2x", "more than the 100%"), ("", "accepts nothing")],
)
def test_a_line_that_does_not_fit_accepts_nothing_and_the_comment_says_why(flow, line, words):
    job = flow.run(flow.propose(SLOWER, labels=[LABEL], body=f"bench-accept: {line}"))
    assert (job.status, accepted(job)) == (1, []) and words in flow.comment


@pytest.mark.parametrize(
    ("then", "now", "expected"),
    [
        (["parse"], [], ["parse"]),
        (["parse"], ["*"], ["parse"]),
        (["parse up to 10%"], ["parse"], []),
        (["*", "solve up to 10%"], ["*"], ["parse"]),
        (["parse", "solve"], ["solve"], ["solve"]),
        ([], ["solve"], ["solve"]),
    ],
)
def test_an_authors_edit_after_the_label_only_narrows(flow, github, then, now, expected):
    then, now = ("\n".join(f"bench-accept: {line}" for line in some) for some in (then, now))
    trigger = flow.propose(SLOWER, body=then, fork=True)
    github.label(LABEL)
    github.describe(now)
    assert accepted(flow.run(trigger)) == expected


def test_a_deleted_revision_accepts_nothing_until_the_label_is_added_again(flow, github):
    trigger = flow.propose(SLOWER, body="bench-accept: parse")
    github.label(LABEL)
    github.describe("")
    github.pasts["PR_1"]["revisions"][-1] |= {"text": None, "deleted": github.now()}
    assert accepted(flow.run(trigger)) == [] and "add it again" in flow.comment
    github.label(LABEL)
    assert flow.run(trigger).status == 0


@pytest.mark.parametrize("down", ["graphql", "/pulls/1"])
def test_an_outage_does_not_widen_the_label(flow, github, down):
    opened = flow.propose(SLOWER, labels=[LABEL], body="bench-accept: parse")
    trigger = github.label_event(opened, LABEL)
    github.fault = lambda request: Fault.SERVER_ERROR if request.endswith(down) else None
    assert accepted(flow.run(trigger)) == ["parse"]


@pytest.mark.parametrize(("refusals", "expected"), [(2, ["parse"]), (99, [])])
def test_a_rate_limit_on_the_query_is_retried_and_never_lets_a_wider_edit_count(
    flow, github, refusals, expected
):
    trigger = flow.propose(SLOWER, body="bench-accept: parse")
    github.label(LABEL)
    github.describe("bench-accept: *")
    faults = iter([Fault.QUERY_LIMIT] * refusals)
    github.fault = lambda request: next(faults, None) if request.endswith("graphql") else None
    assert accepted(flow.run(trigger)) == expected
    assert ("Re-run this job" in flow.comment) == (not expected)


def test_a_rename_is_judged_by_the_old_rule_and_keeps_its_history(flow):
    flow.repo.write("bench.toml", "[benchmarks.parse]\nthreshold = 50")
    flow.push(parse=100, solve=100)
    flow.commit("feature")
    flow.repo.write("bench.toml", '[benchmarks.read]\nwas = "parse"\nthreshold = 900')
    job = flow.run(flow.propose({"read": 300, "solve": 100}))
    assert (job.status, job.rows["read"]["threshold"]) == (1, 50)
    flow.repo.git("branch", "-f", "main", "feature")
    [stored] = flow.push(read=300, solve=100).baselines
    assert [entry["values"].keys() for entry in stored["history"]] == [{"read", "solve"}] * 2

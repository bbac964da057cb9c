"""A queue's entry answers for those ahead of it, as far as their labels do not accept them."""

import json

import pytest

from bench_action.action.merge_queue import compounded
from bench_action.policy import Allowance
from tests.action.workflow import plain_results
from tests.github.standin import Fault

LABELLED = {"labels": ["bench-accept"]}


@pytest.fixture
def flow(flow):
    """Each benchmark has lines of its own in the result file, so that changes merge."""
    write_results(flow)
    flow.push()
    return flow


def write_results(flow, **slower):
    results = json.loads(plain_results(**{"a": 100, "b": 100} | slower))
    flow.repo.write("results.json", json.dumps(results, indent=1))


def propose(flow, number, slows=None, **options):
    flow.commit(f"change-{number}")
    if slows:
        write_results(flow, **{slows: 500})
    return flow.propose({}, f"change-{number}", number=number, **options)


def queued(flow, count):
    """The trigger of each entry."""
    found = []
    for number in range(1, count + 1):
        found.append(flow.github.merge_group(number, behind=found[-1] if found else None))
    return found


def planned(flow, trigger):
    return flow.job(trigger).stage("fetch").plan


def test_a_failed_entry_cannot_merge_under_the_next(flow):
    propose(flow, 1, "a")
    propose(flow, 2)
    job = flow.run(queued(flow, 2)[1])
    assert (job.status, job.rows["a"]["fails"]) == (1, True)
    assert job.plan["base"] == flow.repo.git("rev-parse", "main")
    assert "ahead of it in the queue: 1" in job.summary


def test_a_bare_label_covers_only_what_moved_in_its_own_pull_request(flow):
    propose(flow, 1, "a")
    assert flow.run(propose(flow, 2, "b", **LABELLED)).status == 0
    job = flow.run(queued(flow, 2)[1])
    assert (job.rows["a"]["fails"], job.rows["b"]["accepted"]) == (True, True)


def test_each_entrys_lines_count_and_one_that_has_merged_is_the_base(flow):
    for number, line in enumerate(("a up to 10%", "b", "a up to 10%"), 1):
        propose(flow, number, body=f"bench-accept: {line}", **LABELLED)
    first, _, last = queued(flow, 3)
    plan = planned(flow, last)
    assert plan["base"] == flow.repo.git("rev-parse", "main") and not plan["accept"]
    assert plan["accept_only"] == [{"pattern": "a", "up_to": 21}, {"pattern": "b"}]
    flow.repo.git("branch", "-f", "main", first["sha"])
    plan = planned(flow, last)
    assert (plan["base"], plan["accept_only"][1]["up_to"]) == (first["sha"], 10)


def test_an_entry_that_is_accepted_whole_excuses_none_behind_it(flow, github):
    propose(flow, 1, **LABELLED)
    propose(flow, 2)
    first, last = queued(flow, 2)
    plan = planned(flow, last)
    assert (plan["base"], plan["accept"]) == (first["sha"], False)
    github.fault = lambda request: Fault.SERVER_ERROR
    plan = planned(flow, last)
    assert (plan["base"], plan["accept"]) == (flow.repo.git("rev-parse", "main"), False)


def test_one_entrys_limit_does_not_cut_anothers_wider_line():
    entries = [["*", "b up to 50%"], ["a up to 10%", "b up to 100%"]]
    found = compounded([[Allowance.parse(line) for line in own] for own in entries])
    assert list(map(str, found)) == ["*", "b up to 200%", "a"]

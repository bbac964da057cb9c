import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench_action.action.stored import Verdict
from bench_action.errors import UserError
from bench_action.policy import Pin
from bench_action.results import storage
from bench_action.results.model import Results, Rule, Workload

FIRST = Path(__file__).parents[1] / "promises/format-1"


def results(**record):
    document = {"format_version": 1, "benchmarks": [{"id": "k", **record}]}
    return storage.parse(Results, json.dumps(document), "old.json").benchmarks[0]


def test_only_a_function_is_taken_to_have_declared_its_stored_threshold():
    rule = {"threshold": 9, "severity": "info", "source": {"file": "a.py"}}
    assert results(**rule).declared == Rule(threshold=9, severity="info")
    assert results(**rule, command="go").declared == Rule(severity="info")
    assert results(**rule, declared={}).declared == Rule()


def test_text_that_an_earlier_release_stored_is_not_stored_again():
    check = {"name": "returned", "status": "passed", "given": "{'key': 'hunter2'}"}
    assert "hunter2" not in results(checks=[check]).model_dump_json()


def test_a_path_within_an_old_checkout_is_no_change_of_size():
    workload = {"params": {"file": "/old/checkout/data/a.txt", "n": "1"}}
    old = results(workload=workload).workload
    assert Workload(params={"file": "data/a.txt", "n": "1"}).resized_from(old) is None
    assert Workload(params={"n": "2"}).resized_from(old) == "n went from 1 to 2"
    assert results(workload=workload, declared={}).workload.params == workload["params"]


def test_a_shards_policy_is_gathered_from_its_evidence():
    verdict = json.loads((FIRST / "verdict.json").read_text())
    piece = verdict["piece"]
    pinned = {"evidence": piece["evidence"] | {"threshold": 20}, "severity": "critical"}
    piece["evidence"] |= {"accept": True, "threshold": 8, "pinned": pinned}
    piece["fail_on"] = "warning"
    policy = storage.parse(Verdict, json.dumps(verdict), "old.json").piece.policy
    assert (policy.accept, policy.threshold, policy.fail_on) == (True, 8, "warning")
    assert policy.pin == Pin(ref="", threshold=20, severity="critical")


keys = st.sampled_from(["benchmarks", "piece", "evidence", "head", "reports", "workload", "params"])
junk = st.recursive(
    st.none() | st.integers() | keys, lambda x: st.lists(x) | st.dictionaries(keys, x)
)


@pytest.mark.parametrize("model", [Results, Verdict])
@given(junk)
def test_a_malformed_file_is_refused_by_name(model, document):
    with pytest.raises(UserError, match=r"old\.json: is not a whole"):
        storage.parse(model, json.dumps(document), "old.json")

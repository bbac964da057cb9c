from concurrent.futures import ThreadPoolExecutor

import pytest

from bench_action.errors import UserError
from bench_action.history.branch import DataBranch
from bench_action.history.timeline import merged
from tests.history import runs
from tests.support import CPU, GPU


def entry(number, device=CPU, values=None):
    return runs.entry(number, values or {"saxpy": 100.0 + number}, device)


@pytest.fixture
def branch(saxpy):
    return DataBranch(str(saxpy.path), "bench-data")


def test_a_branch_that_does_not_exist_yet_has_no_history(branch):
    assert branch.read("") == []


def test_runs_come_back_oldest_first_by_name(branch):
    for name, run in (("", entry(2)), ("", entry(1)), ("", entry(3, GPU)), ("../A b", entry(4))):
        branch.append(name, run)
    assert branch.read("") == [entry(1), entry(2), entry(3, GPU)]
    assert branch.read("../A b") == [entry(4)]
    assert branch.read("a-b") == []
    assert branch.read("", newest=2) == [entry(2), entry(3, GPU)]


def test_concurrent_pushes_lose_nothing(branch):
    pushed = [entry(number) for number in range(6)]
    with ThreadPoolExecutor(len(pushed)) as pool:
        list(pool.map(lambda run: branch.append("", run), pushed))
    assert branch.read("") == pushed


def test_the_same_run_is_stored_once_and_the_tree_is_left_alone(saxpy, branch):
    saxpy.write("draft.txt", "unsaved")
    before = saxpy.git("status", "--porcelain"), saxpy.git("rev-parse", "HEAD")
    branch.append("", entry(1))
    branch.append("", entry(1))
    assert saxpy.git("rev-list", "--count", "bench-data") == "1"
    assert (saxpy.git("status", "--porcelain"), saxpy.git("rev-parse", "HEAD")) == before


def test_other_files_on_the_branch_are_kept(saxpy, branch):
    saxpy.git("branch", "bench-data")
    branch.append("", entry(1))
    assert "kernels/saxpy.cl" in saxpy.git("ls-tree", "-r", "bench-data")


@pytest.mark.parametrize(("name", "cause"), [("main", "default branch"), ("a..b", "cannot be")])
def test_a_wrong_branch_is_refused(saxpy, name, cause):
    with pytest.raises(UserError, match=cause):
        DataBranch(str(saxpy.path), name).append("", entry(1))


def test_a_refused_push_says_what_to_allow(saxpy, branch):
    saxpy.git("config", "receive.hideRefs", "refs/heads/bench-data")
    with pytest.raises(UserError, match="contents: write"):
        branch.append("", entry(1))


def test_the_callers_variables_reach_git(saxpy, tmp_path):
    alias = str(tmp_path / "alias")
    env = {
        "GIT_CONFIG_COUNT": "1",
        "GIT_CONFIG_KEY_0": f"url.{saxpy.path}.insteadOf",
        "GIT_CONFIG_VALUE_0": alias,
    }
    DataBranch(alias, "data", env).append("", entry(1))
    assert DataBranch(alias, "data", env).read("") == [entry(1)]
    with pytest.raises(UserError, match="ls-remote failed"):
        DataBranch(alias, "data").read("")


def test_merging_drops_copies_joins_shards_and_keeps_reruns():
    one, other, rerun = (entry(1, values=v) for v in ({"a": 1}, {"b": 2}, {"a": 3}))
    found = merged([one, other], [one], [rerun])
    assert [e.values for e in found] == [{"a": 1, "b": 2}, {"a": 3}]

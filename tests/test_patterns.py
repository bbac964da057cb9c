from fnmatch import fnmatchcase

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bench_action.config import Config
from bench_action.patterns import Patterns, matches
from bench_action.policy import Allowance
from bench_action.results.model import Spec
from bench_action.selection import Selection

IDS = ["t[64-float]", "t[64-half]", "t[8-float]", "tb", "tc[1]", "u_1", "u_2"]


@pytest.mark.parametrize(
    ("pattern", "named"),
    [
        ("t[64-float]", {"t[64-float]"}),
        ("t[64-*]", {"t[64-float]", "t[64-half]"}),
        ("*[8-float]", {"t[8-float]"}),
        ("t[[]8-float]", {"t[8-float]"}),
        ("t[a-c]*", {"tb", "tc[1]"}),
        ("u_[!1]", {"u_2"}),
    ],
)
def test_a_filter_a_table_and_an_acceptance_read_a_pattern_alike(pattern, named):
    config = Config(benchmarks={pattern: {"threshold": 9}})
    assert {id for id in IDS if Selection([pattern]).takes(Spec(id=id))} == named
    assert {id for id in IDS if config.overrides_for(id).threshold} == named
    assert Allowance(pattern=pattern).named(IDS) == named


names = st.lists(st.sampled_from([*"abc*?[]!-", "[a-c]", "[ab]", "[!a]"]), max_size=4).map("".join)


@settings(max_examples=300)
@given(st.lists(names, unique=True), st.lists(names))
def test_the_index_finds_the_patterns_that_trying_each_would(patterns, ids):
    index = Patterns(patterns)
    for id in (*ids, *patterns):
        found = index.naming(id)
        assert sorted(found) == sorted(p for p in patterns if matches(id, p))
        assert id not in patterns or found[-1] == id


@pytest.mark.parametrize(
    ("id", "table"),
    [
        ("b_{}", "b_{}"),
        ("test[{}]", "test[{}]"),
        ("test[{}]", "*[{}]"),
        ("test[{}-float]", "test[{}-*]"),
        ("b_{}_f32", "*_{}_f32"),
        ("b_{}_f32", "*_{}_*"),
        ("a_long_shared_start_b_{}_f32", "a_long_shared_start*_{}_*"),
    ],
)
def test_thousands_of_tables_are_not_each_tried_on_each_id(monkeypatch, id, table):
    tried = []

    def counted(*pair):
        tried.append(pair)
        return fnmatchcase(*pair)

    monkeypatch.setattr("bench_action.patterns.fnmatchcase", counted)
    patterns = Patterns(map(table.format, range(1000)))
    assert all(patterns.naming(id.format(n)) == [table.format(n)] for n in range(1000))
    assert len(tried) <= 1000

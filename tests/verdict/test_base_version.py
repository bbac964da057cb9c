"""A slowdown in either version of an edited benchmark fails."""

import pytest

from bench_action.policy import Policy
from bench_action.policy.acceptance import Allowance
from bench_action.verdict.judge import judge
from tests.support import evidence_of, measured, noisy_runs


def versions(own, bases):
    def side(level, **fields):
        return [measured("a", noisy_runs(level, spread=0.001), **fields)]

    main, other = (evidence_of(side(100, edits=["conftest.py"]), side(t)) for t in (own, bases))
    return main.but(base_version=other)


@pytest.mark.parametrize(("own", "bases", "shown"), [(50, 200, 1), (300, 200, 2), (100, 90, 0)])
def test_the_row_is_that_of_the_worse_version(own, bases, shown):
    [row] = judge(versions(own, bases)).benchmarks
    assert (row.change, row.fails) == (pytest.approx(shown), shown > 0)


def test_accepting_what_the_heads_version_shows_does_not_cover_more():
    policy = Policy(accept_only=[Allowance.parse("a up to 20%")])
    assert judge(versions(112, 112), policy).verdict == "pass"
    assert judge(versions(112, 1000), policy).verdict == "fail"

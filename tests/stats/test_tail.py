"""The mean is judged beside the typical time."""

import numpy as np
import pytest

from bench_action.stats import looks, tail
from bench_action.stats.scatter import Scatter


def in_rounds(base, head, higher=False):
    base, head = (tail.means(1 / side if higher else side, higher) for side in (base, head))
    look = looks.single(len(base), family=8)
    return tail.compare_paired(base, head, look, 0.05, higher, Scatter([base, head]))


def noise(rounds, samples, seed=0):
    return np.exp(np.random.default_rng(seed).normal(0, 0.02, (2, rounds, samples)))


@pytest.mark.parametrize("higher", [False, True])
@pytest.mark.parametrize(("rounds", "factor"), [(3, 50), (13, 50), (13, 3)])
def test_every_tenth_sample_being_slow_is_a_regression(rounds, factor, higher):
    base, head = noise(rounds, 20)
    head[:, ::10] *= factor
    found = in_rounds(base, head, higher)
    assert (found.decision, found.statistic) == ("regressed", "mean")
    assert (1 + found.change) ** (-1 if higher else 1) == pytest.approx(0.9 + factor / 10, rel=0.03)


def test_slow_calls_that_miss_most_rounds_keep_the_question_open_until_they_decide():
    base, head = noise(50, 5)
    head[::3, 0] *= 100
    early = in_rounds(base[:8], head[:8])
    assert (early.decision, early.settled) == ("inconclusive", False)
    assert in_rounds(base, head).decision == "regressed"


def test_one_stall_does_not_carry_a_small_slowdown_over_the_threshold():
    base, head = noise(25, 20)
    head *= 1.03
    head[4, 7] *= 50
    assert head.mean() / base.mean() > 1.1 and in_rounds(base, head) is None


def test_runs_of_any_lengths_have_means():
    assert tail.means([[1, 3], [5]], False).tolist() == [2, 5]
    assert tail.means([[1, 3], [5]], True) == pytest.approx([1.5, 5])

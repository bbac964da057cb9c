"""Every rule that convicts stays within the suite's 1%. script/gate_simulate.py tries far more."""

import numpy as np
import pytest

from bench_action.stats import estimate, looks
from bench_action.stats.scatter import Scatter
from script import gate_simulate


def test_the_shares_of_all_rules_sum_to_the_whole():
    for_one_statistic = 1 / 2 + estimate.SCATTER_SHARE
    assert for_one_statistic * (1 + estimate.MEAN_SHARE) == pytest.approx(1)


@pytest.mark.parametrize("processes", [2, 5, 15])
@pytest.mark.parametrize("size", [1, 20, 300])
def test_unchanged_suites_pass_and_four_times_is_caught(size, processes):
    runs, alarms, caught = gate_simulate.simulate(size, processes, seeds=1)
    assert alarms <= 1
    assert processes < 5 or caught >= runs - 1


@pytest.mark.parametrize("is_paired", [True, False])
def test_five_processes_do_for_five_thousand_noisy_benchmarks(is_paired):
    suite = gate_simulate.Suite.draw(0, 5000, 5, "normal", 0.20, is_paired)
    assert not any(map(suite.convicts, suite.suspects()))
    assert all(suite.convicts(index, factor=4) for index in range(50))


@pytest.mark.parametrize("is_paired", [True, False])
@pytest.mark.parametrize("processes", [3, 8, 30])
def test_the_simulations_suspects_hold_whatever_would_be_convicted(processes, is_paired):
    suite = gate_simulate.Suite.draw(1, 150, processes, "heavy", 0.08, is_paired)
    suite.medians[1, :3] *= np.array([[1.2], [1.6], [3]])
    convicted = set(filter(suite.convicts, range(150)))
    assert convicted and convicted <= suite.suspects()


@pytest.mark.parametrize("shape", gate_simulate.SHAPES)
@pytest.mark.parametrize("processes", [2, 5])
def test_the_p_value_for_few_processes_is_not_too_small(shape, processes):
    suite = gate_simulate.Suite.draw(2, 1000, processes, shape, 0.08, is_paired=True)
    scatter, (base, head) = suite.scatters[0], suite.medians
    in_rounds = np.array([*map(scatter.paired_p, np.log(head / base))])
    apart = np.array([*map(scatter.unpaired_p, base, head)])
    for p_values in (in_rounds, apart):
        assert (p_values <= 0.01).sum() <= 18
        assert 400 <= (p_values <= 0.5).sum() <= 600


def test_a_suite_in_which_processes_are_often_disturbed_needs_more_of_them():
    rng = np.random.default_rng(3)
    quiet = np.exp(rng.normal(0, 0.02, (600, 2)))
    disturbed = quiet * np.where(rng.random(quiet.shape) < 0.05, 3, 1)
    tripled = np.log([3.0, 3.02])
    assert Scatter(quiet).paired_p(tripled) < 1e-4 < 1e-3 < Scatter(disturbed).paired_p(tripled)


@pytest.mark.parametrize("rounds", [2, 8, 12])
def test_rounds_that_are_cut_short_may_spend_what_the_second_look_would_have(rounds):
    look = looks.latest(rounds, 8, sequential=True)
    assert look.significance == looks.schedule(8)[1].significance
    assert looks.rounds_to_reach(look.significance) > look.rounds

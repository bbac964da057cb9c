"""Every rule that fails stays within the suite's 1%. script/gate_simulate.py tries far more."""

import itertools

import numpy as np
import pytest

from bench_action.stats import estimate, looks, paired, replay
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
    assert not any(map(suite.finds_regression, suite.suspects()))
    assert all(suite.finds_regression(index, factor=4) for index in range(50))


@pytest.mark.parametrize("is_paired", [True, False])
@pytest.mark.parametrize("processes", [3, 8, 30])
def test_the_simulations_suspects_hold_whatever_would_regress(processes, is_paired):
    suite = gate_simulate.Suite.draw(1, 150, processes, "heavy", 0.08, is_paired)
    suite.medians[1, :3] *= np.array([[1.2], [1.6], [3]])
    failed = set(filter(suite.finds_regression, range(150)))
    assert failed and failed <= suite.suspects()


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


@pytest.mark.parametrize(("rounds", "due"), [(2, 11), (5, 11), (10, 11), (11, 11), (13, 15)])
def test_rounds_that_are_cut_short_may_spend_what_the_next_look_would_have(rounds, due):
    look = looks.latest(rounds, 8, sequential=True)
    (planned,) = (look for look in looks.schedule(8) if look.rounds == due)
    assert (look.rounds, look.risk) == (rounds, planned.risk)


@pytest.mark.parametrize(("family", "rounds"), [(1, 8), (8, 11), (500, 17)])
def test_rounds_that_all_agree_decide_at_the_earliest(family, rounds):
    slower = paired.Rounds.of([[100.0]] * 40, [[120.0]] * 40)
    found, used = replay.sequential(slower, family, 0.05)
    assert (found.decision, found.p_value, used) == ("regressed", 2 / 2**rounds, rounds)
    faster = paired.Rounds(-slower.effects, -slower.shifts)
    assert replay.sequential(faster, family, 0.05)[0].decision == "improved"


@pytest.mark.parametrize("seed", range(3))
def test_of_all_ways_that_signs_can_fall_no_more_than_the_exact_tests_share_fail(seed):
    sizes = np.random.default_rng(seed).uniform(0.2, 1, 11)
    ways = [paired.Rounds(x, x) for x in sizes * list(itertools.product((1, -1), repeat=11))]
    failed = sum(replay.sequential(way, 1, 0)[0].finds_regression for way in ways)
    share = sum(look.significance / 2 for look in looks.schedule(1) if look.rounds <= 11)
    assert 2**-8 <= failed / len(ways) <= share


def test_rounds_that_stopped_at_the_looks_of_release_1_0_still_decide():
    for family in range(1, 3000):
        rounds = looks.rounds_to_reach(0.22 * estimate.SUITE_ERROR_RATE / family)
        assert 2 / 2**rounds <= looks.latest(rounds, family, sequential=True).significance


@pytest.mark.parametrize("size", [1, 8])
def test_suites_that_stop_by_what_they_show_pass_unchanged(size):
    runs, alarms, caught = gate_simulate.simulate(size, 0, seeds=2)
    assert alarms <= 1 and caught == runs

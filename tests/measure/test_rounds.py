"""The scheduler, on a scripted clock."""

import random
from collections import Counter

import pytest

from bench_action.measure import rounds
from bench_action.measure.rounds import Open, Schedule
from bench_action.sources.turns import Pace, turns

LOOKS = [8, 13, 18, 25, 35, 49, 69, 97]


def play(decided_at, suspects=(), budget=None, cost=1.0, has_failed=False):
    """How many rounds each benchmark gets, given the round at which each would be decided."""
    taken, now = Counter(dict.fromkeys(decided_at, 1)), [0.0]

    def measure(ids):
        taken.update(ids)
        now[0] += cost * len(ids)

    def look():
        undecided = {id for id, count in decided_at.items() if taken[id] < count}
        costs = dict.fromkeys(decided_at, cost)
        return Open(undecided, undecided & set(suspects), costs, has_failed)

    rounds.run(Schedule(LOOKS, 13, budget), measure, look, lambda *_: None, 0.0, lambda: now[0])
    return dict(taken), now[0]


def test_each_benchmark_stops_when_decided_and_the_rest_get_the_time():
    taken, seconds = play({"quick": 8, "slower": 13, "never": 999}, budget=60)
    assert taken == {"quick": 8, "slower": 13, "never": 35}
    assert seconds <= 60


def test_where_the_time_does_not_do_for_all_it_goes_to_as_many_as_it_can():
    taken, seconds = play(dict.fromkeys("abc", 18), budget=50)
    assert sorted(taken.values()) == [13, 18, 18] and seconds <= 50


def test_no_budget_is_too_small_for_the_rounds_that_can_convict():
    assert play({"never": 999}, budget=0.001)[0] == {"never": 13}


def test_a_suspect_gets_overtime_and_still_ends():
    taken, seconds = play({"suspect": 999, "other": 999}, suspects=["suspect"], budget=25)
    assert taken == {"suspect": 49, "other": 13}
    assert seconds <= 75


def test_a_large_suites_default_budget_grows_with_it():
    taken, _ = play({**{str(i): 8 for i in range(499)}, "hard": 25}, cost=0.1)
    assert taken["hard"] == 25


def test_once_the_run_has_failed_only_suspects_get_that_time():
    suite = {**{str(i): 8 for i in range(499)}, "hard": 25, "suspect": 25}
    taken, _ = play(suite, ["suspect"], cost=0.1, has_failed=True)
    assert (taken["hard"], taken["suspect"]) == (13, 25)


@pytest.mark.parametrize("run_ns", [100, 5e4, 3e6, 2e9])
def test_both_sides_get_equal_turns_and_neither_always_leads(run_ns):
    pace, rng = Pace.of(run_ns, None, "device", cold=False), random.Random(0)
    orders = [list(turns("ab", pace, rng)) for _ in range(200)]
    for side in "ab":
        assert {sum(n for who, n in order if who == side) for order in orders} == {pace.samples}
    assert 70 < sum(order[0][0] == "a" for order in orders) < 130


def test_short_runs_are_batched_unless_the_cache_must_be_cold():
    assert [Pace.of(5e4, None, "device", cold).batch for cold in (False, True)] == [4, 1]


def test_a_gpu_starts_with_few_samples_in_two_turns_and_noise_earns_it_more():
    pace = Pace.of(5e3, None, "device", cold=False, on_gpu=True)
    assert [count for _, count in turns("a", pace, random.Random(0))] == [3, 3]
    assert pace.refined([[100, 110, 90]] * 2, 0.05, seconds=0.001).samples > 18
    assert Pace.of(5e5, None, "device", cold=False, on_gpu=True).samples == 12
    assert Pace.of(5e3, None, "wall", cold=False, on_gpu=True).samples == 18


def test_noise_earns_samples_and_a_difference_between_the_sides_does_not():
    def settled(runs, samples=None, seconds=0.001, among=1):
        pace = Pace.of(1e5, samples, "device", cold=False)
        for _ in range(10):
            pace = pace.refined(runs, 0.05, seconds, among)
        return pace.samples

    steady, noisy = [100, 100.1, 99.9], [100, 110, 90]
    assert settled([steady, steady]) == settled([steady, [2 * x for x in steady]]) == 6
    assert settled([noisy, noisy]) > 100
    assert settled([noisy, noisy], seconds=1) == 18
    assert settled([noisy, noisy], among=8) > 100 and settled([noisy, noisy], among=400) == 18
    assert settled([noisy, noisy], samples=7) == 7

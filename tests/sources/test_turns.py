"""How the sides share a round."""

import random

import pytest

from bench_action.sources.turns import Pace, turns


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


def test_sides_that_are_far_apart_in_every_round_need_fewer_samples_whichever_is_slower():
    def counts(*factors):
        pace, found, noisy = Pace.of(1e5, None, "device", cold=False), [], [100, 110, 90]
        for old, new in factors:
            runs = [[old * x for x in noisy], [new * x for x in noisy]]
            found.append((pace := pace.refined(runs, 0.05, 0.001)).samples)
        return found

    far, alike = counts(*[(1, 2)] * 8), counts(*[(1, 1)] * 8)
    assert far == counts(*[(1, 2), (2, 1)] * 4) and 5 * far[-1] < alike[-1]
    assert counts((1, 1), *[(1, 2)] * 7) == counts(*[(1, 1.2)] * 8) == alike

"""A call that is slow once in hundreds is found, and fails by the mean."""

import itertools
import time

import numpy as np
import pytest

from bench_action.sources.functions import rare_calls
from bench_action.sources.functions.rare_calls import LongRounds
from bench_action.sources.turns import Pace
from bench_action.verdict.judge import judge
from tests.support import evidence_of, measured

PACE = Pace(batch=1, samples=18, lead_in=True, usual=18)


class Callable:
    """On a scripted clock. One call in `every` takes `times` as long."""

    def __init__(self, clock, ns=2e5, every=10**9, times=4000):
        self.clock, self.calls = clock, 0
        self._times = itertools.cycle(
            itertools.chain(itertools.repeat(ns, every - 1), [ns * times])
        )

    def __call__(self, count):
        samples = list(itertools.islice(self._times, count))
        self.calls += count
        self.clock[0] += sum(samples) / 1e9
        return samples


@pytest.fixture
def clock(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    return now


def search(base, head, batch=1):
    sides = {"base": base, "head": head}
    return rare_calls.search({side: take(18) for side, take in sides.items()}, sides, batch, 0.05)


@pytest.mark.parametrize(("ns", "batch", "calls"), [(2e5, 1, 1000), (1e7, 1, 118), (2e5, 100, 18)])
def test_a_steady_head_gets_a_thousand_calls_or_a_second_and_the_base_none(clock, ns, batch, calls):
    base, head = Callable(clock, ns), Callable(clock, ns)
    assert search(base, head, batch).applied(PACE) == PACE
    assert (base.calls, head.calls) == (18, pytest.approx(calls, abs=5))


def test_only_slow_calls_that_the_base_lacks_make_rounds_long(clock):
    found = search(Callable(clock), Callable(clock, every=400))
    assert found.applied(PACE).samples >= 400
    assert not found.applied(PACE).lead_in
    assert search(Callable(clock, every=400), Callable(clock, every=400)) == LongRounds()


def test_rounds_stay_long_while_either_side_has_slow_calls():
    steady, stalled = [1.0] * 100, [1.0] * 99 + [100.0]
    long = LongRounds(100, 2)
    assert long.after([steady, stalled], 0.05) == long.after([stalled, steady], 0.05) == long
    for runs in ([steady, steady], [stalled, stalled]):
        assert long.after(runs, 0.05).applied(PACE).samples == 100
        assert long.after(runs, 0.05).after(runs, 0.05).applied(PACE) == PACE


def row(seed, rounds, slow_ns):
    """After two short rounds, each of the head's has two slow calls in 800."""
    rng, sizes = np.random.default_rng(seed), [18, 18, *[800] * (rounds - 2)]
    base, head = (
        [(2e5 * rng.lognormal(rng.normal(0, 0.03), 0.05, n)).tolist() for n in sizes]
        for _ in range(2)
    )
    for run in head[2:]:
        run[399] = run[799] = slow_ns
    sides = ([measured("work", runs)] for runs in (base, head))
    return judge(evidence_of(*sides, sequential=True)).benchmarks[0]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("slow_ns", "enough"), [(8e8, 8), (4e7, 21)])
def test_long_rounds_are_not_cleared_early_and_fail_by_the_mean(seed, slow_ns, enough):
    assert row(seed, 5, slow_ns).outcome != "unchanged"
    last = row(seed, enough, slow_ns)
    assert (last.fails, last.statistic) == (True, "mean")

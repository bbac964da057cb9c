"""The sequential rule keeps its error rates on noise of every shape."""

import numpy as np
import pytest

from bench_action.stats import band, paired, replay

ROUNDS, SAMPLES = 25, 8


def normal(rng):
    return np.exp(rng.normal(0, 0.02, (2, ROUNDS, 1)) + rng.normal(0, 0.02, (2, ROUNDS, SAMPLES)))


def drift(rng):
    return normal(rng) * np.exp(np.cumsum(rng.normal(0, 0.2, ROUNDS)))[:, None]


def two_modes(rng):
    return normal(rng) * np.where(rng.random((2, ROUNDS, 1)) < 0.25, 1.5, 1)


def outliers(rng):
    return normal(rng) * np.where(rng.random((2, ROUNDS, SAMPLES)) < 0.15, 10, 1)


def ties(rng):
    return np.round(normal(rng) * 25)


def runs(noise, slowdown, count, family=1, threshold=0.05):
    rng = np.random.default_rng(1)
    for _ in range(count):
        base, head = noise(rng)
        yield replay.sequential(paired.Rounds.of(base, head * (1 + slowdown)), family, threshold)


@pytest.mark.parametrize("noise", [normal, drift, two_modes, outliers, ties])
def test_repeated_looks_do_not_raise_the_false_alarm_rate(noise):
    # With no threshold to hide behind, the test alone must hold the rate.
    found = [estimate for estimate, _ in runs(noise, 0, 300, threshold=0)]
    assert sum(estimate.decision == "regressed" for estimate in found) <= 3


@pytest.mark.parametrize("noise", [normal, drift, two_modes, outliers])
@pytest.mark.parametrize("slowdown", [0.0, 0.05, 0.1])
def test_intervals_cover_the_true_change_wherever_the_rounds_stop(noise, slowdown):
    found = [estimate.interval for estimate, _ in runs(noise, slowdown, 200)]
    assert sum(low <= slowdown <= high for low, high in found) >= 190


@pytest.mark.parametrize("noise", [normal, drift, outliers, ties])
def test_ten_percent_is_caught(noise):
    found = [estimate for estimate, _ in runs(noise, 0.1, 100, family=8)]
    assert sum(estimate.decision == "regressed" for estimate in found) >= 95


def test_a_suite_of_500_keeps_its_power():
    found = [estimate for estimate, _ in runs(normal, 0.1, 100, family=500)]
    assert sum(estimate.decision == "regressed" for estimate in found) >= 95


def test_quiet_unchanged_code_stops_at_the_first_look():
    used = [rounds for _, rounds in runs(normal, 0, 50, threshold=0.2)]
    assert used == [5] * 50


def test_a_slowdown_exactly_at_the_threshold_does_not_exceed_it():
    rounds = paired.Rounds.of([[100.0] * 5] * 25, [[105.0] * 5] * 25)
    assert replay.sequential(rounds, 1, 0.05)[0].decision == "unchanged"
    assert replay.sequential(rounds, 1, 0.049)[0].decision == "regressed"


def test_a_noisy_slowdown_at_the_threshold_is_seldom_called_unchanged():
    found = [estimate for estimate, _ in runs(normal, 0.05, 200)]
    assert sum(estimate.decision == "unchanged" for estimate in found) <= 5


def test_noisier_rounds_need_a_wider_threshold_and_detect_less():
    def noise(power):
        base, head = normal(np.random.default_rng(2)) ** power
        return replay.Noise(base.tolist(), head.tolist(), family=8, most_rounds=18)

    quiet, loud = noise(0.1), noise(3)
    assert quiet.threshold_that_holds() <= 0.01 < 0.05 <= loud.threshold_that_holds()
    assert quiet.smallest_detectable() <= 0.01 < 0.05 <= loud.smallest_detectable()


def test_the_band_from_ten_runs_of_history_holds_the_next_run():
    rng = np.random.default_rng(3)
    beyond = 0
    for values in np.exp(rng.normal(0, 0.05, (1000, 11))):
        width = band.from_history(values[:10].tolist(), ["same"] * 10, family=1)
        beyond += values[10] / values[9] - 1 > width
    assert 1 <= beyond <= 20


@pytest.mark.parametrize("work", [[None] * 12, ["old"] * 6 + ["new"] * 6])
def test_a_merged_step_does_not_widen_the_band(work):
    values = np.exp(np.random.default_rng(4).normal(0, 0.005, 12)) * np.repeat([1, 1.5], 6)
    assert band.from_history(values.tolist(), work, family=8) < 0.06

"""The exact distributions agree with SciPy's."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from bench_action.stats import exact, looks, paired, unpaired
from bench_action.stats.estimate import SUITE_ERROR_RATE

samples = st.lists(st.integers(1, 40).map(float), min_size=1, max_size=20)


@pytest.mark.parametrize("seed", range(12))
def test_sign_flip_agrees_with_scipys_permutation_test(seed):
    rng = np.random.default_rng(seed)
    effects = np.append(rng.integers(-180, 256, 10), 256).astype(float)
    theirs = stats.permutation_test(
        (effects,), np.sum, permutation_type="samples", n_resamples=np.inf
    )
    assert exact.sign_flip_p(effects / 256) == pytest.approx(theirs.pvalue)


@given(samples, samples)
def test_a_rounds_effect_is_mann_whitneys_u(base, head):
    u = stats.mannwhitneyu(head, base).statistic
    effect = paired.Rounds.of([base], [head]).effects[0]
    assert effect == pytest.approx(2 * u / (len(base) * len(head)) - 1)


@pytest.mark.parametrize("count", [8, 13, 25])
def test_the_interval_ends_where_scipys_signed_rank_test_starts_to_reject(count):
    values = np.random.default_rng(count).normal(size=count)
    low, high = exact.signed_rank_interval(values, 0.05)
    for end, outward in ((low, -1e-9), (high, 1e-9)):
        assert stats.wilcoxon(values - (end + outward), method="exact").pvalue <= 0.05
        assert stats.wilcoxon(values - (end - outward), method="exact").pvalue > 0.05


@pytest.mark.parametrize(("m", "n", "digits"), [(8, 8, 9), (5, 12, 9), (9, 9, 1), (70, 60, 9)])
def test_unpaired_p_values_are_scipys(m, n, digits):
    rng = np.random.default_rng(m)
    base, head = rng.normal(10, 1, m).round(digits), rng.normal(11, 1, n).round(digits)
    method = "exact" if digits > 1 and m < 50 else "asymptotic"
    theirs = stats.mannwhitneyu(head, base, method=method).pvalue
    assert unpaired.compare(base, head, 1, 0.05).p_value == pytest.approx(theirs)


@given(st.lists(st.tuples(samples, samples), min_size=1, max_size=14))
def test_swapping_the_sides_inverts_the_change_and_keeps_the_p_value(rounds):
    base, head = zip(*rounds, strict=True)
    look = looks.single(len(rounds), 1)
    one = paired.compare(paired.Rounds.of(base, head), look, 0.05)
    other = paired.compare(paired.Rounds.of(head, base), look, 0.05)
    assert (1 + one.change) * (1 + other.change) == pytest.approx(1)
    assert one.p_value == pytest.approx(other.p_value)
    assert 2 / 2 ** len(rounds) <= one.p_value <= 1 or one.p_value == 1


@given(st.integers(1, 200_000))
def test_all_looks_together_spend_no_more_than_the_error_rate(family):
    assert family * sum(look.risk for look in looks.schedule(family)) <= SUITE_ERROR_RATE
    assert family * looks.single(9, family).risk == pytest.approx(SUITE_ERROR_RATE)
    earliest = looks.first_to_detect(family)
    assert 2 / 2**earliest.rounds <= earliest.significance


@pytest.mark.parametrize("noise", [stats.uniform, stats.norm, stats.cauchy], ids=lambda d: d.name)
def test_a_stretched_range_misses_no_more_often_than_it_may(noise):
    values = noise.rvs(size=(5000, 5), random_state=0) - noise.median()
    misses = sum(
        low * high > 0 for low, high in (exact.interval_from_range(v, 0.02) for v in values)
    )
    assert 5 < misses < 120


@pytest.mark.parametrize(("m", "n"), [(1, 1), (1, 7), (3, 2), (8, 8), (13, 9), (50, 49)])
def test_every_u_has_scipys_p_value(m, n):
    for u in {*range(0, m * n, m * n // 20 + 1), m * n // 2, m * n}:
        base = np.arange(m) + 1.0
        head = np.diff(np.minimum(np.arange(n + 1) * m, u)) + np.linspace(0.1, 0.9, n)
        theirs = stats.mannwhitneyu(head, base, method="exact")
        assert theirs.statistic == u
        ours = unpaired.compare(base, head, 1, 0.05).p_value
        assert ours == pytest.approx(theirs.pvalue, rel=1e-9, abs=0)

"""The rule on real noise: recordings of unchanged code, whose run i of each side was one round."""

import numpy as np
import pytest
from scipy.stats import binomtest

from bench_action import importers
from bench_action.stats import paired, replay
from script import gate_replay
from tests.support import ROOT, SHARED, needs_shared

OWN = [ROOT / "tests/stats/recordings" / name for name in ("xeon", "h100")]
PINNED = [
    pytest.param(SHARED / "noise" / name, marks=needs_shared) for name in ("cpu-pinned", "h100")
]
UNPINNED = pytest.param(SHARED / "noise/cpu-unpinned", marks=needs_shared)


def sides(stem):
    return [importers.load(stem.with_name(f"{stem.name}-{side}.json")) for side in "ab"]


def estimates(stem, factor):
    """Of each benchmark in each stretch of 25 rounds, with either side as the head."""
    one, other = sides(stem)
    for a, b in zip(one.benchmarks, other.benchmarks, strict=True):
        for base, head in ((a.runs, b.runs), (b.runs, a.runs)):
            for start in range(0, len(base) - 24, 25):
                part = slice(start, start + 25)
                rounds = paired.Rounds.of(base[part], gate_replay.scaled(head[part], factor))
                yield replay.sequential(rounds, len(one.benchmarks), 0.05)[0]


@pytest.mark.parametrize("stem", [*OWN, *PINNED, UNPINNED], ids=lambda stem: stem.name)
def test_unchanged_code_is_never_blamed_and_its_intervals_hold_zero(stem):
    found = list(estimates(stem, 1.0))
    assert not any(estimate.finds_regression for estimate in found)
    # Each stretch is judged twice, mirrored, so a miss counts twice.
    misses = sum(not e.interval[0] <= 0 <= e.interval[1] for e in found) // 2
    assert binomtest(misses, len(found) // 2, 0.05, alternative="greater").pvalue > 0.05


@pytest.mark.parametrize("stem", [*OWN, *PINNED], ids=lambda stem: stem.name)
def test_ten_percent_is_caught_nine_times_in_ten(stem):
    assert np.mean([estimate.finds_regression for estimate in estimates(stem, 1.1)]) >= 0.9


@pytest.mark.parametrize("stem", [*OWN, *PINNED, UNPINNED], ids=lambda stem: stem.name)
def test_nor_do_the_mean_and_the_test_for_few_processes_blame_unchanged_code(stem):
    one, other = sides(stem)
    for start in range(0, len(one.benchmarks[0].runs) - 24, 25):
        assert not any(gate_replay.gated(one, other, start) + gate_replay.gated(other, one, start))


@pytest.mark.parametrize("stem", [OWN[0], UNPINNED], ids=lambda stem: stem.name)
def test_with_no_threshold_the_rules_together_hold_the_rate(stem):
    assert gate_replay.false_alarms(*sides(stem), runs=40) <= 2


def test_the_plain_rule_cries_wolf_on_the_same_recording():
    verdicts = gate_replay.verdicts(*sides(OWN[0]), 1.0)
    assert verdicts["Mann-Whitney p < 0.05 and over 5%"].any(axis=0).mean() > 0.1

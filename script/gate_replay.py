#!/usr/bin/env python3
"""Judges recordings of unchanged code by our rule and by the usual ones.

Give a folder that `gate_accuracy.py unchanged` or `stored` filled with `--keep`, or two plain
result files whose runs were paired. A slowdown is planted by scaling one side.
"""

import argparse
import statistics
import sys
from collections.abc import Callable
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import numpy as np
from scipy.stats import mannwhitneyu

from bench_action import importers
from bench_action.policy import Policy
from bench_action.results import storage
from bench_action.results.model import Evidence, Measurement, Results
from bench_action.stats import looks, paired
from bench_action.stats.looks import FIRST_LOOK
from bench_action.verdict import timing
from bench_action.verdict.comparison import Comparison
from bench_action.verdict.judge import judge

THRESHOLD = 0.05
ROUNDS = 30
LATER = 10  # rounds between a stored run and the run that is compared with it

Samples = list[float]


def _test(level: float, ratio: float) -> Callable[[Samples, Samples], bool]:
    return lambda base, head: bool(
        np.median(head) > ratio * np.median(base) and mannwhitneyu(base, head).pvalue < level
    )


USUAL = {
    "Mann-Whitney p < 0.05 and over 5%": _test(0.05, 1.05),
    "asv's: p < 0.002 and over 10%": _test(0.002, 1.10),
    "benchstat's: p < 0.05": _test(0.05, 1.0),
    "github-action-benchmark's: over 2 times": lambda a, b: np.median(b) > 2 * np.median(a),
}


def scaled(runs: list[Samples], factor: float) -> list[Samples]:
    return [[factor * sample for sample in run] for run in runs]


def gated(base: Results, head: Results, start: int, threshold: float = THRESHOLD) -> list[bool]:
    """Whether each benchmark would fail the gate, in rounds that begin at `start`."""
    family, found = len(base.benchmarks), {}
    for look in (look for look in looks.schedule(family) if look.rounds <= ROUNDS):
        part = slice(start, start + look.rounds)
        old, new = (
            side.but(benchmarks=[b.but(runs=b.runs[part]) for b in side.benchmarks])
            for side in (base, head)
        )
        evidence = Evidence(base=old, head=new, mode="paired", sequential=True)
        comparison = Comparison(evidence, Policy(threshold=100 * threshold))
        for id, pair in comparison.pairs.items():
            if id not in found or not found[id].settled:
                found[id] = timing.assess(comparison, pair).estimate
    return [estimate.finds_regression for estimate in found.values()]


def false_alarms(base: Results, head: Results, runs: int) -> int:
    """With no threshold to hide behind, in rounds drawn at random, either side as the head."""
    rng, alarms = np.random.default_rng(0), 0
    for _ in range(runs):
        places = rng.choice(len(head.benchmarks[0].runs), ROUNDS, replace=False)
        coins = rng.integers(2, size=ROUNDS)
        sides: list[list[Measurement]] = [[], []]
        for pair in zip(base.benchmarks, head.benchmarks, strict=True):
            for side, records in enumerate(sides):
                drawn = [pair[side ^ coin].runs[i] for i, coin in zip(places, coins, strict=True)]
                records.append(pair[side].but(runs=drawn))
        old, new = (head.but(benchmarks=records) for records in sides)
        alarms += any(gated(old, new, 0, threshold=0))
    return alarms


def verdicts(base: Results, head: Results, factor: float) -> dict[str, np.ndarray]:
    """For each rule, whether it calls each benchmark slower, from each starting round."""
    head = head.but(benchmarks=[b.but(runs=scaled(b.runs, factor)) for b in head.benchmarks])
    pairs = list(zip(base.benchmarks, head.benchmarks, strict=True))
    starts = range(len(head.benchmarks[0].runs) - ROUNDS + 1)
    found = {
        name: np.array([[rule(a.runs[i], b.runs[i + LATER]) for i in starts] for a, b in pairs])
        for name, rule in USUAL.items()
    }
    return found | {"paired rounds": np.array([gated(base, head, i) for i in starts]).T}


def compare_rules(base: Results, head: Results) -> None:
    unchanged, slower = verdicts(base, head, 1.0), verdicts(base, head, 1.1)
    print(f"{'rule':42} runs with a false alarm   +10% caught")
    for name in unchanged:
        print(f"{name:42} {unchanged[name].any(axis=0).mean():23.1%} {slower[name].mean():13.1%}")


def slowed(evidence: Evidence, factor: float) -> Evidence:
    records = [b.but(runs=scaled(b.runs, factor)) for b in evidence.head.benchmarks]
    return evidence.but(head=evidence.head.but(benchmarks=records))


def called_slower(run: Evidence) -> list[bool]:
    return [row.is_blamed for row in judge(run).benchmarks]


def judge_stored(runs: list[Evidence]) -> None:
    alarms = sum(any(called_slower(run)) for run in runs)
    print(f"Against a stored baseline: {alarms} false alarms in {len(runs)}")
    for factor in (1.25, 1.5, 2.0, 3.0):
        caught = [each for run in runs for each in called_slower(slowed(run, factor))]
        print(f"  {factor} times caught: {statistics.fmean(caught):.0%}")


def check_independence(runs: list[Evidence]) -> None:
    """Whatever a run's rounds shared, such as a lucky memory layout, would make them agree."""
    signs = np.array(
        [
            np.sign(paired.Rounds.of(old.runs[:FIRST_LOOK], new.runs[:FIRST_LOOK]).shifts)
            for run in runs
            for old, new in zip(run.base.benchmarks, run.head.benchmarks, strict=True)
        ]
    )
    agree = (signs[:, 1:] * signs[:, :-1]).mean() / 2 + 0.5
    print(f"The head was the slower in {signs.mean() / 2 + 0.5:.1%} of {signs.size} rounds")
    print(f"A round agreed with the one before in {agree:.1%}; independent rounds give 50%")


def joined(sides: list[Results]) -> Results:
    """The first rounds of each run, which every benchmark has, as one long recording."""
    records = [
        b.but(runs=[run for side in sides for run in side.by_id()[b.id].runs[:FIRST_LOOK]])
        for b in sides[0].benchmarks
    ]
    return sides[0].but(benchmarks=records)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recording", type=Path, nargs="+")
    parser.add_argument("--draws", type=int, help="of two files: count false alarms in so many")
    options = parser.parse_args()
    paths, draws = options.recording, options.draws
    if len(paths) == 2 and draws:
        alarms = false_alarms(*map(importers.load, paths), draws)
        print(f"At a threshold of 0: {alarms} false alarms in {draws}")
        return
    if len(paths) == 2:
        compare_rules(*map(importers.load, paths))
        return
    runs = [storage.load(Evidence, path) for path in sorted(paths[0].glob("*.json"))]
    if runs[0].mode == "baseline":
        judge_stored(runs)
        return
    compare_rules(joined([run.base for run in runs]), joined([run.head for run in runs]))
    check_independence(runs)


if __name__ == "__main__":
    main()

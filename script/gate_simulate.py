#!/usr/bin/env python3
"""Judges seeded suites of noise: how often unchanged ones fail, and one at 4 times is caught.

The processes are a fixed number, or paired rounds that go on until they decide. Exits 1 if,
for some size of suite and number of processes, surely over 1% of unchanged runs fail.
"""

import argparse
import itertools
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import numpy as np
from scipy.stats import binomtest

from bench_action.stats import looks, paired, replay, tail, unpaired
from bench_action.stats.estimate import SUITE_ERROR_RATE, Estimate
from bench_action.stats.exact import Floats
from bench_action.stats.scatter import Scatter

THRESHOLD = 0.05
SIZES = (1, 20, 300, 5000)
PROCESSES = (2, 3, 5, 8, 15, 30)
MOST_ROUNDS = 60
SCALES = (0.03, 0.08, 0.20)
SUSPECTS = 6

Shape = Callable[[np.random.Generator, float, tuple[int, ...]], Floats]
SHAPES: dict[str, Shape] = {
    "normal": lambda rng, scale, size: rng.normal(0, scale, size),
    "heavy": lambda rng, scale, size: scale * rng.standard_t(3, size),
    "disturbed": lambda rng, scale, size: (
        rng.normal(0, scale, size) + (rng.random(size) < 0.05) * np.log(rng.uniform(1.5, 5, size))
    ),
    "mixed": lambda rng, scale, size: (
        scale * rng.uniform(0.1, 1, (size[1], 1)) * rng.standard_t(3, size)
    ),
}
"""The logarithm of a process's time. In `mixed`, each benchmark has a scale of its own."""


@dataclass(frozen=True)
class Suite:
    medians: Floats
    """By side, benchmark and process."""
    means: Floats
    is_paired: bool
    is_sequential: bool = False

    @classmethod
    def draw(
        cls, seed: int, size: int, processes: int, shape: str, scale: float, is_paired: bool
    ) -> "Suite":
        rng = np.random.default_rng([seed, size, processes])
        medians = np.exp(SHAPES[shape](rng, scale, (2, size, processes)))
        stalls = scale * rng.pareto(2, medians.shape)
        return cls(medians, medians * (1 + stalls), is_paired)

    @cached_property
    def scatters(self) -> list[Scatter]:
        return [Scatter(np.concatenate(values)) for values in (self.medians, self.means)]

    def finds_regression(
        self, index: int, factor: float = 1.0, threshold: float = THRESHOLD
    ) -> bool:
        return self.judged(index, factor, threshold).finds_regression

    def judged(self, index: int, factor: float, threshold: float) -> Estimate:
        _, size, processes = self.medians.shape
        slowed = np.array([[1], [factor]])
        (old, new), means = self.medians[:, index] * slowed, self.means[:, index] * slowed
        of_medians, of_means = self.scatters
        if not self.is_paired:
            typical = unpaired.compare(old, new, size, threshold, False, of_medians)
            return tail.worse_of(
                typical, tail.compare_unpaired(*means, size, threshold, False, of_means)
            )
        rounds, stops = paired.Rounds.of(old[:, None], new[:, None]), [processes]
        if self.is_sequential:
            stops = [look.rounds for look in looks.schedule(size) if look.rounds <= processes]
        for count in stops:
            look = looks.latest(count, size, self.is_sequential)
            typical = paired.compare(rounds, look, threshold, False, of_medians)
            mean = tail.compare_paired(*means[:, :count], look, threshold, False, of_means)
            found = tail.worse_of(typical, mean)
            # A budget may end the rounds at any look that can decide: here, at the worst.
            if found.settled or (
                found.finds_regression and count >= looks.first_to_detect(size).rounds
            ):
                break
        return found

    def suspects(self) -> set[int]:
        """The benchmarks that look worst, in each of several ways. Judging all takes hours."""
        scores = []
        for logs in map(np.log, (self.medians, self.means)):
            logs = logs if self.is_paired else np.sort(logs)
            shifts = logs[1] - (logs[0] if self.is_paired else logs[0, :, ::-1])
            middle = np.median(shifts, axis=1)
            scores += [
                middle,
                shifts.min(axis=1),
                shifts.mean(axis=1) / (shifts.std(axis=1) + 0.01),
            ]
            scores.append((shifts > 0).sum(axis=1) + middle / 10)
        return set(np.argsort(scores)[:, -SUSPECTS:].ravel().tolist())


def simulate(
    size: int,
    processes: int,
    seeds: int,
    judge_all: bool = False,
    threshold: float = THRESHOLD,
) -> tuple[int, int, int]:
    """Over every kind of noise, paired and not: runs, false alarms, and catches of 4 times.

    With 0 processes, paired rounds go on until they decide.
    """
    pairings = (True, False) if processes else (True,)
    kinds = list(itertools.product(SHAPES, SCALES, pairings)) * seeds
    alarms = caught = 0
    for seed, kind in enumerate(kinds):
        suite = Suite.draw(seed, size, processes or MOST_ROUNDS, *kind)
        suite = replace(suite, is_sequential=not processes)
        judged = range(size) if judge_all or not processes else suite.suspects()
        alarms += any(suite.finds_regression(index, threshold=threshold) for index in judged)
        caught += suite.finds_regression(0, factor=4)
    return len(kinds), alarms, caught


def intervals(count: int) -> None:
    """Stopping bends an interval most where the true change lies at the threshold."""
    print("noise      change  intervals that hold it  called unchanged")
    for shape, change in itertools.product(SHAPES, (0, THRESHOLD, 2 * THRESHOLD)):
        suites = [Suite.draw(seed, 8, MOST_ROUNDS, shape, 0.03, True) for seed in range(count)]
        medians = (pair for suite in suites for pair in suite.medians.swapaxes(0, 1)[..., None])
        rounds = (paired.Rounds.of(old, new * (1 + change)) for old, new in medians)
        found = [replay.sequential(each, 8, THRESHOLD)[0] for each in rounds]
        held = np.mean([e.interval[0] <= change <= e.interval[1] for e in found])
        cleared = np.mean([e.decision == "unchanged" for e in found])
        print(f"{shape:10}{change:7.0%}{held:24.1%}{cleared:18.1%}", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20, help="runs of each kind of noise")
    parser.add_argument("--size", type=int, action="append", help=f"by default, {SIZES}")
    parser.add_argument("--all", action="store_true", help="judge more than the worst suspects")
    parser.add_argument("--processes", type=int, action="append", help="0: until they decide")
    parser.add_argument("--threshold", type=float, default=100 * THRESHOLD)
    parser.add_argument("--intervals", action="store_true", help="count how often they hold")
    options = parser.parse_args()
    if options.intervals:
        intervals(options.seeds)
        return 0
    print("benchmarks  processes  runs  false alarms  4 times caught")
    is_met, terms = True, (options.seeds, options.all, options.threshold / 100)
    for size, processes in itertools.product(options.size or SIZES, options.processes or PROCESSES):
        runs, alarms, caught = simulate(size, processes, *terms)
        print(f"{size:10}{processes or 'any':>11}{runs:6}{alarms:14}{caught / runs:16.1%}")
        is_met &= binomtest(alarms, runs, SUITE_ERROR_RATE, alternative="greater").pvalue > 0.01
    return int(not is_met)


if __name__ == "__main__":
    sys.exit(main())

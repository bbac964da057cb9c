#!/usr/bin/env python3
"""Judges seeded suites of noise: how often unchanged ones fail, and one at 4 times is caught.

Exits 1 if, for some size of suite and number of processes, surely over 1% of unchanged runs fail.
"""

import argparse
import itertools
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import numpy as np
from scipy.stats import binomtest

from bench_action.stats import looks, paired, tail, unpaired
from bench_action.stats.estimate import SUITE_ERROR_RATE
from bench_action.stats.exact import Floats
from bench_action.stats.scatter import Scatter

THRESHOLD = 0.05
SIZES = (1, 20, 300, 5000)
PROCESSES = (2, 3, 5, 8, 15, 30)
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

    def convicts(self, index: int, factor: float = 1.0) -> bool:
        _, size, processes = self.medians.shape
        slowed = np.array([[1], [factor]])
        (old, new), means = self.medians[:, index] * slowed, self.means[:, index] * slowed
        of_medians, of_means = self.scatters
        if self.is_paired:
            look, rounds = (
                looks.single(processes, size),
                paired.Rounds.of(old[:, None], new[:, None]),
            )
            typical = paired.compare(rounds, look, THRESHOLD, False, of_medians)
            mean = tail.in_rounds(*means, look, THRESHOLD, False, of_means)
        else:
            typical = unpaired.compare(old, new, size, THRESHOLD, False, of_medians)
            mean = tail.apart(*means, size, THRESHOLD, False, of_means)
        return tail.beside(typical, mean).convicts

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
    size: int, processes: int, seeds: int, judge_all: bool = False
) -> tuple[int, int, int]:
    """Over every kind of noise, paired and not: runs, false alarms, and catches of 4 times."""
    kinds = list(itertools.product(SHAPES, SCALES, (True, False))) * seeds
    alarms = caught = 0
    for seed, kind in enumerate(kinds):
        suite = Suite.draw(seed, size, processes, *kind)
        alarms += any(map(suite.convicts, range(size) if judge_all else suite.suspects()))
        caught += suite.convicts(0, factor=4)
    return len(kinds), alarms, caught


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20, help="runs of each kind of noise")
    parser.add_argument("--size", type=int, action="append", help=f"by default, {SIZES}")
    parser.add_argument("--all", action="store_true", help="judge more than the worst suspects")
    options = parser.parse_args()
    print("benchmarks  processes  runs  false alarms  4 times caught")
    is_met = True
    for size, processes in itertools.product(options.size or SIZES, PROCESSES):
        runs, alarms, caught = simulate(size, processes, options.seeds, options.all)
        print(f"{size:10}{processes:11}{runs:6}{alarms:14}{caught / runs:16.1%}", flush=True)
        is_met &= binomtest(alarms, runs, SUITE_ERROR_RATE, alternative="greater").pvalue > 0.01
    return int(not is_met)


if __name__ == "__main__":
    sys.exit(main())

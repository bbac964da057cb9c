"""Figures that describe a benchmark's samples."""

import itertools
import statistics
from collections.abc import Sequence
from typing import TYPE_CHECKING, cast

import numpy as np

if TYPE_CHECKING:
    from bench_action.results.model import Measurement

Runs = Sequence[Sequence[float]]

QUANTILES = {"min": 0, "p50": 0.5, "p90": 0.9, "p95": 0.95, "p99": 0.99, "p999": 0.999, "max": 1}
STATISTICS = ("mean", "median", "std_dev", "samples", *QUANTILES)


def medians(runs: Runs) -> list[float]:
    ordered = map(sorted, filter(None, runs))  # `statistics.median` takes twice as long
    return [(run[(len(run) - 1) // 2] + run[len(run) // 2]) / 2 for run in ordered]


def typical(runs: Runs) -> float:
    """The median of the processes' medians, so that each process counts once."""
    return float(statistics.median(medians(runs)))


def pooled(runs: Runs) -> "np.ndarray[tuple[int], np.dtype[np.float64]]":
    return np.fromiter(itertools.chain.from_iterable(runs), np.float64, sum(map(len, runs)))


class Samples:
    """Runs, read into NumPy once: in a large suite, that is most of the cost of judging them."""

    def __init__(self, runs: Runs) -> None:
        self.pooled = pooled(runs)
        self.runs = runs
        """The rows of one array, where all have one length."""
        if self.pooled.size and len(set(map(len, runs))) == 1:
            table, count = self.pooled.reshape(len(runs), -1), len(runs[0])
            ordered = np.sort(table)
            self.runs = cast(Runs, table)
            self.medians = ((ordered[:, (count - 1) // 2] + ordered[:, count // 2]) / 2).tolist()
        else:
            self.medians = medians(runs)

    @property
    def independent(self) -> Sequence[float]:
        """A value for each process. Where there is only one, its samples have to do."""
        return self.runs[0] if len(self.runs) == 1 else self.medians


def statistic(runs: Runs, name: str) -> float:
    """One of `STATISTICS`."""
    if name == "median":
        return typical(runs)
    samples = pooled(runs)
    if name in QUANTILES:
        return float(np.quantile(samples, QUANTILES[name]))
    if name == "std_dev":
        return float(samples.std(ddof=1)) if samples.size > 1 else 0.0
    return float(samples.mean() if name == "mean" else samples.size)


def rates(benchmark: "Measurement", time: float) -> dict[str, float]:
    """What follows from a time in ns: `gflops`, `gbps`, `ns_per_op`, `of_reference` and so on."""
    work = benchmark.workload
    if time <= 0:
        return {}
    found: dict[str, float] = {}
    if work is not None:
        amounts = {"gflops": work.flops, "gbps": work.bytes}
        found |= {name: amount / time for name, amount in amounts.items() if amount}
        found |= {f"ns_per_{unit}": time / count for unit, count in work.counts.items() if count}
    if benchmark.reference_time:
        found["reference"] = benchmark.reference_time
        found["of_reference"] = 100 * benchmark.reference_time / time
    return found

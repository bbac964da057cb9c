"""What runs of a suite against itself say about a runner."""

from collections import defaultdict
from collections.abc import Sequence

from bench_action.errors import UserError
from bench_action.policy import Policy
from bench_action.results.model import Device, Evidence, Measurement, Model
from bench_action.stats import looks
from bench_action.stats.replay import Noise, Runs
from bench_action.units import some_of
from bench_action.verdict.judge import judge
from bench_action.verdict.model import Report


class Rate(Model):
    count: int
    out_of: int
    interval: tuple[float, float]
    """Clopper and Pearson's, at 95%."""

    @classmethod
    def of(cls, events: Sequence[bool]) -> "Rate":
        from scipy.stats import binomtest

        low, high = binomtest(sum(events), len(events)).proportion_ci()
        return cls(count=sum(events), out_of=len(events), interval=(low, high))


class Sensitivity(Model):
    """Slowdowns are fractions, like a report's `change`; thresholds are in percent."""

    id: str
    threshold: float
    smallest_detectable: float | None
    threshold_that_holds: float | None
    extra_work: float | None = None
    measured: float | None = None
    caught: bool | None = None

    @property
    def is_below_noise(self) -> bool:
        return self.threshold_that_holds is None or self.threshold < self.threshold_that_holds


class Calibration(Model):
    device: Device | None
    false_alarms: Rate
    """Runs in which something was called slower, at any severity."""
    false_comparisons: Rate
    seconds_per_run: float
    benchmarks: list[Sensitivity]
    warnings: list[str]


def calibration(
    unchanged: Sequence[Evidence], slowed: Evidence, policy: Policy | None = None
) -> Calibration:
    reports = [judge(evidence, policy) for evidence in unchanged]
    compared = [[row for row in r.benchmarks if row.change is not None] for r in reports]
    ids = [row.id for row in compared[0] if row.p_value is not None]
    if not ids:
        raise UserError("no benchmark could be compared with itself. See `bench-action run`.")
    family = unchanged[0].family or len(ids)
    # What a run affords is what the longest one took, and at least the look that can decide.
    longest = max(row.rounds for rows in compared for row in rows)
    most = max(longest, looks.first_to_detect(family).rounds)
    slowed_rows = {row.id: row for row in judge(slowed, policy).benchmarks}
    thresholds = {row.id: row.threshold for row in compared[0]}
    extra = {id: head.batch / base.batch - 1 for id, [(base, head)] in _pairs([slowed]).items()}
    pairs, benchmarks = _pairs(unchanged), []
    for id in ids:
        noise = Noise(*_pooled(pairs[id]), family, most)
        holds = noise.threshold_that_holds()
        row = slowed_rows.get(id) if extra.get(id) else None
        found = Sensitivity(
            id=id,
            threshold=thresholds[id],
            smallest_detectable=noise.smallest_detectable(),
            threshold_that_holds=holds and round(100 * holds, 1),
            extra_work=row and extra[id],
            measured=row and row.change,
            caught=row and row.is_blamed,
        )
        benchmarks.append(found)
    warnings = list(reports[-1].warnings)
    if noisy := [found.id for found in benchmarks if found.is_below_noise]:
        warnings.append(
            f"The threshold is below this runner's noise for {some_of(noisy)}: unchanged code will "
            "often be inconclusive. Raise it, raise `time_budget`, or quieten the runner."
        )
    return Calibration(
        device=reports[0].device,
        false_alarms=Rate.of([_is_alarm(report) for report in reports]),
        false_comparisons=Rate.of([row.is_blamed for rows in compared for row in rows]),
        seconds_per_run=round(sum(e.seconds or 0 for e in unchanged) / len(unchanged), 1),
        benchmarks=benchmarks,
        warnings=warnings,
    )


def _is_alarm(report: Report) -> bool:
    """A budget that is false is so whatever the noise; a comparison with the base is not."""
    against_base = any(check.objection and check.objection.acceptable for check in report.verify)
    return against_base or any(row.is_blamed for row in report.benchmarks)


def _pairs(runs: Sequence[Evidence]) -> dict[str, list[tuple[Measurement, Measurement]]]:
    """By id, the base and the head in each run that has both."""
    pairs = defaultdict(list)
    for evidence in runs:
        heads = evidence.head.by_id()
        for base in evidence.base.benchmarks if evidence.base else ():
            if base.id in heads:
                pairs[base.id].append((base, heads[base.id]))
    return pairs


def _pooled(pairs: Sequence[tuple[Measurement, Measurement]]) -> tuple[Runs, Runs]:
    """All the runs' rounds, each side's in order. A throughput is turned into a time."""
    rounds = [
        [[1 / x for x in run] if head.better == "higher" else run for run in both]
        for base, head in pairs
        for both in zip(base.runs, head.runs, strict=False)
        if all(run and min(run) > 0 for run in both)
    ]
    return [base for base, _ in rounds], [head for _, head in rounds]

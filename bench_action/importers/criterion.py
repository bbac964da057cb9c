"""Criterion.rs's folder, `target/criterion`, and the files of one benchmark in it."""

from pathlib import Path
from typing import Any

from bench_action import files
from bench_action.importers.builder import Builder, Malformed
from bench_action.importers.schema import Many, Sample, Schema, has

NAME = "Criterion"

_RATES = {"bytes": "B/s", "bytesdecimal": "B/s", "bits": "b/s", "elements": "elem/s"}


class _Samples(Schema):
    iters: Many[float]
    times: Many[Sample]


class _Interval(Schema):
    lower_bound: float
    upper_bound: float


class _Estimate(Schema):
    point_estimate: float
    confidence_interval: _Interval


class _Estimates(Schema):
    median: _Estimate


class _About(Schema):
    full_id: str
    throughput: dict[str, Any] | None = None


def recognises(document: Any) -> bool:
    is_estimates = has(document, "mean", "median") and has(document["mean"], "point_estimate")
    return has(document, "iters", "times") or is_estimates


def latest_of(paths: list[Path]) -> list[Path]:
    """Of a folder's `sample.json` files, the last run's: not `base`, nor a saved baseline."""
    newest = [path for path in paths if path.parent.name == "new"]
    return newest or (paths if len({path.parent.name for path in paths}) == 1 else [])


def read(document: Any, builder: Builder) -> None:
    if "iters" not in document:
        # Times have a slope and a deviation. `change/estimates.json` has only two ratios.
        if "std_dev" not in document:
            raise Malformed(
                "it holds Criterion's ratios between two runs, not times; name target/criterion"
            )
        median = _Estimates.model_validate(document).median
        bounds = (median.confidence_interval.lower_bound, median.confidence_interval.upper_bound)
        builder.add(_about(builder.path).full_id, [[median.point_estimate]], "ns", bounds=bounds)
        return
    samples, about = _Samples.model_validate(document), _about(builder.path)
    if len(samples.iters) != len(samples.times):
        raise Malformed("`iters` and `times` differ in length")
    pairs = zip(samples.times, samples.iters, strict=True)
    times = [time / count if time is not None and count else None for time, count in pairs]
    builder.add(about.full_id, [times], "ns")
    amounts = about.throughput or {}
    if has(amounts.get("ElementsAndBytes")):
        amounts = amounts["ElementsAndBytes"]
    for kind, amount in amounts.items():
        if type(amount) is int and 0 < amount < 2**64 and (unit := _RATES.get(kind.lower())):
            rates = [amount * 1e9 / time if time else None for time in times]
            builder.add(about.full_id, [rates], unit, metric="throughput")


def _about(path: Path | None) -> _About:
    if path is None:
        return _About(full_id="benchmark")
    if (beside := path.with_name("benchmark.json")).is_file():
        return _About.model_validate_json(files.read_text(beside))
    folder = path.absolute().parent
    return _About(full_id=folder.parent.name if folder.name in ("new", "base") else "benchmark")

"""fluxbench: `--format json`, or a baseline that it saved."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from bench_action.importers import identity
from bench_action.importers.builder import Builder
from bench_action.importers.schema import Many, Sample, Schema, has

NAME = "fluxbench"

_Severity = Annotated[
    Literal["critical", "warning", "info"], BeforeValidator(lambda text: str(text).lower())
]


class Metrics(Schema):
    """The allocations are sums, over the samples, of each one's figure for an iteration."""

    mean_ns: Sample
    samples: Sample = None
    ci_lower_ns: Sample = None
    ci_upper_ns: Sample = None
    alloc_bytes: Sample = 0
    alloc_count: Sample = 0


@dataclass
class Result:
    """What its three formats have in common."""

    id: str
    group: str
    status: str
    metrics: Metrics | None = None
    error: str = ""
    threshold: float = 0
    severity: str = ""
    resolution: float | None = None


class _Failure(Schema):
    message: str = ""


class _Benchmark(Schema):
    id: str
    group: str = ""
    status: str
    severity: _Severity | None = None
    threshold: Annotated[float, Field(allow_inf_nan=False)] = 0
    metrics: Metrics | None = None
    failure: _Failure | None = None


class _Verification(Schema):
    id: str
    status: str | dict[str, Any]
    """`Passed` or `Failed`; `Skipped` and `Error` are objects with that one key."""
    severity: _Severity = "critical"
    message: str = ""


class _System(Schema):
    cpu: str | None = None


class _Meta(Schema):
    git_commit: str | None = None
    system: _System | None = None


class _File(Schema):
    meta: _Meta
    results: Many[_Benchmark]
    verifications: Many[_Verification] = []


def recognises(document: Any) -> bool:
    return has(document, "meta", "results", "verifications")


def read(document: Any, builder: Builder) -> None:
    file = _File.model_validate(document)
    builder.commits.update(filter(None, [file.meta.git_commit]))
    builder.add_device(file.meta.system.cpu if file.meta.system else None)
    results = [
        Result(
            b.id,
            b.group,
            b.status,
            b.metrics,
            error=b.failure.message if b.failure else "",
            threshold=b.threshold,
            severity=b.severity or "",
        )
        for b in file.results
    ]
    add(results, builder)
    for check in file.verifications:
        status = check.status if isinstance(check.status, str) else "".join(check.status)
        if status.lower() in ("failed", "error") and check.severity != "info":
            add_failed_verification(check.id, check.message, check.severity == "critical", builder)


def add(results: Sequence[Result], builder: Builder) -> None:
    """The results of one process."""
    # Without its tracking allocator every count is 0, which must not pass for a measurement.
    is_tracked = any(result.metrics and result.metrics.alloc_bytes for result in results)
    cases = (identity.Case(result.id, builder.target, result.group) for result in results)
    for result, scope in zip(results, identity.scopes(cases), strict=True):
        if result.status in ("failed", "crashed"):
            cause = f": {result.error}" if result.error else ""
            builder.fail(result.id, f"fluxbench reports that it {result.status}{cause}", scope)
        elif result.status == "skipped":
            builder.skip(result.id, "it was skipped", scope)
        elif result.status != "passed" or result.metrics is None:
            builder.unreadable(result.id, scope=scope)
        else:
            _add_metrics(result, result.metrics, scope, is_tracked, builder)


def add_failed_verification(id: str, message: str, is_critical: bool, builder: Builder) -> None:
    if is_critical:
        builder.fail(id, f"this critical verification of fluxbench's failed: {message}")
    else:
        builder.warnings.append(f"fluxbench's verification {id[:200]} failed: {message[:500]}")


def _add_metrics(
    result: Result, metrics: Metrics, scope: str, is_tracked: bool, builder: Builder
) -> None:
    # The mean is what fluxbench itself compares, and what its interval is of.
    low, high = metrics.ci_lower_ns, metrics.ci_upper_ns
    bounds = (low, high) if low and high else None
    runs = [[metrics.mean_ns]]
    time = builder.add(
        result.id, runs, "ns", scope=scope, bounds=bounds, resolution=result.resolution
    )
    if result.threshold > 0:  # 0 stands for its global threshold
        time.set_threshold(result.threshold)
    added = [time]
    if is_tracked and metrics.samples:
        for metric, unit, total in (
            ("allocs", "allocs/op", metrics.alloc_count),
            ("allocated", "B/op", metrics.alloc_bytes),
        ):
            runs = [[total and total / metrics.samples]]
            added.append(builder.add(result.id, runs, unit, metric=metric, scope=scope))
    for series in added:
        # fluxbench fails on a regression of any severity, and the default is `info`: it only tags.
        series.set_labels(result.group, [result.severity] if result.severity else [])

"""Compares the head with a pinned ref as well, to catch a slide that no single change shows."""

from collections.abc import Callable
from dataclasses import replace
from glob import escape

from bench_action import git
from bench_action.config import Config, Drift
from bench_action.errors import UserError
from bench_action.measure.selection import Selection
from bench_action.pipeline.request import Observer, Request
from bench_action.results.model import Evidence, Pinned
from bench_action.verdict.sides import Sides

Gather = Callable[[Request, Observer], Evidence]


def pin_of(policy: Config, head: Config) -> Drift | None:
    """A pin that only the head has is tried out, and does not gate yet."""
    return policy.drift or (head.drift and head.drift.model_copy(update={"severity": "warning"}))


def add_drift(
    request: Request, observer: Observer, evidence: Evidence, drift: Drift | None, gather: Gather
) -> None:
    measured = evidence.head.benchmarks
    if drift is None or not measured or any(benchmark.is_broken for benchmark in measured):
        return
    try:
        pinned = _measure(request, observer, evidence, drift, gather)
    except UserError as error:
        if drift.severity == "critical":
            raise UserError(f"[drift] cannot gate: {error}") from None
        evidence.warnings.append(f"Drift was not measured: {error}")
        return
    evidence.pinned = Pinned(evidence=pinned, severity=drift.severity)


def _measure(
    request: Request, observer: Observer, evidence: Evidence, drift: Drift, gather: Gather
) -> Evidence:
    ref = git.nearest_tag(request.cwd, drift.ref)
    commit = git.resolve(request.cwd, ref)
    threshold = request.threshold if drift.threshold is None else drift.threshold
    is_the_base = evidence.mode == "paired" and evidence.base and evidence.base.commit == commit
    if is_the_base and threshold == request.threshold:
        return evidence.model_copy(update={"base_name": ref, "history": [], "warnings": []})

    observer.stage(f"Measuring drift since {ref}")
    against = replace(
        request, against=ref, threshold=threshold, drift=False, for_baseline=False, counts=False
    )
    if request.shard:  # the pin has other benchmarks, so it would be split in another way
        own = {escape(record.command or record.id) for record in evidence.head.benchmarks}
        against = replace(against, shard=None, selection=Selection(sorted(own)))
    pinned = gather(against, observer)
    pinned.history = []
    assert pinned.base
    # Today's base sets the policy, not a release that may be years old.
    today = Sides(evidence).pairs
    for record in pinned.base.benchmarks:
        if pair := today.get(record.id):
            record.severity, record.threshold = pair.severity, pair.threshold
    return pinned

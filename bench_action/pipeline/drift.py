"""Compares the head with a pinned ref as well, to catch a slide that no single change shows."""

from collections.abc import Callable
from dataclasses import replace
from glob import escape

from bench_action import git
from bench_action.errors import UserError
from bench_action.policy import Pin, Policy
from bench_action.results.model import Evidence, Pinned
from bench_action.run.request import Observer, Request
from bench_action.selection import Selection
from bench_action.verdict.comparison import Comparison

Gather = Callable[[Request, Observer], tuple[Evidence, Policy]]


def measure(
    request: Request, observer: Observer, today: Comparison, gather: Gather
) -> tuple[Pinned | None, list[str]]:
    """The comparison with the pin, or a warning where there should have been one."""
    pin = today.policy.pin
    measured = [p.head for p in today.pairs.values() if p.head and not p.rule.quarantine]
    is_asked = request.drift and today.evidence.mode != "none"
    if pin is None or not (is_asked and measured) or any(b.is_broken for b in measured):
        return None, []
    try:
        return Pinned(evidence=_against(pin, request, observer, today, gather)), []
    except UserError as error:
        if today.policy.gates(pin.severity) and not pin.is_on_trial:
            raise UserError(f"[drift] cannot gate: {error}") from None
        return None, [f"Drift was not measured: {error}"]


def _against(
    pin: Pin, request: Request, observer: Observer, today: Comparison, gather: Gather
) -> Evidence:
    evidence, ref = today.evidence, git.nearest_tag(request.cwd, pin.ref)
    commit = git.resolve(request.cwd, ref)
    policy = today.policy.for_drift({id: pair.rule for id, pair in today.pairs.items()})
    is_the_base = evidence.mode == "paired" and evidence.base and evidence.base.commit == commit
    if is_the_base and policy.threshold == today.policy.threshold:
        return evidence.but(base_name=ref, history=[], warnings=[])
    observer.stage(f"Measuring drift since {ref}")
    against = replace(
        request, against=ref, policy=policy, for_baseline=False, counts=False, examines=False
    )
    if request.shard:  # the pin has other benchmarks, so it would be split in another way
        own = {escape(record.origin) for record in today.head.values()}
        against = replace(against, shard=None, selection=Selection(sorted(own)))
    return gather(against, observer)[0].but(history=[])

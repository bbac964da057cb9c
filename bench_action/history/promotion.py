"""Makes a run the next baseline."""

from collections.abc import Sequence

from bench_action import limits
from bench_action.errors import UserError
from bench_action.history.timeline import merged
from bench_action.policy import Policy
from bench_action.results import baseline, redacted
from bench_action.results.model import Evidence, Results
from bench_action.results.renames import history_with_new_ids
from bench_action.units import some_of
from bench_action.verdict.comparison import Comparison


class NotStorable(UserError):
    """The old baseline stays."""


def promoted(evidence: Evidence, policy: Policy, old: Sequence[Results], remedy: str) -> Results:
    """The head as the baseline that follows `old`. It may be slower, but never wrong or partial."""
    evidence = redacted.evidence(evidence)
    head = evidence.head
    pairs = Comparison(evidence, policy).pairs.values()
    judged = [pair.head for pair in pairs if pair.head]
    is_broken = any(p.head and p.head.is_broken and not p.rule.quarantine for p in pairs)
    if is_broken or not any(b.runs for b in judged):
        raise NotStorable("a wrong or crashed run never becomes a baseline.")
    wrong = {b.id: b for b in judged if b.is_broken}  # in quarantine; its times must not count
    head = head.but(benchmarks=[wrong.get(b.id, b) for b in head.benchmarks])
    left_out = set(head.deselected) if evidence.filtered and not policy.accept else set()
    if lost := [b.id for results in old for b in results.benchmarks if b.id in left_out]:
        raise NotStorable(f"this run left out {some_of(lost)}. {remedy}")
    known = [e for e in evidence.history if baseline.same_hardware(e.device, head.device)]
    history = merged(*map(baseline.timeline, old)) if old else known
    history = history_with_new_ids(
        history[-limits.HISTORY_ENTRIES :], policy.renames, head.known_ids()
    )
    return policy.head.written_into(head).but(history=history)

"""Makes a run the next baseline."""

from collections.abc import Sequence

from bench_action import limits
from bench_action.errors import UserError
from bench_action.history.timeline import merged
from bench_action.policy import Policy
from bench_action.results import baseline
from bench_action.results.model import Evidence, Results
from bench_action.units import some_of
from bench_action.verdict.comparison import Comparison


class Unfit(UserError):
    """The old baseline stays."""


def promoted(evidence: Evidence, policy: Policy, old: Sequence[Results], remedy: str) -> Results:
    """The head as the baseline that follows `old`. It may be slower, but never wrong or partial."""
    head = evidence.head
    judged = Comparison(evidence, policy).head.values()
    if not any(b.runs for b in judged) or any(b.is_broken for b in judged):
        raise Unfit("a wrong or crashed run never becomes a baseline.")
    left_out = set(head.deselected) if evidence.filtered and not policy.accept else set()
    if lost := [b.id for results in old for b in results.benchmarks if b.id in left_out]:
        raise Unfit(f"this run left out {some_of(lost)}. {remedy}")
    known = [e for e in evidence.history if baseline.same_hardware(e.device, head.device)]
    history = merged(*map(baseline.timeline, old)) if old else known
    return policy.head.written_into(head).but(history=history[-limits.HISTORY_ENTRIES :])

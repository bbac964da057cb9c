"""How many comparisons share a run's error rate."""

import contextlib

from bench_action.policy import Policy, Rules
from bench_action.verdict.expressions import ExpressionError, parse


def family(benchmarks: int, policy: Policy, base: Rules | None) -> int:
    """Each timed benchmark is one, and each clause of an expression that looks at the base.

    A drift that gates is a second comparison of the suite, and each of the two gets half.
    """
    clauses = {clause for rules in (policy.head, base) if rules for clause in _against_base(rules)}
    pin = policy.pin
    has_drift = policy.is_for_drift or (pin and policy.gates(pin.severity) and not pin.is_on_trial)
    return max(1, benchmarks + len(clauses)) * (2 if has_drift else 1)


def _against_base(rules: Rules) -> list[str]:
    """A clause with a derived value counts too, if any of those looks at the base."""
    found: list[str] = []
    derived = rules.derived
    with contextlib.suppress(ExpressionError):
        if not any(name.on_base for text in derived.values() for name in parse(text, False).names):
            derived = {}
    for rule in rules.verify:
        with contextlib.suppress(ExpressionError):
            found += [
                clause
                for clause in parse(rule.expr).clauses
                if any(name.on_base or name.target in derived for name in parse(clause).names)
            ]
    return found

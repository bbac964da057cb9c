"""An expression that compares with the base is false only if noise cannot explain that."""

import math
from bisect import bisect_left
from dataclasses import dataclass, replace

import numpy as np

from bench_action.stats import exact, looks
from bench_action.stats.estimate import SCATTER_SHARE
from bench_action.verdict.comparison import Comparison
from bench_action.verdict.expressions import Expression, parse
from bench_action.verdict.scope import Figure, Scope

_STEP = 0.01
_STRETCHES = [_STEP * count for count in range(1, 512)]
"""Logarithms of factors."""
_GROSS = math.log(1.5)


@dataclass(frozen=True)
class Answer:
    is_false: bool
    is_settled: bool = True
    doubt: str | None = None
    """Why it does not count as false, where it looks so."""


def timed(comparison: Comparison, expression: Expression, scope: Scope) -> set[str]:
    """The benchmarks whose base it reads, and whose sides were timed apart."""

    def is_apart(figure: Figure) -> bool:
        pair = comparison.pairs[figure.id]
        # The host's time may differ where the device's work does not.
        is_own = figure.overhead == "host" and pair.is_comparable and pair.base and pair.base.runs
        return pair.is_timed or bool(is_own and pair.base and not pair.base.twin)

    figures = (f for name in expression.names for f in scope.present(name) if f.on_base)
    return {f.id for f in figures if f.id in comparison.head and is_apart(f)}


def answer(comparison: Comparison, expression: Expression, scope: Scope) -> Answer:
    """Each clause is tested alone: among many, noise would break one in nearly every round."""
    found = [_clause(comparison, parse(clause), scope) for clause in expression.clauses]
    if false := [one for one in found if one.is_false]:
        return Answer(True, any(one.is_settled for one in false))
    doubt = next((one.doubt for one in found if one.doubt), None)
    return Answer(False, all(one.is_settled for one in found), doubt)


def _clause(comparison: Comparison, clause: Expression, scope: Scope) -> Answer:
    ids, holds = timed(comparison, clause, scope), clause.holds(scope.lookup())[0]
    sides = [side[id] for id in ids for side in (comparison.base, comparison.head)]
    count = min((len(side.runs) for side in sides), default=0)
    is_paired = comparison.evidence.mode == "paired"
    widths = {} if is_paired and count > 1 else {id: 1 + comparison.noise_band(id) for id in ids}
    # With no band to allow for noise, the processes of two files are set side by side as rounds.
    has_noise = is_paired or not all(side.exact for side in sides)
    if count > 1 and has_noise and max(widths.values(), default=1) == 1:
        found = _in_rounds(comparison, clause, scope, ids, count)
        return replace(found, doubt=None) if holds else found
    is_false = not (holds or _holds_within(clause, scope, widths))
    doubt = None if holds else "false by less than the run-to-run band"
    return Answer(is_false, not is_paired or (holds and not ids), doubt)


def _in_rounds(
    comparison: Comparison, clause: Expression, scope: Scope, ids: set[str], count: int
) -> Answer:
    look = looks.latest(count, comparison.family, comparison.evidence.sequential)
    rounds = [replace(scope, round=index) for index in range(look.rounds)]
    signs = np.array([1.0 if clause.holds(one.lookup())[0] else -1.0 for one in rounds])
    p_value, broken = exact.sign_flip_p(signs), int((signs < 0).sum())
    doubt = f"false in {broken} of {look.rounds} rounds, within noise"
    if signs.sum() >= 0:
        return Answer(False, p_value <= look.interval_error, doubt)
    if p_value <= look.significance:
        return Answer(True)
    # Too few rounds for the exact test must not let a gross violation through.
    shifts = -signs * [_margin(clause, one, ids) for one in rounds]
    is_gross = np.median(shifts) >= _GROSS or broken == look.rounds
    is_false = is_gross and comparison.scatter.paired_p(shifts) <= look.reserve * SCATTER_SHARE
    return Answer(bool(is_false), False, doubt)


def _margin(clause: Expression, scope: Scope, ids: set[str]) -> float:
    """The logarithm of how far the base's samples must move to change the answer."""
    holds = clause.holds(scope.lookup())[0]

    def turns(log: float) -> bool:
        scopes = (replace(scope, stretch=dict.fromkeys(ids, math.exp(x))) for x in (log, -log))
        return any(clause.holds(one.lookup())[0] != holds for one in scopes)

    return bisect_left(_STRETCHES, True, key=turns) * _STEP


def _holds_within(clause: Expression, scope: Scope, widths: dict[str, float]) -> bool:
    stretches = (widths, {id: 1 / width for id, width in widths.items()})
    return any(clause.holds(replace(scope, stretch=one).lookup())[0] for one in stretches)

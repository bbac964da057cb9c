"""Evaluates verify expressions and derived values against the evidence."""

import contextlib
from dataclasses import dataclass, replace

import numpy as np

from bench_action.errors import UserError
from bench_action.results.model import Results, Verify
from bench_action.stats import exact, looks
from bench_action.verdict.expressions import Expression, ExpressionError, Name, parse
from bench_action.verdict.model import Check, Derived, Term
from bench_action.verdict.scope import Figure, Names, Scope, Skipped, UnknownName
from bench_action.verdict.sides import Sides

_MOST_TERMS = 12


@dataclass(frozen=True)
class Rule:
    verify: Verify
    names: Names
    is_heads: bool
    """The head's config has it; otherwise only the base's does."""


def validate(results: Results, config_name: str, ids: list[str] | None = None) -> None:
    """Refuse expressions that cannot be read or, given `ids`, that name something unknown."""
    names = Names(ids or (), results.derived)
    texts = [(v.expr, True) for v in results.verify] + [
        (e, False) for e in results.derived.values()
    ]
    for text, is_condition in texts:
        try:
            for name in parse(text, is_condition).names:
                if ids is not None:
                    names.figures(name)
        except ExpressionError as error:
            raise UserError(f"{config_name}: in `{text[:200]}`, {error}") from None


def known_ids(results: Results) -> list[str]:
    return [*(b.id for b in results.benchmarks), *results.deselected, *results.dormant]


def critically_named(results: Results) -> set[str]:
    """The benchmarks without which a critical expression could not be judged."""
    names = Names(known_ids(results), results.derived)
    rules = (rule for rule in results.verify if rule.severity == "critical")
    return {id for rule in rules for id in _named(rule.expr, names)}


def _named(text: str, names: Names, is_condition: bool = True) -> set[str]:
    ids: set[str] = set()
    with contextlib.suppress(ExpressionError):
        for name in parse(text, is_condition).names:
            with contextlib.suppress(ExpressionError):
                ids |= {figure.id for figure in names.figures(name)}
    return ids


class Verifier:
    def __init__(self, sides: Sides) -> None:
        self._sides = sides
        evidence = sides.evidence
        self._names = Names(known_ids(evidence.head), evidence.head.derived)
        # Identical work has one true time, so the head's samples stand for both sides.
        self._base = {
            id: side
            for id, pair in sides.pairs.items()
            if pair.is_comparable
            and (side := pair.head if pair.identical else pair.base)
            and side.runs
        }
        rules = {v.expr: Rule(v, self._names, True) for v in evidence.head.verify}
        if evidence.base and not evidence.accept:
            derived = {**evidence.head.derived, **evidence.base.derived}
            names = Names(known_ids(evidence.head), derived)
            own = set(rules)
            rules |= {v.expr: Rule(v, names, v.expr in own) for v in evidence.base.verify}
        self._rules = list(rules.values())

    def checks(self) -> list[Check]:
        return [self._check(rule)[0] for rule in self._rules]

    def derived(self) -> list[Derived]:
        lookup = self._scope(self._names).lookup()
        values = []
        for name, text in self._names.derived.items():
            values.append(value := Derived(name=name, expr=text))
            try:
                self._names.figures(Name(name, name))
                value.value = lookup(Name(name, name))[0]
                with contextlib.suppress(Skipped, ExpressionError):
                    value.base = lookup(Name(name, name, on_base=True))[0]
            except (Skipped, ExpressionError) as reason:
                value.note = str(reason)
        return values

    def needed(self) -> set[str]:
        """The benchmarks that must be timed, even where their work did not change."""
        derived = (_named(text, self._names, False) for text in self._names.derived.values())
        return set().union(*derived, *(_named(r.verify.expr, r.names) for r in self._rules))

    def shared(self) -> set[str]:
        """This shard's benchmarks in expressions that only the final job can judge."""
        own = self._sides.head.keys()
        named = (_named(rule.verify.expr, rule.names) for rule in self._rules)
        return {id for ids in named if self._sides.evidence.shard and ids - own for id in ids & own}

    def undecided(self) -> set[str]:
        """The benchmarks of expressions that more rounds could change."""
        return {id for rule in self._rules for id in self._check(rule)[1]}

    def _scope(self, names: Names) -> Scope:
        evidence = self._sides.evidence
        is_partial = evidence.filtered or evidence.shard is not None
        return Scope(names, self._sides.head, self._base, is_partial)

    def _check(self, rule: Rule) -> tuple[Check, set[str]]:
        check = Check(expr=rule.verify.expr, passed=None, severity=rule.verify.severity)
        scope = self._scope(rule.names)
        undecided: set[str] = set()
        uses_base = False
        try:
            expression = parse(check.expr)
            figures = [figure for name in expression.names for figure in scope.present(name)]
            uses_base = any(figure.on_base for figure in figures)
            check.passed, check.margin = expression.holds(scope.lookup())
            check.terms = _terms(expression, scope)
            ids = {figure.id for figure in figures if figure.id in self._sides.head}
            timed = {
                f.id
                for f in figures
                if f.on_base and f.id in ids and self._sides.pairs[f.id].is_timed
            }
            if timed:
                undecided = set() if self._beyond_noise(check, expression, scope, timed) else ids
            elif not check.passed:
                # One process can be slow by chance: a broken budget gets a full look first.
                undecided = {id for id in ids if len(self._sides.head[id].runs) < looks.FIRST_LOOK}
        except Skipped as reason:
            check.passed, check.note = None, str(reason)
        except ExpressionError as error:
            # The base's rule about a benchmark that is gone: the deletion is judged as policy.
            is_obsolete = isinstance(error, UnknownName) and not rule.is_heads
            check.passed, check.note = None if is_obsolete else False, str(error)
        if check.passed is False and check.severity == "critical":
            check.accepted = uses_base and self._sides.evidence.accept
            check.fails = not check.accepted
        return check, undecided

    def _beyond_noise(
        self, check: Check, expression: Expression, scope: Scope, timed: set[str]
    ) -> bool:
        """Let a false comparison with the base stand only if noise cannot explain it.

        Returns whether the answer is settled.
        """
        sides = self._sides
        if sides.evidence.mode == "paired":
            count = min(min(len(sides.head[id].runs), len(sides.base[id].runs)) for id in timed)
            look = looks.latest(
                count, max(sides.family, len(self._rules)), sides.evidence.sequential
            )
            rounds = [
                expression.holds(replace(scope, round=i).lookup()) for i in range(look.rounds)
            ]
            signs = np.array([1.0 if holds else -1.0 for holds, _ in rounds])
            p_value = exact.sign_flip_p(signs)
            # Too few rounds for the corrected test must not let a gross violation through.
            is_gross = max(margin for _, margin in rounds) <= -0.5
            is_false = is_gross or (signs.sum() < 0 and p_value <= look.significance)
            settled = is_false or (signs.sum() > 0 and p_value <= look.interval_error)
            doubt = f"false in {int((signs < 0).sum())} of {look.rounds} rounds, within noise"
        else:
            widths = {id: 1 + sides.noise_band(id) for id in timed}
            stretches = [widths, {id: 1 / width for id, width in widths.items()}, None]
            is_false = not any(
                expression.holds(replace(scope, stretch=s).lookup())[0] for s in stretches
            )
            settled, doubt = True, "false by less than the run-to-run band"
        if not check.passed and not is_false:
            check.note = doubt
        check.passed = not is_false
        return bool(settled)


def _terms(expression: Expression, scope: Scope) -> list[Term]:
    lookup = scope.lookup()
    terms = []
    for name in expression.names:
        if scope.names.is_derived(name):
            terms.append(Term(name=name.text, value=lookup(name)[0]))
            continue
        values = sorted(zip(lookup(name), scope.present(name), strict=True), key=lambda v: -v[0])
        terms += [
            Term(name=_spelt(name, f), value=value, unit=scope.unit(f)) for value, f in values
        ]
    return terms[:_MOST_TERMS]


def _spelt(name: Name, figure: Figure) -> str:
    if name.form != "each":
        return name.text
    suffix = f"_{name.statistic}" if name.statistic else ""
    return f"{'base.' if figure.on_base else ''}{figure.id}{suffix}"

"""Evaluates verify expressions and derived values against the evidence."""

import contextlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from bench_action.errors import UserError
from bench_action.policy import Rules, most_severe
from bench_action.results.model import Measurement, Severity, Verify
from bench_action.stats import looks
from bench_action.units import some_of
from bench_action.verdict import against_base
from bench_action.verdict.comparison import Comparison, Pair
from bench_action.verdict.expressions import Expression, ExpressionError, Name, parse
from bench_action.verdict.model import Check, Derived, Objection, Term
from bench_action.verdict.scope import Figure, Names, Scope, Skipped, UnknownName

_MOST_TERMS = 12


@dataclass(frozen=True)
class _Rule:
    """An expression, with what its names mean in the config that has it."""

    verify: Verify
    names: Names
    is_heads: bool
    """The head's config has it; otherwise only the base's does."""


def validate(rules: Rules, config_name: str, ids: list[str] | None = None) -> None:
    """Refuse expressions that cannot be read or, given `ids`, that name something unknown."""
    names = Names(ids or (), rules.derived)
    for text, is_condition in texts(rules):
        try:
            for name in parse(text, is_condition).names:
                if ids is not None:
                    names.figures(name)
        except ExpressionError as error:
            raise UserError(f"{config_name}: in `{text[:200]}`, {error}") from None


def texts(rules: Rules) -> list[tuple[str, bool]]:
    """Each expression, and whether it is a condition."""
    return [(v.expr, True) for v in rules.verify] + [(e, False) for e in rules.derived.values()]


def expression_severities(
    rules: Rules, ids: list[str], renamed: Mapping[str, str]
) -> dict[str, Severity]:
    """For each benchmark, the gravest expression that could not be judged without it."""
    names = Names(ids, rules.derived, renamed=renamed)
    found: dict[str, Severity] = {}
    for rule in rules.verify:
        for id in _named(rule.expr, names):
            found[id] = most_severe(rule.severity, found.get(id, "info"))
    return found


def named_by(rules: Rules, ids: list[str]) -> set[str]:
    names = Names(ids, rules.derived)
    return {id for text, is_condition in texts(rules) for id in _named(text, names, is_condition)}


def rewritable(comparison: Comparison) -> set[str]:
    """The base's expressions that the head may rewrite: all that they name is accepted."""
    old, limits = comparison.base_rules, comparison.limits
    if not (old and limits):
        return set()
    names = Names(comparison.evidence.known_ids(), old.derived, comparison.base, comparison.renamed)
    named = {rule.expr: _named(rule.expr, names) for rule in old.verify}
    return {text for text, ids in named.items() if ids and ids <= limits.keys()}


def _named(text: str, names: Names, is_condition: bool = True) -> set[str]:
    ids: set[str] = set()
    with contextlib.suppress(ExpressionError):
        for name in parse(text, is_condition).names:
            with contextlib.suppress(ExpressionError):
                ids |= {figure.id for figure in names.figures(name)}
    return ids


class Verifier:
    def __init__(self, comparison: Comparison) -> None:
        self._comparison = comparison
        evidence, policy = comparison.evidence, comparison.policy
        ids, renamed = evidence.head.known_ids(), comparison.renamed
        self._names = Names(ids, policy.head.derived, renamed=renamed)
        self._base = {
            id: side
            for id, pair in comparison.pairs.items()
            if pair.is_comparable and (side := _as_base(pair)) and side.runs
        }
        rules = {v.expr: _Rule(v, self._names, True) for v in policy.head.verify}
        if (old := comparison.base_rules) and not policy.accept:
            # The head's new names, derived or of benchmarks, never change what the base's mean.
            names, free = Names(ids, old.derived, comparison.base, renamed), rewritable(comparison)
            kept = (rule for rule in old.verify if rule.expr not in free)
            rules |= {v.expr: _Rule(v, names, v.expr in rules) for v in kept}
        self._rules = list(rules.values())

    def checks(self, allowed: Collection[str] = ()) -> list[Check]:
        """`allowed` are the benchmarks whose slowdown is accepted by name."""
        return [self._with_waivers(self._check(rule)[0], rule, allowed) for rule in self._rules]

    def derived(self) -> list[Derived]:
        lookup = self._scope(self._names).lookup()
        values = []
        for name, text in self._names.derived.items():
            value = base = note = None
            try:
                self._names.figures(Name(name, name))
                value = lookup(Name(name, name))[0]
                with contextlib.suppress(Skipped, ExpressionError):
                    base = lookup(Name(name, name, on_base=True))[0]
            except (Skipped, ExpressionError) as reason:
                note = str(reason)
            values.append(Derived(name=name, expr=text, value=value, base=base, note=note))
        return values

    def needed(self) -> set[str]:
        """The benchmarks that must be timed, even where their work did not change."""
        derived = (_named(text, self._names, False) for text in self._names.derived.values())
        return set().union(*derived, *(_named(r.verify.expr, r.names) for r in self._rules))

    def shared(self) -> set[str]:
        """This shard's benchmarks in expressions that only the final job can judge."""
        own = self._comparison.head.keys()
        named = (_named(rule.verify.expr, rule.names) for rule in self._rules)
        return {
            id for ids in named if self._comparison.evidence.shard and ids - own for id in ids & own
        }

    def undecided(self) -> set[str]:
        """The benchmarks of expressions that more rounds could change."""
        return {id for rule in self._rules for id in self._check(rule)[1]}

    def _scope(self, names: Names) -> Scope:
        evidence = self._comparison.evidence
        is_partial = evidence.filtered or evidence.shard is not None
        return Scope(names, self._comparison.head, self._base, is_partial)

    def _with_waivers(self, check: Check, rule: _Rule, allowed: Collection[str]) -> Check:
        """What is false only through quarantined or accepted benchmarks is waived with them."""
        if check.objection is None:
            return check
        scope, pairs = self._scope(rule.names), self._comparison.pairs
        named = _named(check.expr, rule.names) & scope.head.keys()
        if quarantined := sorted(id for id in named if pairs[id].rule.quarantine):
            absent = {id: scope.head[id].but(status="unavailable") for id in quarantined}
            scope = replace(scope, head={**scope.head, **absent})
            if not self._is_false(check.expr, scope):
                check.objection.severity = check.severity = "info"
                check.note = f"not gating: {some_of(quarantined)} in quarantine"
        if accepted := {id for id in check.benchmarks if id in allowed}:
            as_before = {id: scope.base[id] for id in accepted if id in scope.base}
            scope = replace(scope, head={**scope.head, **as_before})
            check.objection.allowed = named <= accepted or not self._is_false(check.expr, scope)
        return check

    def _is_false(self, text: str, scope: Scope) -> bool:
        for clause in map(parse, parse(text).clauses):
            try:
                holds = clause.holds(scope.lookup())[0]
                if against_base.timed(self._comparison, clause, scope):
                    holds = not against_base.answer(self._comparison, clause, scope).is_false
            except ExpressionError:
                return True
            except Skipped:
                continue
            if not holds:
                return True
        return False

    def _check(self, rule: _Rule) -> tuple[Check, set[str]]:
        text, scope, comparison = rule.verify.expr, self._scope(rule.names), self._comparison
        undecided: set[str] = set()
        terms: list[Term] = []
        passed: bool | None
        on_base: list[str] = []
        margin, note = None, None
        try:
            expression = parse(text)
            figures = [figure for name in expression.names for figure in scope.present(name)]
            on_base = list({figure.id: None for figure in figures if figure.on_base})
            passed, margin = expression.holds(scope.lookup())
            terms = _terms(expression, scope)
            ids = {figure.id for figure in figures if figure.id in comparison.head}
            if against_base.timed(comparison, expression, scope):
                answer = against_base.answer(comparison, expression, scope)
                note = None if passed or answer.is_false else answer.doubt
                passed, undecided = not answer.is_false, set() if answer.is_settled else ids
            elif not passed:
                # One process can be slow by chance: a broken budget gets a full look first.
                undecided = {id for id in ids if len(comparison.head[id].runs) < looks.FULL_LOOK}
        except Skipped as reason:
            passed, note = None, str(reason)
        except ExpressionError as error:
            # The base's rule about a benchmark that is gone: the deletion is judged as policy.
            is_obsolete = isinstance(error, UnknownName) and not rule.is_heads
            passed, note = None if is_obsolete else False, str(error)
        severity, uses_base = rule.verify.severity, bool(on_base)
        objection = Objection(severity=severity, acceptable=uses_base) if passed is False else None
        found = {"objection": objection, "terms": terms, "margin": margin, "note": note}
        compared = [id for id in on_base if objection and id in scope.head]
        check = Check(expr=text, passed=passed, severity=severity, benchmarks=compared, **found)
        return check, undecided


def _as_base(pair: Pair) -> Measurement | None:
    """Identical work has one true time, so the head's samples stand for both sides."""
    if not (pair.identical and pair.base and pair.head):
        return pair.base
    own = {} if pair.head.twin else pair.base.overheads
    return pair.head.but(overheads=pair.head.overheads | own)


def _terms(expression: Expression, scope: Scope) -> list[Term]:
    lookup = scope.lookup()
    terms = []
    for name in expression.names:
        if scope.names.is_derived(name):
            terms.append(Term(name=name.text, value=lookup(name)[0]))
            continue
        values = sorted(zip(lookup(name), scope.present(name), strict=True), key=lambda v: -v[0])
        terms += [
            Term(name=_term_name(name, f), value=value, unit=scope.unit(f)) for value, f in values
        ]
    return terms[:_MOST_TERMS]


def _term_name(name: Name, figure: Figure) -> str:
    if name.form != "each":
        return name.text
    suffix = f"_{name.statistic}" if name.statistic else ""
    id = f"{figure.id}:{figure.overhead}" if figure.overhead else figure.id
    return f"{'base.' if figure.on_base else ''}{id}{suffix}"

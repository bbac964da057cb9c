"""What the head changes about how it is judged."""

from collections.abc import Iterator, Mapping

from bench_action.patterns import without_metric
from bench_action.policy import Rules, most_severe
from bench_action.results.model import Measurement, Severity, Tolerance
from bench_action.verdict import base_version
from bench_action.verdict.checks import Weighed, replay_command
from bench_action.verdict.comparison import Comparison, Pair, resetting, resizing
from bench_action.verdict.model import Objection, PolicyChange
from bench_action.verdict.verify import expression_severities, rewritable

_UNTIL = "; the base's applies until this is merged"


def changes(comparison: Comparison, gains: Mapping[str, float]) -> Iterator[PolicyChange]:
    """Some escape the gate, and need accepting. For the rest, the base's rule still holds.

    `gains` are the changes of the benchmarks that got faster, to set beside what that cost.
    """
    policy, old, results = comparison.policy, comparison.base_rules, comparison.evidence.base
    if old is None:
        return
    until = "" if policy.accept else _UNTIL
    named = expression_severities(old, results.known_ids() if results else [], comparison.renamed)
    has_same_tables = old.tables == policy.head.tables
    for id, pair in comparison.pairs.items():
        base, head = pair.base, pair.head
        for check in _one_of_each(pair):  # at any severity
            yield PolicyChange(
                subject=id,
                text=check.beside(gains.get(id)),
                saved_input=check.saved_input,
                replay=replay_command(comparison.evidence.command, id, check),
                objection=_objection(comparison, id, "critical"),
            )
        if base is None:
            continue
        if escape := None if base.lent else _escape(comparison, base, head):
            text, is_its_doing = escape
            severity = most_severe(old.rule(base).severity, named.get(id, "info"))
            objection = _objection(comparison, id, severity) if is_its_doing else None
            yield PolicyChange(subject=id, text=text, objection=objection)
        if added := _newly_skipped(old, policy.head, base, head):
            objection = _objection(comparison, id, "critical")
            yield PolicyChange(subject=id, text=f"skips the checks {added}", objection=objection)
        if base.was and (without_metric(id) == id or without_metric(id) not in comparison.pairs):
            yield PolicyChange(subject=id, text=f"was renamed from `{base.was}`")
        if head is None or (base.source is None and base.was and has_same_tables):
            continue  # another tool's file is judged by one config, which has only one of its ids
        for text in () if base.lent else _settings(old, policy.head, base, head):
            yield PolicyChange(subject=id, text=text + until)
        if (reason := policy.head.quarantine(head)) and not pair.rule.quarantine:
            text = f"is put in quarantine ({reason}); it is gated until this is merged"
            # Its failure is not the change's, so accepting brings the quarantine into force.
            is_owed = base.is_broken and head.is_broken
            objection = _objection(comparison, id, "critical") if is_owed else None
            yield PolicyChange(
                subject=id, text=text + (" or accepted" if is_owed else ""), objection=objection
            )
        elif pair.rule.quarantine and not reason:
            yield PolicyChange(subject=id, text="leaves quarantine once this is merged")
    for id, text in base_version.failures(comparison):
        yield PolicyChange(subject=id, text=text, objection=_objection(comparison, id, "critical"))
    heads = rewritable(comparison)
    for subject, text in _expressions(old, policy.head):
        yield PolicyChange(subject=subject, text=text if subject in heads else text + until)


def _objection(comparison: Comparison, id: str, severity: Severity) -> Objection:
    allowed = not comparison.policy.accept and comparison.accepts(id)
    is_parked = comparison.pairs[id].rule.quarantine
    return Objection(severity="info" if is_parked else severity, allowed=allowed)


def _newly_skipped(old: Rules, new: Rules, base: Measurement, head: Measurement | None) -> str:
    added = set(new.skips(head)) - set(old.skips(base)) if head and not base.lent else ()
    return ", ".join(sorted(added))


def _one_of_each(pair: Pair) -> list[Weighed]:
    """Many variations show the same change."""
    if pair.head and pair.head.is_broken:
        return []
    found: dict[object, Weighed] = {}
    for check in (check for check in pair.checks if check.ruling == "changed"):
        is_own = check.cause == "declaration" or (check.cause, check.replay) == ("result", "timed")
        found.setdefault(check.name if is_own else check.cause, check)
    return list(found.values())


def _escape(
    comparison: Comparison, base: Measurement, head: Measurement | None
) -> tuple[str, bool] | None:
    """How it gets out from under the gate, and whether that is the change's doing."""
    # With no source it came from another tool's file, which may well hold a subset.
    if not base.is_sound or base.source is None:
        return None
    was_checked = base.checked_by_base and not (head and head.checked_by_base)
    is_let_go = head and head.check_waived and (was_checked or not base.check_waived)
    if head and is_let_go and head.status != "unavailable":
        return "opted out of its result check", True
    # Other hardware may run another suite, at other sizes. The result check is owed anywhere.
    if comparison.other_hardware:
        return None
    if head is None:
        if base.id in comparison.evidence.head.dormant:
            return "is no longer selected", True
        # A file that fails to load is reported itself; its benchmarks were not deleted.
        return None if base.source.file in comparison.head else ("was deleted", True)
    if head.status == "unavailable":
        return f"became unavailable: {head.message}", True
    if head.is_sound and (change := resizing(base, head)):  # unless by the command line
        return change, not any(side.workload and side.workload.overridden for side in (base, head))
    return (change, True) if head.is_sound and (change := resetting(base, head)) else None


def _settings(old: Rules, new: Rules, base: Measurement, head: Measurement) -> Iterator[str]:
    before, after = old.rule(base), new.rule(head)
    if before.threshold != after.threshold:
        yield f"threshold went from {before.threshold:g}% to {after.threshold:g}%"
    if before.severity != after.severity:
        yield f"severity went from {before.severity} to {after.severity}"
    if base.tolerance and head.tolerance and _in_words(base.tolerance) != _in_words(head.tolerance):
        yield f"tolerance went from {_in_words(base.tolerance)} to {_in_words(head.tolerance)}"


def _in_words(tolerance: Tolerance) -> str:
    settings = tolerance.model_dump(exclude_defaults=True, exclude={"outputs", "dtypes"})
    for output, pair in tolerance.outputs.items():
        own = zip(("atol", "rtol"), pair, strict=True)
        settings |= {f"{name}[{output}]": value for name, value in own if value is not None}
    return ", ".join(f"{name}={value:g}" for name, value in settings.items()) or "the default"


def _expressions(base: Rules, head: Rules) -> Iterator[tuple[str, str]]:
    severities = {rule.expr: rule.severity for rule in head.verify}
    for rule in base.verify:
        if rule.expr not in severities:
            yield rule.expr, "was dropped or rewritten"
        elif severities[rule.expr] != rule.severity:
            yield rule.expr, f"severity went from {rule.severity} to {severities[rule.expr]}"
    for name, text in base.derived.items():
        if head.derived.get(name, text) != text:
            yield name, f"was redefined as {head.derived[name]}"

"""What the head changes about how it is judged."""

from collections.abc import Iterator

from bench_action.results.model import Measurement, Results, Tolerance
from bench_action.verdict.model import PolicyChange
from bench_action.verdict.sides import Sides, resizing
from bench_action.verdict.verify import critically_named

_OPTED_OUT = "opted out of its result check"
_RESIZED = "was resized"


def changes(sides: Sides) -> list[PolicyChange]:
    """Some escape the gate, and need accepting. For the rest, the base's rule still holds."""
    evidence = sides.evidence
    if evidence.base is None:
        return []
    until = "" if evidence.accept else "; the base's applies until this is merged"
    found, budgeted = [], critically_named(evidence.base)
    for id, pair in sides.pairs.items():
        base, head = pair.base, pair.head
        if base is None:
            continue
        escape = _escape(base, head, evidence.head)
        # Other hardware may run another suite, at other sizes. The result check is owed anywhere.
        if escape and (escape == _OPTED_OUT or not sides.other_hardware):
            is_excused = escape.startswith(_RESIZED) and _was_overridden(base, head)
            is_guarded = (base.severity == "critical" or id in budgeted) and not is_excused
            found.append(
                PolicyChange(
                    subject=id,
                    text=escape,
                    needs_acceptance=is_guarded,
                    fails=is_guarded and not evidence.accept,
                )
            )
        if head is not None:
            found += [PolicyChange(subject=id, text=text + until) for text in _settings(base, head)]
    rules = _expressions(evidence.base, evidence.head)
    return found + [PolicyChange(subject=subject, text=text + until) for subject, text in rules]


def _was_overridden(*sides: Measurement | None) -> bool:
    """A size from the command line is not the pull request's doing."""
    return any(side and side.workload and side.workload.overridden for side in sides)


def _escape(base: Measurement, head: Measurement | None, results: Results) -> str | None:
    # With no source it came from another tool's file, which may well hold a subset.
    if not base.is_sound or base.source is None:
        return None
    if head is None:
        if base.id in results.dormant:
            return "is no longer selected"
        # A file that fails to load is reported itself; its benchmarks were not deleted.
        broken = (b.id for b in results.benchmarks if b.status == "error")
        return None if base.source.file in broken else "was deleted"
    if head.status == "unavailable":
        return f"became unavailable: {head.message}"
    if head.check_waived and not base.check_waived:
        return _OPTED_OUT
    if not head.is_sound:
        return None
    if change := resizing(base, head):
        return f"{_RESIZED}: {change}"
    for setting in ("clock", "cache", "device", "unit", "better"):
        old, new = getattr(base, setting), getattr(head, setting)
        if old != new:
            return (
                f"had its {setting} changed from {old or 'the default'} to {new or 'the default'}"
            )
    return None


def _settings(base: Measurement, head: Measurement) -> Iterator[str]:
    if base.threshold != head.threshold:
        yield f"threshold went from {base.threshold:g}% to {head.threshold:g}%"
    if base.severity != head.severity:
        yield f"severity went from {base.severity} to {head.severity}"
    if base.tolerance and head.tolerance and base.tolerance != head.tolerance:
        yield f"tolerance went from {_spelt(base.tolerance)} to {_spelt(head.tolerance)}"


def _spelt(tolerance: Tolerance) -> str:
    settings = tolerance.model_dump(exclude_defaults=True)
    return ", ".join(f"{name}={value:g}" for name, value in settings.items()) or "the default"


def _expressions(base: Results, head: Results) -> Iterator[tuple[str, str]]:
    severities = {rule.expr: rule.severity for rule in head.verify}
    for rule in base.verify:
        if rule.expr not in severities:
            yield rule.expr, "was dropped or rewritten"
        elif severities[rule.expr] != rule.severity:
            yield rule.expr, f"severity went from {rule.severity} to {severities[rule.expr]}"
    for name, text in base.derived.items():
        if head.derived.get(name, text) != text:
            yield name, f"was redefined as {head.derived[name]}"

"""The view model: what a report says and in what order, for every format to lay out."""

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from bench_action.patterns import without_metric
from bench_action.report import accept_lines, advice, grouping, safe, variants
from bench_action.report.lines import NAME_LENGTH, SENTENCE_LENGTH, Line, Tone, percent, quantity
from bench_action.results.model import Location
from bench_action.results.quantities import quantity as meaning_of
from bench_action.units import (
    FACTOR_BELOW,
    format_change,
    format_number,
    plural,
    punctuated,
    some_of,
)
from bench_action.verdict.model import Check, Derived, Report

Status = Literal["failed", "warned", "neutral", "passed"]

HEADINGS: dict[Status, str] = {
    "failed": "Benchmarks failed",
    "warned": "Benchmarks passed, with warnings",
    "neutral": "Benchmarks not compared",
    "passed": "Benchmarks passed",
}
_MOST_TO_ACCEPT = 20
_NOTABLE = ("regressed", "accepted", "inconclusive", "within threshold", "improved")


@dataclass(frozen=True)
class Group:
    name: str
    count: int
    change: str
    """The geometric mean of head over base."""
    of_reference: str


@dataclass(frozen=True)
class Statement:
    """A verify expression, a derived value or a policy change."""

    subject: str
    state: str
    tone: Tone
    detail: str
    others: Sequence[str] = ()
    """Further subjects of which the same is said."""
    places: Sequence[Location] = ()
    """The lines that changed."""
    notes: Sequence[str] = ()
    """A line each, below it."""
    replay: str = ""
    """The command that shows it again."""


@dataclass(frozen=True)
class View:
    report: Report
    label: str | None = None
    """The pull request label that accepts a change; without one, advice names `--accept`."""

    @cached_property
    def status(self) -> Status:
        report = self.report
        if report.verdict == "fail":
            return "failed"
        if report.mode != "none" and not (report.compared or report.ignored):
            return "neutral"
        doubts = self.having("regressed") + self.broken or [
            line for line in self.having("inconclusive") if line.row.is_doubtful
        ]
        lost = [row for row in report.benchmarks if row.is_lost and report.compared]
        named = {c.subject for c in report.policy if c.objection and c.objection.allowed}
        are_accepted = all(
            r.outcome == "removed" and (report.accept or r.id in named) for r in lost
        )
        false = [check for check in report.verify if check.passed is False and not check.accepted]
        return (
            "warned" if doubts or false or self.drifted or (lost and not are_accepted) else "passed"
        )

    @property
    def heading(self) -> str:
        return HEADINGS[self.status]

    @property
    def tone(self) -> Tone:
        return "bad" if self.status == "failed" else "good" if self.status == "passed" else "warn"

    @property
    def reason(self) -> str:
        reason = self.report.reason
        if self.status == "neutral":
            reason = reason.removeprefix("not compared: ")
        # A benchmark's name keeps its case.
        drifted = self.report.drift.benchmarks if self.report.drift else []
        names = (
            row.id[:59]
            for row in (*self.report.benchmarks, *drifted)
            if row.is_blamed or row.accepted
        )
        if not reason.startswith(tuple(names)):
            reason = reason[:1].upper() + reason[1:]
        return safe.line(reason, SENTENCE_LENGTH)

    @cached_property
    def in_order(self) -> list[Line]:
        """As the suite lists them."""
        has_base = any(row.outcome != "new" for row in self.report.benchmarks)
        return [Line.of(row, has_base) for row in self.report.benchmarks]

    @cached_property
    def lines(self) -> list[Line]:
        """Worst first."""
        return sorted(self.in_order, key=lambda line: line.rank)

    @cached_property
    def broken(self) -> list[Line]:
        return [line for line in self.lines if line.is_broken]

    @cached_property
    def notable(self) -> list[Line]:
        return self.having(*_NOTABLE)

    @cached_property
    def faults(self) -> list[list[Line]]:
        """The benchmarks that are wrong or did not run, a list for each cause. Worst first."""
        return grouping.by(self.broken, grouping.fault_key)

    @property
    def explained(self) -> list[list[Line]]:
        """The timed benchmarks that have causes, a list for each."""
        timed = (line for line in self.lines if not line.is_broken and line.state != "changed")
        return grouping.by((line for line in timed if line.is_explained), grouping.slowdown_key)

    @property
    def base_faults(self) -> list[list[Line]]:
        """The benchmarks whose base left a log of its failure, a list for each log."""
        failed = (line for line in self.lines if line.row.log and not line.is_broken)
        return grouping.by(failed, lambda line: line.row.log)

    @cached_property
    def note_of_all(self) -> str:
        """The note that every row has, if there are several and none is broken."""
        notes = {line.note for line in self.lines}
        return notes.pop() if len(notes) == 1 < len(self.lines) and not self.broken else ""

    def having(self, *states: str) -> list[Line]:
        return [line for line in self.lines if line.state in states]

    @cached_property
    def tally(self) -> dict[str, int]:
        return Counter(line.counted_as for line in self.lines)

    @property
    def overview(self) -> list[str]:
        """The counts, where they add to the reason, and the geometric mean."""
        if not self.report.compared and self.status != "failed":
            return []  # the reason has them
        parts = [
            plural(count, state) if state in ("error", "wrong result") else f"{count:,} {state}"
            for state, count in self.tally.items()
            if len(self.tally) > 1
        ]
        if sum(line.row.change is not None for line in _times(self.lines)) > 1:
            parts.append(f"geometric mean {_group('', self.lines).change}")
        return [parts[0].capitalize(), *parts[1:]] if parts else []

    @cached_property
    def groups(self) -> list[Group]:
        """Empty where no group has a mean to take."""
        members: dict[str, list[Line]] = defaultdict(list)
        for line in self.in_order:
            members[safe.line(line.row.group or "ungrouped", NAME_LENGTH)].append(line)
        found = [_group(name, lines) for name, lines in members.items()]
        found = [group for group in found if group.change or group.of_reference]
        is_telling = any(line.row.change is not None for line in self.lines) and len(found) > 1
        is_telling = is_telling or any(group.of_reference for group in found)
        return found if is_telling and any(group.count > 1 for group in found) else []

    @cached_property
    def comparisons(self) -> list[variants.Table]:
        return variants.tables(self.in_order)

    @cached_property
    def checks(self) -> list[Statement]:
        """False ones first, then the narrowest margins."""
        order = sorted(
            self.report.verify,
            key=lambda c: (not c.fails, c.passed is not False, c.passed is None, c.margin or 0),
        )
        return [_check(check) for check in order]

    @cached_property
    def derived(self) -> list[Statement]:
        return [_derived(value) for value in self.report.derived]

    @cached_property
    def policy(self) -> list[Statement]:
        rows = {row.id: row for row in self.report.benchmarks}
        changes = sorted(self.report.policy, key=lambda c: (not c.fails, not c.needs_acceptance))
        found = []
        waived: set[str] = set()
        for change, *rest in grouping.by(
            changes, lambda c: grouping.policy_key(c, rows.get(c.subject))
        ):
            tone: Tone
            if change.fails:
                state, tone = "needs accepting", "bad"
            else:
                state, tone = ("accepted", "warn") if change.needs_acceptance else ("", "plain")
            names = (safe.line(one.subject, NAME_LENGTH) for one in (change, *rest))
            subject, *others = dict.fromkeys(names)
            row = rows.get(change.subject)
            places = row.changed_sources if row and (row.is_changed or change.replay) else ()
            text = safe.line(punctuated(change.text), 2 * SENTENCE_LENGTH)
            # A comment's reader has no access to the runner's files.
            saved = "" if self.label else safe.line(change.saved_input or "", SENTENCE_LENGTH)
            notes = [f"Saved input: `{saved}`"] if saved else []
            if change.fails and row and not Line.of(row).is_broken and subject not in waived:
                waived.add(subject)
                notes += advice.waiving(
                    rows[c.subject] for c in (change, *rest) if c.subject in rows
                )
            replay = safe.block(change.replay or "", 10, 4_000)
            found.append(Statement(subject, state, tone, text, others, places, notes, replay))
        return found

    @cached_property
    def drift(self) -> list[Line]:
        rows = self.report.drift.benchmarks if self.report.drift else []
        return sorted(map(Line.of, rows), key=lambda line: line.rank)

    @cached_property
    def drifted(self) -> list[Line]:
        return [line for line in self.drift if line.row.fails or line.state == "regressed"]

    @property
    def drift_ref(self) -> str:
        return safe.line(self.report.drift.ref, NAME_LENGTH) if self.report.drift else ""

    @property
    def drift_total(self) -> str:
        """The geometric mean since the pinned ref."""
        return _group("", self.drift).change

    @property
    def warnings(self) -> list[str]:
        return [safe.line(warning, 2 * SENTENCE_LENGTH) for warning in self.report.warnings]

    @cached_property
    def advice(self) -> dict[str, str]:
        """What to do next, for each of `timing`, `verify`, `policy`, `drift` and `baseline`."""
        report, label = self.report, self.label
        false = [check for check in report.verify if check.fails]
        is_first = all(row.outcome == "new" for row in report.benchmarks)
        lacks_base = report.mode == "baseline" and is_first
        return {
            "timing": " ".join(advice.timing(report, self.notable, label)),
            "verify": advice.verify(false, label) if false else "",
            "policy": advice.policy(report, label) if any(c.fails for c in report.policy) else "",
            "drift": advice.drift(self.drift_ref) if self.drifted else "",
            "baseline": advice.NO_BASELINE if lacks_base else "",
        }

    @property
    def first_advice(self) -> str:
        """For the worst finding."""
        if self.broken and self.broken[0].row.fails:
            return advice.fault(self.broken[0])
        order = ["policy", "verify", "drift", "timing", "baseline"]
        if any(line.row.fails for line in self.notable) and not self.having("changed"):
            order.insert(0, "timing")
        return next(filter(None, map(self.advice.get, order)), "")

    @property
    def acceptance(self) -> str:
        """The record that something passed only because it was accepted."""
        report = self.report
        count = sum(line.row.accepted for line in (*self.lines, *self.drift))
        count += sum(check.accepted for check in report.verify)
        count += sum(change.needs_acceptance and not change.fails for change in report.policy)
        if not count:
            return ""
        means = f"The label `{self.label}`" if self.label else "`--accept`"
        only = some_of([f"`{safe.line(str(one), NAME_LENGTH)}`" for one in report.accept_only])
        if only:
            means = f"{means if self.label else '`--accept-only`'}, for {only},"
        return f"{means} accepted {plural(count, 'change')} that would have failed the gate."

    @cached_property
    def to_accept(self) -> tuple[str, str]:
        """How to accept what fails and nothing else: a sentence, and the text to paste."""
        wanted = accept_lines.wanted(self.report)[:_MOST_TO_ACCEPT]
        if not wanted:
            return "", ""
        if self.label:
            how = f"put its line in the description, then add the label `{self.label}`"
            lines = [accept_lines.line(one) for one in wanted]
        else:
            how, lines = "add its flag", [accept_lines.flag(one.but(up_to=None)) for one in wanted]
        text = safe.block("\n".join(lines))
        return f"To accept one of these and still gate the rest, {how}:", text

    @property
    def facts(self) -> list[str]:
        """What was compared, how and where."""
        report = self.report
        head = f"`{report.commit[:7]}`" if report.commit else ""
        name, commit = report.base_name or "", report.base_commit or ""
        names = [name] if name and not (commit and commit.startswith(name)) else []
        base = " at ".join(f"`{part}`" for part in (*names, commit[:7]) if part)
        if report.dirty:
            head = (
                "uncommitted changes"
                if report.commit == commit
                else f"{head} with uncommitted changes"
            )
        rounds = max((row.rounds for row in report.benchmarks if row.change is not None), default=0)
        how = f"up to {rounds} paired rounds" if report.mode == "paired" else "stored results"
        facts = [
            f"{head or 'head'} against {base}" if base else head,
            how if rounds else "",
            str(report.device or ""),
            f"{format_number(report.seconds)} s" if report.seconds else "",
        ]
        return [safe.line(fact, SENTENCE_LENGTH) for fact in facts if fact]

    @property
    def command(self) -> str:
        return safe.block(self.report.command or "", 10, 4_000)


def _times(lines: Sequence[Line]) -> list[Line]:
    """One for each benchmark: its time, or else its speed, which is a time turned over."""
    timed = [
        line
        for line in lines
        if line.row.unit == "ns" or meaning_of(line.row.unit).better == "higher"
    ]
    ids = {line.row.id for line in timed}
    own = (
        x
        for x in timed
        if x.row.id == without_metric(x.row.id) or without_metric(x.row.id) not in ids
    )
    return [line for line in own if not line.row.overhead_of]


def _group(name: str, lines: Sequence[Line]) -> Group:
    lines = _times(lines)
    ratios = [1 + s for line in lines if (s := line.slowdown) is not None]
    shares = [
        line.row.head.rates.get("of_reference", 0)
        for line in lines
        if line.row.head and not line.is_broken
    ]
    change, share = _geometric_mean(ratios), _geometric_mean(shares)
    is_time = all(line.row.unit == "ns" for line in lines)
    text = format_change(change - 1, "faster" if is_time else "better") if change else ""
    if change and change > FACTOR_BELOW and any(line.row.better == "higher" for line in lines):
        # With both directions among them, a sign could be read either way.
        text = f"{text[1:]} {'worse' if change > 1 else 'better'}"
    return Group(name, len(lines), text, percent(share))


def _geometric_mean(values: Sequence[float]) -> float | None:
    usable = [value for value in values if 0 < value < math.inf]
    return statistics.geometric_mean(usable) if usable else None


def _check(check: Check) -> Statement:
    terms = (f"`{safe.line(t.name, 80)}` = {quantity(t.value, t.unit)}" for t in check.terms)
    parts = [", ".join(terms)]
    if check.margin:
        size = percent(100 * abs(check.margin))
        parts.append(f"{size} to spare" if check.margin > 0 else f"{size} past the limit")
    parts.append(safe.line(check.note or "", SENTENCE_LENGTH))
    tone: Tone
    if check.passed is False:
        why = "accepted" if check.accepted else check.severity
        state, tone = ("false", "bad") if check.fails else (f"false ({why})", "warn")
    else:
        state, tone = ("holds", "good") if check.passed else ("skipped", "quiet")
    return Statement(safe.line(check.expr, 400), state, tone, "; ".join(filter(None, parts)))


def _derived(value: Derived) -> Statement:
    subject = safe.line(f"{value.name} = {value.expr}", 400)
    if value.value is None:
        return Statement(subject, "skipped", "quiet", safe.line(value.note or "", SENTENCE_LENGTH))
    base = "" if value.base is None else f"{format_number(value.base)} on the base"
    return Statement(subject, format_number(value.value), "plain", base)

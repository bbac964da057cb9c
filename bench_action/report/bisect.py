"""Renders a bisection for people and for programs."""

from collections.abc import Iterator

from markdown_it import MarkdownIt
from markupsafe import Markup

from bench_action.history.model import Bisection, Commit, Step
from bench_action.report import Format, dump_json, html, markup, safe
from bench_action.report.grid import Column, Screen, layout
from bench_action.report.lines import SENTENCE_LENGTH, place
from bench_action.report.spreadsheet import table
from bench_action.units import format_change, plural

_HEADINGS = {
    "found": "Found",
    "range": "Narrowed down",
    "gradual": "No single commit",
    "unconfirmed": "Not found",
    "no slowdown": "Nothing to find",
}
_TONES = {"good": "good", "bad": "bad", "skipped": "warn"}
_SUBJECT_LENGTH = 60
_FIELDS = ("id", "commit", "subject", "against", "state", "change", "rounds", "culprit", "note")


def render(found: Bisection, format: Format, screen: Screen) -> str:
    if format == "json":
        return dump_json(found.model_dump(mode="json"))
    if format == "csv":
        return table(_FIELDS, (_cells(found, step) for step in found.steps))
    if format == "github-summary":
        return _markdown(found)
    if format == "html":
        body = MarkdownIt("js-default").render(_markdown(found))
        return html.page(f"Bisection of {found.benchmark}", Markup(body))
    return safe.defuse("\n".join(_terminal(found, screen))) + "\n"


def step_line(step: Step) -> str:
    """For the progress display."""
    rounds = step.rounds and f"{_change(step)} in {plural(step.rounds, 'round')}"
    details = ", ".join(str(part) for part in (rounds, step.note) if part)
    return safe.line(f"{step.commit.hash[:7]} is {step.state}: {details}", 300)


def _cells(found: Bisection, step: Step) -> tuple[object, ...]:
    what = (found.benchmark, step.commit.hash, step.commit.subject, step.against)
    return *what, step.state, step.change, step.rounds, step.commit == found.culprit, step.note


def _terminal(found: Bisection, screen: Screen) -> Iterator[str]:
    steps = found.steps
    tones = [_TONES[step.state] for step in steps]
    columns = [
        Column("Commit", [step.commit.hash[:7] for step in steps], is_figure=False),
        Column("Against", [step.against[:7] for step in steps], is_figure=False, spare=1),
        Column("State", [step.state for step in steps], is_figure=False, tones=tones),
        Column("Change", [_change(step) for step in steps]),
        Column("Rounds", [str(step.rounds or "") for step in steps], spare=2),
        Column("Subject", [_subject(step.commit) for step in steps], is_figure=False, spare=3),
    ]
    header, *rows = layout(columns, screen)
    yield from header
    for row, step in zip(rows, steps, strict=True):
        yield from row
        if step.state == "skipped":
            yield from screen.wrap(safe.line(step.note or "", 300), "quiet", indent=2)
    yield ""
    tone = "good" if found.culprit else "warn"
    yield from screen.wrap(_verdict(found), tone, "bold", hang=2)
    for commit in filter(None, (found.culprit, *found.suspects)):
        yield f"  {commit.hash} {_subject(commit)}"
    for fact in _facts(found):
        yield from screen.wrap(fact, indent=2, hang=2)


def _markdown(found: Bisection) -> str:
    commits = filter(None, (found.culprit, *found.suspects))
    items = [f"- `{commit.hash}` {safe.prose(_subject(commit))}" for commit in commits]
    items += [f"- {safe.prose(fact)}" for fact in _facts(found)]
    rows = [
        markup.row(
            f"`{step.commit.hash[:7]}`",
            f"`{step.against[:7]}`",
            step.state,
            _change(step),
            str(step.rounds or ""),
            markup.cell(_subject(step.commit)),
            markup.cell(safe.line(step.note or "", 300)),
        )
        for step in found.steps
    ]
    header = "| Commit | Against | State | Change | Rounds | Subject | Note |"
    lines = [
        f"### Bisection of {safe.code(found.benchmark)}\n**{safe.prose(_verdict(found))}**\n",
        *items,
        f"\n{header}\n|{'---|' * 7}",  # alignment takes inline styles, which the page refuses
        *rows,
    ]
    return "\n".join(lines) + "\n"


def _verdict(found: Bisection) -> str:
    return safe.line(f"{_HEADINGS[found.outcome]}: {found.reason}.", SENTENCE_LENGTH)


def _facts(found: Bisection) -> Iterator[str]:
    if found.interval and found.p_value is not None and found.total is not None:
        low, high = map(format_change, found.interval)
        yield (
            f"95% interval {low} to {high}, p = {found.p_value:.2g}. From good to bad: "
            f"{format_change(found.total)}."
        )
    yield from (safe.line(text, SENTENCE_LENGTH) for text in found.causes)
    if found.changed_sources:
        yield f"Changed source: {', '.join(map(place, found.changed_sources))}"
    yield from (safe.line(text, SENTENCE_LENGTH) for text in found.warnings)


def _change(step: Step) -> str:
    return "" if step.change is None else format_change(step.change)


def _subject(commit: Commit) -> str:
    return safe.line(commit.subject, _SUBJECT_LENGTH)

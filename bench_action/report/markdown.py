"""The pull request comment, the job summary and the check's text."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from urllib.parse import quote

from bench_action.report import advice, safe
from bench_action.report.budget import Section, fit
from bench_action.report.lines import SENTENCE_LENGTH, Line, Tone, place
from bench_action.report.view import HEADINGS, Statement, Status, View
from bench_action.results.model import Location
from bench_action.units import plural, some_of
from bench_action.verdict.model import Report

COMMENT_LIMIT = 65_000
"""Bytes. GitHub takes 65,536 characters in a comment and 65,535 bytes in a check."""
SUMMARY_LIMIT = 1_000_000

_STATUS_MARKS: dict[Status, str] = {"failed": "❌", "warned": "⚠️", "neutral": "⚪", "passed": "✅"}
_MARKS: dict[Tone, str] = {"bad": "❌", "warn": "⚠️", "good": "✅", "plain": "", "quiet": ""}
_LOGIN = re.compile(r"[A-Za-z0-9][\w-]*(/[\w.-]+)?", re.ASCII)
_UNCOMPARED = ("incomparable", "removed", "new", "unavailable")
_UNFOLDED_ROWS = 15
_LOG_LINES = 24

# Who keeps its room when not everything fits.
_VERDICT, _FOOTER, _PROBLEM, _DETAIL, _FOLDED, _BULK = range(6)

Reports = Report | Mapping[str, Report]
"""One report, or several by the name of their job or device."""


@dataclass(frozen=True)
class Context:
    """What only the workflow knows."""

    name: str | None = None
    """Tells this comment from another job's."""
    source_url: str | None = None
    """Files are linked below it: `https://github.com/OWNER/REPO/blob/SHA`."""
    report_url: str | None = None
    """The artifact with the HTML report."""
    run_url: str | None = None
    label: str | None = None
    """The label that accepts a change."""
    failures: Sequence[str] = ()
    """Sentences that fail the gate whatever the reports say, such as a missing shard."""
    notes: Sequence[str] = ()
    """Sentences shown under the verdict."""
    mentions: Sequence[str] = ()
    """Users or teams to notify. This is the only text that can."""


def render(reports: Reports, context: Context | None = None, limit: int = COMMENT_LIMIT) -> str:
    """At most `limit` bytes. The verdict and the worst problems are the last to be left out."""
    context = context or Context()
    views = _views(reports, context)
    status, reason = _verdict(views, context)
    name = f": {safe.prose(safe.line(context.name, 100))}" if context.name else ""
    heading = f"### {_STATUS_MARKS[status]} {HEADINGS[status]}{name}"
    sections = [Section(f"{heading}\n{_bold(safe.prose(reason))}", priority=_VERDICT)]
    notes = [
        safe.prose(safe.line(n, SENTENCE_LENGTH)) for n in (*context.failures[1:], *context.notes)
    ]
    if notes:
        sections.append(Section("", [f"- {note}" for note in notes], priority=_PROBLEM))
    if len(views) == 1:
        sections += _Body(next(iter(views.values())), context).sections()
    elif views:
        sections += _jobs(views, context)
    if closing := _closing(context):
        sections.append(Section(closing, priority=_FOOTER))
    url = context.report_url or context.run_url
    elsewhere = f"in {_link('the full report', url)}" if url else "in the HTML and JSON reports"
    return fit(sections, limit, elsewhere)


def title(reports: Reports, context: Context | None = None, most: int = 140) -> str:
    """The verdict and its reason as one line of plain text, for a check's title."""
    context = context or Context()
    status, reason = _verdict(_views(reports, context), context)
    return safe.line(f"{HEADINGS[status].removeprefix('Benchmarks ').capitalize()}: {reason}", most)


def _views(reports: Reports, context: Context) -> dict[str, View]:
    """Worst first."""
    named = {"": reports} if isinstance(reports, Report) else reports
    views = [(name, View(report, context.label)) for name, report in named.items()]
    return dict(sorted(views, key=lambda pair: list(HEADINGS).index(pair[1].status)))


def _verdict(views: dict[str, View], context: Context) -> tuple[Status, str]:
    if context.failures or not views:
        return "failed", safe.line([*context.failures, "No job reported"][0], SENTENCE_LENGTH)
    (name, worst), *others = views.items()
    if not others:
        return worst.status, worst.reason
    if worst.status == "passed":
        return "passed", f"All {len(views):,} jobs passed"
    alike = sum(view.status == worst.status for view in views.values())
    more = f"; see also {plural(alike - 1, 'other job')}" if alike > 1 else ""
    return worst.status, f"{safe.line(name, 100)}: {worst.reason}{more}"


def _jobs(views: dict[str, View], context: Context) -> Iterator[Section]:
    names = {name: safe.line(name, 100) for name in views}
    rows = [
        _row(
            _marked(_STATUS_MARKS[view.status], safe.code(names[name], in_table=True)),
            HEADINGS[view.status].removeprefix("Benchmarks "),
            safe.prose(view.reason, in_table=True),
        )
        for name, view in views.items()
    ]
    yield Section(_header("Job", "Verdict", "Reason"), rows, priority=_FOOTER)
    for name, view in views.items():
        heading = f"---\n\n### {_STATUS_MARKS[view.status]} {safe.code(names[name])}"
        body = list(_Body(view, context, is_alone=False).sections())
        # The heading rides on the first section, so no section is read as another job's.
        yield replace(body[0], start=f"{heading}\n{body[0].start}", priority=_FOOTER)
        yield from (replace(s, priority=max(s.priority, _PROBLEM)) for s in body[1:])


def _closing(context: Context) -> str:
    links = (("Full report", context.report_url), ("Workflow run", context.run_url))
    logins = [name.strip().removeprefix("@") for name in context.mentions]
    people = " ".join(f"@{login}" for login in logins if _LOGIN.fullmatch(login))
    parts = [*(_link(text, url) for text, url in links if url), people and f"cc {people}"]
    return " · ".join(filter(None, parts))


@dataclass(frozen=True)
class _Body:
    """The sections of one report."""

    view: View
    context: Context
    is_alone: bool = True

    def sections(self) -> Iterator[Section]:
        view = self.view
        yield Section(" · ".join(view.overview), priority=_FOOTER)
        for sentence in filter(None, (view.acceptance, view.advice["baseline"])):
            yield Section(safe.prose(sentence), priority=_PROBLEM)
        yield from self._faults()
        yield from self._changes()
        false = [check for check in view.checks if check.tone in ("bad", "warn")]
        yield from self._listed("Verify", false, view.advice["verify"])
        yield from self._listed("Policy changes", view.policy, view.advice["policy"])
        yield from self._drift()
        if view.warnings:
            items = [f"> {safe.prose(warning)}\n>" for warning in view.warnings]
            yield Section("> [!NOTE]", items, priority=_PROBLEM, most=20)
        yield from self._folds()
        facts = " · ".join(map(safe.prose, view.facts))
        command = view.command and safe.fenced(view.command, "sh")
        if facts or command:
            yield Section(facts and f"<sub>{facts}</sub>", end=command, priority=_FOOTER)

    def _faults(self) -> Iterator[Section]:
        for state, next_step in advice.FAULTS.items():
            items = [self._fault(line) for line in self.view.having(state)]
            if items:
                heading = {"error": "Did not run", "unchecked": "No reference"}.get(state)
                start = f"#### {heading or state.capitalize()}"
                yield Section(start, items, _next(next_step), _PROBLEM, most=50)

    def _fault(self, line: Line) -> str:
        row = line.row
        text = f"\n❌ {self._name(line, in_table=False)}"
        text += f": {safe.prose(line.note)}" if line.note else ""
        text += f" ({self._source(row.error_at)})" if row.error_at else ""
        log = safe.block(row.log or "", _LOG_LINES, 200)
        return f"{text}\n\n{safe.fenced(log)}" if log else text

    def _changes(self) -> Iterator[Section]:
        lines = self.view.notable
        shown = lines if len(lines) <= _UNFOLDED_ROWS + 3 else lines[:_UNFOLDED_ROWS]
        if shown:
            header, rows = self._table(shown, is_roomy=True)
            heading = "#### Timings\n" if self.view.broken else ""
            yield Section(heading + header, rows, priority=_PROBLEM)
        if rest := lines[len(shown) :]:
            summary = f"{len(rest):,} more that changed or are undecided"
            yield _folded(summary, *self._table(rest), priority=_DETAIL)
        if why := [self._why(lines) for lines in self.view.explained]:
            yield Section("#### What differs", why, priority=_PROBLEM, most=_UNFOLDED_ROWS)
        if next_step := self.view.advice["timing"]:
            yield Section(_next(next_step), priority=_PROBLEM)

    def _why(self, lines: Sequence[Line]) -> str:
        facts = [safe.prose(cause) for cause in lines[0].causes[:8]]
        if sources := lines[0].row.changed_sources[:5]:
            facts.append(f"Changed source: {', '.join(map(self._source, sources))}")
        names = some_of([safe.code(line.name) for line in lines])
        return (
            f"- {names}: {facts[0]}" if len(facts) == 1 else "\n  - ".join([f"- {names}", *facts])
        )

    def _listed(
        self, heading: str, found: Sequence[Statement], next_step: str
    ) -> Iterator[Section]:
        if found:
            items = [_statement(statement) for statement in found]
            yield Section(f"#### {heading}", items, _next(next_step), _PROBLEM, most=50)

    def _drift(self) -> Iterator[Section]:
        view = self.view
        if view.drifted:
            header, rows = self._table(view.drifted, is_roomy=True, base="Then")
            total = f"Geometric mean of {plural(len(view.drift), 'benchmark')}: {view.drift_total}."
            start = f"#### Drift since {safe.code(view.drift_ref)}\n{total}\n\n{header}"
            yield Section(start, rows, _next(view.advice["drift"]), _PROBLEM, _UNFOLDED_ROWS)
        elif view.drift_total:
            header, rows = self._table(view.drift, base="Then")
            start = f"Since {safe.code(view.drift_ref)}:\n\n{header}"
            yield _folded(f"Drift since the pinned ref: {view.drift_total}", start, rows)

    def _folds(self) -> Iterator[Section]:
        view = self.view
        if lines := view.having("measured"):
            # With nothing to compare, the times are the news.
            is_open = self.is_alone and len(lines) <= _UNFOLDED_ROWS
            yield _folded(f"{len(lines):,} measured", *self._table(lines), _BULK, is_open)
        if lines := view.having(*_UNCOMPARED):
            counts = (f"{n:,} {state}" for state, n in view.tally.items() if state in _UNCOMPARED)
            yield _folded(", ".join(counts), *self._table(lines))
        if lines := view.having("unchanged"):
            summary = f"{len(lines):,} unchanged"
            if same := sum(line.row.identical for line in lines):
                share = "all" if same == len(lines) else f"{same:,}"
                summary += f" ({share} doing the same work as the base)"
            yield _folded(summary, *self._table(lines), _BULK)
        yield from self._summaries()

    def _summaries(self) -> Iterator[Section]:
        view = self.view
        if view.groups:
            columns = {
                "Group": [safe.code(group.name, in_table=True) for group in view.groups],
                "Change": [group.change for group in view.groups],
                "Of reference": [group.of_reference for group in view.groups],
                "Benchmarks": [f"{group.count:,}" for group in view.groups],
            }
            yield _folded("Geometric mean of each group", *_columns(columns))
        for table in view.comparisons:
            header = _header("Problem", "Winner", *(_cell(v) for v in table.variants), figures=2)
            rows = []
            for contest in table.contests:
                entries = list(map(contest.entry, table.variants))
                cells = [_bold(_figure(str(entry)), entry.wins) for entry in entries]
                rows.append(_row(_cell(contest.problem), _cell(contest.winner), *cells))
            summary = (
                f"Winners among {len(table.variants)} variants, for {plural(len(rows), 'problem')}"
            )
            yield _folded(summary, header, rows)
        rest = [check for check in view.checks if check.tone in ("good", "quiet")]
        if rest:
            held = sum(check.tone == "good" for check in rest)
            counts = (
                held and f"{held:,} held",
                len(rest) > held and f"{len(rest) - held:,} skipped",
            )
            summary = f"Verify expressions: {', '.join(str(count) for count in counts if count)}"
            yield _folded(summary, "", [_statement(check) for check in rest])
        if view.derived:
            items = [_statement(value) for value in view.derived]
            yield _folded(plural(len(items), "derived value"), "", items)

    def _table(
        self, lines: Sequence[Line], is_roomy: bool = False, base: str = "Base"
    ) -> tuple[str, list[str]]:
        """The name and the change come first: on a phone, the rest is a swipe away."""

        def name(line: Line) -> str:
            about = f"{line.operation} {line.problem}".strip() if line.operation else ""
            state = "" if line.state in ("unchanged", "measured") else line.standing
            sense = "higher is better" if line.row.better == "higher" else ""
            below = " · ".join(map(_cell, filter(None, (state, sense, about, line.note))))
            return _stacked(_marked(_MARKS[line.tone], self._name(line)), below)

        def change(line: Line) -> str:
            text = _bold(_figure(line.change), is_roomy and line.state != "inconclusive")
            return _stacked(text, _figure(line.interval))

        def before(line: Line) -> str:
            return _stacked(_figure(line.base), _figure(line.base_rate) if is_roomy else "")

        def after(line: Line) -> str:
            shares = (
                line.of_reference and f"{line.of_reference} of reference",
                line.of_peak and f"{line.of_peak} of limit",
            )
            parts = [part for part in (line.rate, *shares) if part]
            # Wrapping here would make every row tall on a phone, where this column is off screen.
            below = " · ".join(map(_figure, filter(None, (" · ".join(parts[:2]), *parts[2:]))))
            return _stacked(_figure(line.head), below)

        return _columns(
            {
                "Benchmark": list(map(name, lines)),
                "Change": list(map(change, lines)),
                base: list(map(before, lines)),
                "Head" if self.view.report.mode != "none" else "Median": list(map(after, lines)),
                "Threshold": [line.threshold for line in lines],
                "History": [line.spark and f"`{line.spark}`" for line in lines],
            }
        )

    def _name(self, line: Line, in_table: bool = True) -> str:
        name = safe.code(line.name, in_table)
        # A link costs as much room as a row, so only the rows that someone will open get one.
        is_linked = line.tone in ("bad", "warn", "good") and line.row.source
        return _link(name, self._url(line.row.source)) if is_linked else name

    def _source(self, location: Location) -> str:
        return _link(safe.code(place(location)), self._url(location))

    def _url(self, location: Location | None) -> str | None:
        if location is None or not self.context.source_url:
            return None
        parts = location.file.split("/")
        if len(location.file) > 500 or {"", ".", ".."} & set(parts):  # not in the repository
            return None
        path = quote(location.file, errors="replace")
        return f"{self.context.source_url.rstrip('/')}/{path}#L{location.line}"


def _statement(statement: Statement) -> str:
    text = _marked(_MARKS[statement.tone], safe.code(statement.subject))
    state = statement.state and f" **{statement.state}**"
    detail = statement.detail and f"{':' if state else ''} {safe.prose(statement.detail)}"
    return f"- {text}{state}{detail}"


def _folded(
    summary: str, start: str, items: Sequence[str], priority: int = _FOLDED, is_open: bool = False
) -> Section:
    """`summary` is HTML, and must hold no user's text."""
    opening = f"<details{' open' * is_open}><summary>{summary}</summary>\n\n"
    return Section(opening + start if start else opening[:-1], items, "</details>", priority)


def _columns(columns: dict[str, list[str]]) -> tuple[str, list[str]]:
    """A table's header and rows, without the columns that are empty."""
    filled = {name: cells for name, cells in columns.items() if any(cells)}
    rows = [_row(*cells) for cells in zip(*filled.values(), strict=True)]
    return _header(*filled, figures=1), rows


def _header(*names: str, figures: int | None = None) -> str:
    """The columns from `figures` on are aligned right."""
    left = len(names) if figures is None else figures
    return f"{_row(*names)}\n|{':--|' * left}{'--:|' * (len(names) - left)}"


def _row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def _cell(text: str) -> str:
    return safe.prose(text, in_table=True)


def _figure(text: str) -> str:
    """A figure never wraps."""
    return text and _cell(text).replace(" ", "\u00a0")


def _stacked(text: str, below: str) -> str:
    return f"{text}<br><sub>{below}</sub>" if below else text


def _marked(mark: str, text: str) -> str:
    return f"{mark}\u00a0{text}" if mark else text


def _bold(text: str, is_bold: bool = True) -> str:
    return f"**{text}**" if text and is_bold else text


def _link(text: str, url: str | None) -> str:
    return f"[{text}]({quote(url, safe='/:#?=&%', errors='replace')})" if url else text


def _next(sentence: str) -> str:
    return sentence and f"**Next:** {safe.prose(sentence)}"

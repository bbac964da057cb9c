"""The sections of one report, each with its claim to room."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bench_action.report import advice, grouping, markup, safe
from bench_action.report.lines import Line, Tone, place
from bench_action.report.markdown.workflow_info import WorkflowInfo
from bench_action.report.size_limit import Section
from bench_action.report.view import Statement, View
from bench_action.results.model import Location
from bench_action.units import plural, some_of

_MARKS: dict[Tone, str] = {"bad": "❌", "warn": "⚠️", "good": "✅", "plain": "", "quiet": ""}
_UNCOMPARED = ("incomparable", "removed", "new", "below resolution", "not timed", "unavailable")
_FAULT_HEADINGS = {
    "wrong result": "Wrong result",
    "error": "Did not run",
    "unchecked": "No reference",
}
_UNFOLDED_ROWS = 15
_LOG_LINES = 24

# Who keeps its room when not everything fits.
VERDICT, FOOTER, PROBLEM, _DETAIL, _FOLDED, _BULK = range(6)


@dataclass(frozen=True)
class Body:
    view: View
    workflow: WorkflowInfo
    is_alone: bool = True

    def sections(self) -> Iterator[Section]:
        view = self.view
        yield Section(" · ".join(view.overview), priority=FOOTER)
        for text in filter(None, (view.acceptance, view.advice["baseline"])):
            yield Section(safe.prose(text), priority=PROBLEM)
        yield from self._faults()
        policy = self._listed("Policy changes", view.policy, view.advice["policy"])
        if view.having("changed"):  # another result matters more than another time
            yield from policy
        yield from self._changes()
        false = [check for check in view.checks if check.tone in ("bad", "warn")]
        yield from self._listed("Verify", false, view.advice["verify"])
        if not view.having("changed"):
            yield from policy
        yield from self._drift()
        how, lines = view.to_accept
        if lines:
            yield Section(f"{safe.prose(how)}\n\n{safe.fenced(lines)}", priority=_DETAIL)
        if view.warnings:
            items = [f"> {safe.prose(warning)}\n>" for warning in view.warnings]
            yield Section("> [!NOTE]", items, priority=PROBLEM, most=20)
        yield from self._folds()
        facts = " · ".join(map(safe.prose, view.facts))
        command = view.command and safe.fenced(view.command, "sh")
        if facts or command:
            yield Section(facts and f"<sub>{facts}</sub>", end=command, priority=FOOTER)

    def _faults(self) -> Iterator[Section]:
        for groups in grouping.by(self.view.faults, lambda lines: lines[0].state):
            steps = [_next(advice.fault(lines[0])) for lines in groups]
            items, end = [self._fault(lines) for lines in groups], steps[0]
            if len(set(steps)) > 1:
                items, end = [f"{a}\n\n{b}" for a, b in zip(items, steps, strict=True)], ""
            heading = _FAULT_HEADINGS[groups[0][0].state]
            yield Section(f"#### {heading}", items, end, PROBLEM, most=50)
        if items := [self._base_fault(lines) for lines in self.view.base_faults]:
            yield Section("#### The base is broken", items, _next(advice.BROKEN_BASE), PROBLEM, 5)

    def _base_fault(self, lines: Sequence[Line]) -> str:
        names = some_of([safe.code(line.name) for line in lines])
        log = safe.fenced(safe.block(lines[0].row.log or "", _LOG_LINES, 200))
        return f"\n⚠️ {names}: {safe.prose(lines[0].note)}\n\n{log}"

    def _fault(self, lines: Sequence[Line]) -> str:
        line, row = lines[0], lines[0].row
        text = f"\n{_MARKS[line.tone] or '❌'} {self._name(line, in_table=False)}"
        if row.quarantine:
            text += " (quarantined)"
        if line.note:
            text += f": {safe.prose(line.note)}"
        if row.error_at:
            text += f" ({self._source(row.error_at)})"
        others, notes = [x.name for x in lines[1:]], advice.waiving(x.row for x in lines)
        text += self._particulars(others, row.changed_sources, line.replay, notes)
        log = safe.block(line.log, _LOG_LINES, 200)
        return f"{text}\n\n{safe.fenced(log)}" if log else text

    def _particulars(
        self,
        others: Sequence[str],
        places: Sequence[Location],
        replay: str,
        notes: Sequence[str],
        indent: str = "",
    ) -> str:
        """The items below an entry: where the change is, and what else it touches."""
        items = []
        if places:
            items.append(f"Changed source: {', '.join(map(self._source, places[:5]))}")
        if others:
            items.append(f"Likewise: {some_of([safe.code(name) for name in others])}")
        if replay:
            items.append(f"Replay: {safe.code(replay)}")
        return "".join(f"\n{indent}- {item}" for item in (*items, *map(safe.prose, notes)))

    def _changes(self) -> Iterator[Section]:
        lines = self.view.notable
        shown = lines if len(lines) <= _UNFOLDED_ROWS + 3 else lines[:_UNFOLDED_ROWS]
        if shown:
            header, rows = self._table(shown, is_roomy=True)
            heading = "#### Timings\n" if self.view.broken or self.view.having("changed") else ""
            yield Section(heading + header, rows, priority=PROBLEM)
        if rest := lines[len(shown) :]:
            summary = f"{len(rest):,} more that changed or are undecided"
            yield _folded(summary, *self._table(rest), priority=_DETAIL)
        if why := [self._why(lines) for lines in self.view.explained]:
            yield Section("#### What differs", why, priority=PROBLEM, most=_UNFOLDED_ROWS)
        if next_step := self.view.advice["timing"]:
            yield Section(_next(next_step), priority=PROBLEM)

    def _why(self, lines: Sequence[Line]) -> str:
        facts = [safe.prose(cause) for cause in lines[0].causes[:8]]
        for source in lines[0].profiled_places:
            plain, linked = f"({safe.code(place(source))})", f"({self._source(source)})"
            facts = [fact.replace(plain, linked) for fact in facts]
        if sources := lines[0].row.changed_sources[:5]:
            facts.append(f"Changed source: {', '.join(map(self._source, sources))}")
        names = some_of([safe.code(line.name) for line in lines])
        if any(line.causes != lines[0].causes for line in lines):
            names += " (the figures are the first one's)"
        return (
            f"- {names}: {facts[0]}" if len(facts) == 1 else "\n  - ".join([f"- {names}", *facts])
        )

    def _listed(
        self, heading: str, found: Sequence[Statement], next_step: str
    ) -> Iterator[Section]:
        if found:
            items = [
                _statement(one)
                + self._particulars(one.others, one.places, one.replay, one.notes, "  ")
                for one in found
            ]
            yield Section(f"#### {heading}", items, _next(next_step), PROBLEM, most=50)

    def _drift(self) -> Iterator[Section]:
        view = self.view
        if view.drifted:
            header, rows = self._table(view.drifted, is_roomy=True, base="Then")
            total = f"Geometric mean of {plural(len(view.drift), 'benchmark')}: {view.drift_total}."
            start = f"#### Drift since {safe.code(view.drift_ref)}\n{total}\n\n{header}"
            yield Section(start, rows, _next(view.advice["drift"]), PROBLEM, _UNFOLDED_ROWS)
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
            counts = (f"{n:,} {word}" for word, n in Counter(x.counted_as for x in lines).items())
            yield _folded(", ".join(counts), *self._table(lines))
        if lines := [line for line in view.lines if line.row.is_skipped]:
            yield _folded(f"{len(lines):,} not run", *self._table(lines), _BULK)
        if lines := [line for line in view.having("unchanged") if not line.row.is_skipped]:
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
            yield _folded("Geometric mean of each group", *markup.table(columns))
        for table in view.comparisons:
            header = markup.header(
                "Problem", "Winner", *(markup.cell(v) for v in table.variants), figures=2
            )
            rows = []
            for ranking in table.rankings:
                entries = list(map(ranking.entry, table.variants))
                cells = [markup.bold(markup.figure(str(entry)), entry.wins) for entry in entries]
                rows.append(
                    markup.row(markup.cell(ranking.problem), markup.cell(ranking.winner), *cells)
                )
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
        common = grouping.common_notes(lines)

        def name(line: Line) -> str:
            about = f"{line.operation} {line.problem}".strip() if line.operation else ""
            state = "" if line.state in ("unchanged", "measured") else line.verdict
            sense = "higher is better" if line.row.better == "higher" else ""
            note = "" if line.note in common else line.note
            below = " · ".join(map(markup.cell, filter(None, (state, sense, about, note))))
            return markup.stacked(markup.marked(_MARKS[line.tone], self._name(line)), below)

        def change(line: Line) -> str:
            text = markup.bold(
                markup.figure(line.change), is_roomy and line.state != "inconclusive"
            )
            return markup.stacked(text, markup.figure(line.interval))

        def before(line: Line) -> str:
            return markup.stacked(
                markup.figure(line.base), markup.figure(line.base_rate) if is_roomy else ""
            )

        def after(line: Line) -> str:
            shares = (
                line.of_reference and f"{line.of_reference} of reference",
                line.of_peak and f"{line.of_peak} of limit",
            )
            parts = [part for part in (line.rate, *shares) if part]
            # Wrapping here would make every row tall on a phone, where this column is off screen.
            below = " · ".join(
                map(markup.figure, filter(None, (" · ".join(parts[:2]), *parts[2:])))
            )
            return markup.stacked(markup.figure(line.head), below)

        header, rows = markup.table(
            {
                "Benchmark": list(map(name, lines)),
                "Change": list(map(change, lines)),
                base: list(map(before, lines)),
                "Head" if self.view.report.mode != "none" else "Median": list(map(after, lines)),
                "Threshold": [line.threshold for line in lines],
                "History": [line.spark and f"`{line.spark}`" for line in lines],
            }
        )
        notes = []
        for note, some in common.items():
            names = some_of([safe.code(line.name) for line in some], 3)
            which = "Every row" if len(some) == len(lines) else names
            notes.append(f"{which}: {safe.prose(note.removesuffix('.'))}.")
        return "\n\n".join([*notes, header]), rows

    def _name(self, line: Line, in_table: bool = True) -> str:
        name = safe.code(line.name, in_table)
        # A link costs as much room as a row, so only the rows that someone will open get one.
        is_linked = line.tone in ("bad", "warn", "good") and line.row.source
        return markup.link(name, self.workflow.url_of(line.row.source)) if is_linked else name

    def _source(self, location: Location) -> str:
        return markup.link(safe.code(place(location)), self.workflow.url_of(location))


def _statement(statement: Statement) -> str:
    text = markup.marked(_MARKS[statement.tone], safe.code(statement.subject))
    state = statement.state and f" **{statement.state}**"
    detail = statement.detail and f"{':' if state else ''} {safe.prose(statement.detail)}"
    return f"- {text}{state}{detail}"


def _folded(
    summary: str, start: str, items: Sequence[str], priority: int = _FOLDED, is_open: bool = False
) -> Section:
    """`summary` is HTML, and must hold no user's text."""
    opening = f"<details{' open' if is_open else ''}><summary>{summary}</summary>\n\n"
    return Section(opening + start if start else opening[:-1], items, "</details>", priority)


def _next(step: str) -> str:
    return step and f"**Next:** {safe.prose(step)}"

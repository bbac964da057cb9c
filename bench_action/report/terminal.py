"""The report for a terminal. It ends with the problems, worst first, and the verdict."""

import math
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass

from bench_action.report import advice, grouping, safe
from bench_action.report.grid import Column, Screen, layout
from bench_action.report.lines import MARKS, Line, place
from bench_action.report.variants import Ranking
from bench_action.report.view import Statement, View
from bench_action.results.model import Location
from bench_action.units import some_of
from bench_action.verdict.model import Report

_LISTED_WHOLE = 40
"""With more benchmarks than this, the unchanged ones wait for -v."""
_MOST_DETAILS = 20
_LOG_LINES = 24
_SHORT_DETAIL = 60


def render(report: Report, verbosity: int, screen: Screen) -> str:
    blocks = _Page(View(report), verbosity, screen).blocks()
    # Wrapping can bring a `::` from inside a name to the start of a line.
    return safe.defuse("\n\n".join(filter(None, ("\n".join(block) for block in blocks)))) + "\n"


def one_line(line: Line) -> str:
    """A finished benchmark, for the progress display."""
    times = " → ".join(
        filter(None, (line.base if line.change and not line.row.identical else "", line.head))
    )
    verdict = "" if line.state == "measured" else line.verdict
    parts = (line.name, times, line.change, line.rate, verdict)
    return f"{MARKS[line.tone]} {'  '.join(filter(None, parts))}"


@dataclass(frozen=True)
class _Page:
    view: View
    verbosity: int
    screen: Screen

    def blocks(self) -> Iterator[Iterable[str]]:
        view, wrap = self.view, self.screen.wrap
        yield wrap(" · ".join(view.facts).replace("`", ""), "quiet")
        yield self._benchmarks()
        yield self._groups()
        yield from self._comparisons()
        yield self._statements("Derived", view.derived)
        yield (text for w in view.warnings for text in wrap(f"warning: {w}", "warn", hang=2))
        yield from self._most_of(view.faults, self._fault)
        policy = self._statements("Policy changes", view.policy, view.advice["policy"])
        if view.having("changed"):  # another result matters more than another time
            yield policy
        yield from self._most_of(self._timing_groups(), self._timing)
        yield self._next(view.advice["timing"] or view.advice["baseline"])
        if view.command and (view.advice["timing"] or self.verbosity):
            yield view.command.splitlines()  # not wrapped, so that it can be copied
        yield self._statements("Verify", view.checks, view.advice["verify"])
        if not view.having("changed"):
            yield policy
        yield self._drift()
        yield from self._most_of(view.base_faults, self._base_fault)
        how, flags = view.to_accept
        yield (*wrap(how), *(f"  {flag}" for flag in flags.splitlines()))
        yield self._verdict()

    def _verdict(self) -> Iterator[str]:
        view, wrap = self.view, self.screen.wrap
        yield from wrap(view.acceptance, "warn")
        yield from wrap(" · ".join(view.overview), "quiet")
        tone = view.tone
        yield from wrap(f"{MARKS[tone]} {view.heading}: {view.reason}", tone, "bold", hang=2)

    def _benchmarks(self) -> Iterator[str]:
        lines = self.view.in_order
        is_whole = self.verbosity or len(lines) <= _LISTED_WHOLE
        shown = [line for line in lines if is_whole or line.state != "unchanged"]
        families: dict[str, list[Line]] = defaultdict(list)
        for line in shown:
            families[line.operation or safe.line(line.row.group or "", 60)].append(line)
        # Those without a heading come first, where they cannot seem to be under another's.
        titles = sorted(families, key=bool)
        header, *rows = self._table([line for title in titles for line in families[title]])
        if rows:
            yield from header
        remaining = iter(rows)
        noted = shown if self.view.note_of_all else list(filter(self._shows_note, shown))
        common = grouping.common_notes(noted)
        for title in titles:
            yield from self.screen.wrap(title, "bold")
            for line in families[title]:
                yield from next(remaining)
                yield from self._below(line, common)
        for note, some in common.items():
            names = "Every row" if len(some) == len(shown) else some_of([x.name for x in some], 3)
            yield from self.screen.wrap(f"{names}: {note}", "quiet", indent=2, hang=2)
        if hidden := len(lines) - len(shown):
            yield from self.screen.wrap(f"{hidden:,} unchanged: -v lists them.", "quiet", indent=2)

    def _table(self, lines: Sequence[Line], base: str = "base") -> list[list[str]]:
        tones = [line.tone for line in lines]

        def column(
            title: str, spare: int, cell: Callable[[Line], str], is_text: bool = False
        ) -> Column:
            own_tones = tones if title in ("change", "") else ()
            return Column(title, [cell(x) for x in lines], not is_text, spare, own_tones)

        names = [f"{MARKS[line.tone]} {line.name}" for line in lines]
        columns = [
            Column("", names, False, 0, ["plain" if t == "quiet" else t for t in tones]),
            column("shape", 6, lambda x: x.problem if x.operation or self.verbosity else "", True),
            column(base, 2, lambda x: x.base),
            column("head" if any(x.base for x in lines) else "median", 0, lambda x: x.head),
            column("change", 0, lambda x: x.change),
            column("interval", 3, lambda x: x.interval),
            column("threshold", 5, lambda x: x.threshold),
            column("rate", 4, lambda x: x.rate),
            column("of ref", 7, lambda x: x.of_reference),
            column("of limit", 8, lambda x: x.of_peak),
            column("history", 9, lambda x: x.spark, True),
            column("", 0, lambda x: "" if x.state == "measured" else x.state, True),
        ]
        return layout(columns, self.screen)

    def _shows_note(self, line: Line) -> bool:
        """A problem's note is told with the problem."""
        is_uncompared = line.state in ("unavailable", "incomparable", "new", "below resolution")
        return not line.is_broken and bool(self.verbosity or is_uncompared)

    def _below(self, line: Line, common: Container[str]) -> Iterator[str]:
        texts = []
        if self._shows_note(line) and line.note not in common:
            texts.append(line.note)
        if self.verbosity:
            texts.append(", ".join(line.particulars))
        if self.verbosity > 1:
            texts += [f"{side}: {text}" for side, text in line.distributions]
        for text in texts:
            yield from self.screen.wrap(text, "quiet", indent=4, hang=2)
        if self.verbosity > 1:
            yield from self._histograms(line)

    def _histograms(self, line: Line) -> Iterator[str]:
        low, high, bars = line.histograms(max(4, min(32, self.screen.width - 40)))
        for side, bar in bars.items():
            text = f"{side}: {line.value(low)} │{bar}│ {line.value(high)}"
            if len(text) + 4 <= self.screen.width:
                yield f"    {text}"

    def _groups(self) -> Iterator[str]:
        if groups := self.view.groups:
            columns = [
                Column("Geometric means", [f"  {group.name}" for group in groups], False),
                Column("change", [group.change for group in groups]),
                Column("of ref", [group.of_reference for group in groups]),
                Column("benchmarks", [f"{group.count:,}" for group in groups], spare=1),
            ]
            yield from _flat(layout(columns, self.screen))

    def _comparisons(self) -> Iterator[Iterable[str]]:
        for table in self.view.comparisons:
            rankings = table.rankings
            columns = [
                Column("Variants", [f"  {ranking.problem}" for ranking in rankings], False),
                Column("winner", [ranking.winner for ranking in rankings], False),
            ]
            for variant in table.variants:
                entries = [ranking.entry(variant) for ranking in rankings]
                tones = ["good" if entry.wins else "plain" for entry in entries]
                columns.append(Column(variant, list(map(str, entries)), tones=tones))
            is_wide = sum(column.width + 2 for column in columns) > self.screen.width
            yield self._rankings(rankings) if is_wide else _flat(layout(columns, self.screen))

    def _rankings(self, rankings: Sequence[Ranking]) -> Iterator[str]:
        """A comparison table that is too wide, as a list for each problem."""
        for ranking in rankings:
            yield from self.screen.wrap(f"{ranking.problem}: winner {ranking.winner}", hang=2)
            ranked = sorted(ranking.entries.items(), key=lambda pair: pair[1].ratio or math.inf)
            tones = ["good" if entry.wins else "plain" for _, entry in ranked]
            columns = [
                Column("", [variant for variant, _ in ranked], False, tones=tones),
                Column("", [str(entry) for _, entry in ranked], False, tones=tones),
            ]
            yield from _flat(layout(columns, self.screen, indent=2))

    def _statements(
        self, title: str, found: Sequence[Statement], next_step: str = ""
    ) -> Iterator[str]:
        if not found:
            return
        yield self.screen.paint(title, "bold")
        for item in found:
            detail = item.detail.replace("`", "")
            is_below = item.state and len(detail) > _SHORT_DETAIL
            said = "" if is_below else f" ({detail})" if item.state and detail else detail
            text = f"{item.subject}{': ' if item.state else ' '}{item.state}{said}"
            mark = MARKS[item.tone].strip()
            tone = "plain" if item.tone == "good" else item.tone
            margin = 0 if mark else 2
            yield from self.screen.wrap(f"{mark} {text}", tone, indent=margin, hang=4 - margin)
            yield from self.screen.wrap(detail if is_below else "", indent=4, hang=2)
            yield from self._particulars(item.others, item.places, indent=4)
            yield from self._notes(item.replay, item.notes, indent=4)
        yield from self._next(next_step, indent=2)

    def _drift(self) -> Iterator[str]:
        view = self.view
        if view.drift_total or view.drifted:
            title = f"Drift since {view.drift_ref}: geometric mean {view.drift_total}"
            yield from self.screen.wrap(title, "bold")
            if lines := view.drift if self.verbosity else view.drifted:
                header, *rows = self._table(lines, base="then")
                yield from header
                for line, row in zip(lines, rows, strict=True):
                    yield from row
                    yield from self.screen.wrap(line.note, "quiet", indent=4)
            yield from self._next(view.advice["drift"], indent=2)

    def _most_of(
        self, groups: Sequence[list[Line]], show: Callable[[list[Line]], Iterable[str]]
    ) -> Iterator[Iterable[str]]:
        shown = groups if self.verbosity else groups[:_MOST_DETAILS]
        yield from map(show, shown)
        if rest := sum(map(len, groups[len(shown) :])):
            yield self.screen.wrap(f"-v explains {rest:,} more.", "quiet")

    def _timing_groups(self) -> list[list[Line]]:
        timed = (x for x in self.view.lines if not x.is_broken and x.state != "changed")
        told = (x for x in timed if x.tone in ("bad", "warn") or x.is_explained)
        return grouping.by(told, grouping.slowdown_key)

    def _timing(self, lines: Sequence[Line]) -> Iterator[str]:
        first, wrap = lines[0], self.screen.wrap
        yield from wrap(f"{MARKS[first.tone]} {first.name}: {first.finding}", first.tone, hang=2)
        for text in ("" if first.note == self.view.note_of_all else first.note, *first.causes):
            yield from wrap(text, indent=2, hang=2)
        others = [f"{x.name} ({x.change})" if x.change else x.name for x in lines[1:]]
        yield from self._particulars(others, first.row.changed_sources)

    def _fault(self, lines: Sequence[Line]) -> Iterator[str]:
        first, wrap = lines[0], self.screen.wrap
        yield from wrap(f"{MARKS[first.tone]} {first.name}: {first.finding}", first.tone, hang=2)
        for text in (first.note, *first.causes, *(f"at {place(p)}" for p in first.places)):
            yield from wrap(text, indent=2, hang=2)
        yield from self._particulars([line.name for line in lines[1:]], first.row.changed_sources)
        yield from self._notes(first.replay, advice.waiving(x.row for x in lines), indent=2)
        yield from self._log(first)
        yield from self._next(advice.fault(first), indent=2)

    def _notes(self, replay: str, notes: Sequence[str], indent: int) -> Iterator[str]:
        if replay:  # not wrapped, so that it can be copied
            yield f"{' ' * indent}replay: {safe.line(replay)}"
        for note in notes:
            yield from self.screen.wrap(note.replace("`", ""), indent=indent, hang=2)

    def _particulars(
        self, others: Sequence[str], places: Sequence[Location], indent: int = 2
    ) -> Iterator[str]:
        """Where the change is, and what else it touches."""
        texts = [f"changed: {place(source)}" for source in places]
        if others:
            texts.append(f"likewise: {some_of(list(others), len(others) if self.verbosity else 5)}")
        for text in texts:
            yield from self.screen.wrap(text, indent=indent, hang=2)

    def _base_fault(self, lines: Sequence[Line]) -> Iterator[str]:
        names = some_of([line.name for line in lines])
        yield from self.screen.wrap(f"{MARKS['warn']} {names}: {lines[0].note}", "warn", hang=2)
        yield from self._log(lines[0])
        yield from self._next(advice.BROKEN_BASE, indent=2)

    def _log(self, line: Line) -> Iterator[str]:
        log = safe.block(line.log, None if self.verbosity else _LOG_LINES, 2_000)
        return (f"  │ {text}".rstrip() for text in log.splitlines())

    def _next(self, sentence: str, indent: int = 0) -> Iterator[str]:
        return self.screen.wrap(sentence and f"Next: {sentence}", indent=indent, hang=2)


def _flat(rows: Iterable[list[str]]) -> Iterator[str]:
    return (text for row in rows for text in row)

"""The report for a terminal. It ends with the problems and the verdict, next to the prompt."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from bench_action.report import advice, safe
from bench_action.report.grid import Column, Screen, layout
from bench_action.report.lines import MARKS, Line, place
from bench_action.report.variants import Contest
from bench_action.report.view import Statement, View
from bench_action.units import some_of
from bench_action.verdict.model import Report

_LISTED_WHOLE = 40
"""With more benchmarks than this, the unchanged ones wait for -v."""
_MOST_DETAILS = 20
_LOG_LINES = 24


def render(report: Report, verbosity: int, screen: Screen) -> str:
    blocks = _Page(View(report), verbosity, screen).blocks()
    # Wrapping can bring a `::` from inside a name to the start of a line.
    return safe.defuse("\n\n".join(filter(None, ("\n".join(block) for block in blocks)))) + "\n"


def one_line(line: Line) -> str:
    """A finished benchmark, for the progress display."""
    times = " → ".join(
        filter(None, (line.base if line.change and not line.row.identical else "", line.head))
    )
    parts = (line.name, times, line.change, line.rate, line.verdict * (line.state != "measured"))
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
        yield self._statements("Verify", view.checks, view.advice["verify"])
        yield self._drift()
        yield (text for w in view.warnings for text in wrap(f"warning: {w}", "warn", hang=2))
        yield self._statements("Policy changes", view.policy, view.advice["policy"])
        yield from map(self._base_fault, view.base_faults[:_MOST_DETAILS])
        yield from self._details()
        yield self._next(view.advice["timing"] or view.advice["baseline"])
        if view.command and (view.advice["timing"] or self.verbosity):
            yield view.command.splitlines()  # not wrapped, so that it can be copied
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
        yield from header * bool(rows)
        remaining = iter(rows)
        for title in titles:
            yield from self.screen.wrap(title, "bold")
            for line in families[title]:
                yield from next(remaining)
                yield from self._below(line)
        if hidden := len(lines) - len(shown):
            yield from self.screen.wrap(f"{hidden:,} unchanged: -v lists them.", "quiet", indent=2)

    def _table(self, lines: Sequence[Line], base: str = "base") -> list[list[str]]:
        tones = [line.tone for line in lines]

        def column(
            title: str, spare: int, cell: Callable[[Line], str], is_text: bool = False
        ) -> Column:
            is_toned = title in ("change", "")
            return Column(title, [cell(x) for x in lines], not is_text, spare, tones * is_toned)

        names = [f"{MARKS[line.tone]} {line.name}" for line in lines]
        columns = [
            Column("", names, False, 0, ["plain" if t == "quiet" else t for t in tones]),
            column("shape", 6, lambda x: x.problem * bool(x.operation or self.verbosity), True),
            column(base, 2, lambda x: x.base),
            column("head" if any(x.base for x in lines) else "median", 0, lambda x: x.head),
            column("change", 0, lambda x: x.change),
            column("interval", 3, lambda x: x.interval),
            column("threshold", 5, lambda x: x.threshold),
            column("rate", 4, lambda x: x.rate),
            column("of ref", 7, lambda x: x.of_reference),
            column("of limit", 8, lambda x: x.of_peak),
            column("history", 9, lambda x: x.spark, True),
            column("", 0, lambda x: x.state * (x.state != "measured"), True),
        ]
        return layout(columns, self.screen)

    def _below(self, line: Line) -> Iterator[str]:
        texts = []
        is_uncompared = line.state in ("unavailable", "incomparable", "new")
        if not line.is_broken and (self.verbosity or is_uncompared):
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
            contests = table.contests
            columns = [
                Column("Variants", [f"  {contest.problem}" for contest in contests], False),
                Column("winner", [contest.winner for contest in contests], False),
            ]
            for variant in table.variants:
                entries = [contest.entry(variant) for contest in contests]
                tones = ["good" if entry.wins else "plain" for entry in entries]
                columns.append(Column(variant, list(map(str, entries)), tones=tones))
            is_wide = sum(column.width + 2 for column in columns) > self.screen.width
            yield self._rankings(contests) if is_wide else _flat(layout(columns, self.screen))

    def _rankings(self, contests: Sequence[Contest]) -> Iterator[str]:
        """A comparison table that is too wide, as a list for each problem."""
        for contest in contests:
            yield from self.screen.wrap(f"{contest.problem}: winner {contest.winner}", hang=2)
            ranked = sorted(contest.entries.items(), key=lambda pair: pair[1].ratio or math.inf)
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
            said = f" ({item.detail})" if item.state and item.detail else item.detail
            text = f"{item.subject}{': ' if item.state else ' '}{item.state}{said.replace('`', '')}"
            mark = MARKS[item.tone].strip()
            tone = "plain" if item.tone == "good" else item.tone
            margin = 0 if mark else 2
            yield from self.screen.wrap(f"{mark} {text}", tone, indent=margin, hang=4 - margin)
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

    def _details(self) -> Iterator[Iterable[str]]:
        """The worst comes last, where the reader's eyes are."""
        lines = [x for x in self.view.lines if x.tone in ("bad", "warn") or x.is_explained]
        shown = lines if self.verbosity else lines[:_MOST_DETAILS]
        if len(shown) < len(lines):
            yield self.screen.wrap(f"-v explains {len(lines) - len(shown):,} more.", "quiet")
        yield from map(self._detail, reversed(shown))

    def _detail(self, line: Line) -> Iterator[str]:
        row, wrap = line.row, self.screen.wrap
        yield from wrap(f"{MARKS[line.tone]} {line.name}: {line.finding}", line.tone, hang=2)
        places = [row.error_at or row.source] if line.is_broken else []
        texts = [line.note, *line.causes, *(f"at {place(p)}" for p in places if p)]
        texts += [f"changed: {place(source)}" for source in row.changed_sources]
        for text in texts:
            yield from wrap(text, indent=2, hang=2)
        if line.is_broken:
            yield from self._log(line)
            yield from self._next(advice.FAULTS[line.state], indent=2)

    def _base_fault(self, lines: Sequence[Line]) -> Iterator[str]:
        names = some_of([line.name for line in lines])
        yield from self.screen.wrap(f"{MARKS['warn']} {names}: {lines[0].note}", "warn", hang=2)
        yield from self._log(lines[0])
        yield from self._next(advice.BROKEN_BASE, indent=2)

    def _log(self, line: Line) -> Iterator[str]:
        log = safe.block(line.row.log or "", None if self.verbosity else _LOG_LINES, 2_000)
        return (f"  │ {text}".rstrip() for text in log.splitlines())

    def _next(self, sentence: str, indent: int = 0) -> Iterator[str]:
        return self.screen.wrap(sentence and f"Next: {sentence}", indent=indent, hang=2)


def _flat(rows: Iterable[list[str]]) -> Iterator[str]:
    return (text for row in rows for text in row)

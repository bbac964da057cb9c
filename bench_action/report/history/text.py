"""A history for a terminal, a job summary and a spreadsheet."""

from collections.abc import Iterator

from bench_action.history.model import History
from bench_action.history.timeline import utc
from bench_action.report import markup, safe
from bench_action.report.grid import Column, Screen, layout
from bench_action.report.history.view import Event, Part, move
from bench_action.report.lines import sparkline
from bench_action.report.markdown import SUMMARY_LIMIT
from bench_action.report.size_limit import Section, fit
from bench_action.report.spreadsheet import table

_SPARK = 24
_LISTED_WHOLE = 40
_MOST_EVENTS = 20
_MOST_MOVES = 5
_FIELDS = ("id", "unit", "value", "change", "cause", "job", "device", "driver", "created", "commit")


def terminal(history: History, verbosity: int, screen: Screen) -> str:
    blocks = (
        "\n".join(block)
        for timeline in history.timelines
        for block in _blocks(Part(timeline), verbosity > 0, screen)
    )
    return safe.defuse("\n\n".join(filter(None, blocks))) + "\n"


def _blocks(part: Part, is_whole: bool, screen: Screen) -> Iterator[list[str]]:
    yield [*screen.wrap(part.title, "bold"), *screen.wrap(part.span, "quiet")]
    lines = part.lines if is_whole else part.lines[:_LISTED_WHOLE]
    tones = [line.tone for line in lines]
    columns = [
        Column("Benchmark", [line.name for line in lines], is_figure=False),
        Column("Trend", [line.trend.direction for line in lines], is_figure=False, tones=tones),
        Column("Change", [line.change for line in lines], tones=tones),
        Column("Then", [line.first for line in lines], spare=3),
        Column("Now", [line.level for line in lines]),
        Column("Noise", [line.noise for line in lines], spare=4),
        Column("History", [sparkline(x.profile(_SPARK)) for x in lines], is_figure=False, spare=1),
        Column("Change points", [line.steps for line in lines], is_figure=False, spare=2),
    ]
    header, *rows = layout(columns, screen)
    for row, line in zip(rows, lines, strict=True):
        header += [*row, *screen.wrap(line.trend.note or "", "quiet", indent=2)]
    yield [*header, *_more(len(part.lines) - len(lines), screen)]

    events = part.events if is_whole else part.events[:_MOST_EVENTS]
    listing = [screen.paint("Change points, newest first", "bold")] if events else []
    for event in events:
        heading = f"{event.date}  {event.commit}  {event.cause}: {event.evidence}"
        listing += screen.wrap(heading, event.tone, hang=2)
        moves = event.moves if is_whole else event.moves[:_MOST_MOVES]
        for line, change in moves:
            listing += screen.wrap(f"{line.name} {move(line, change)}", indent=4, hang=2)
        listing += _more(len(event.moves) - len(moves), screen, indent=4)
    yield [*listing, *_more(len(part.events) - len(events), screen)]
    if command := next(filter(None, (event.bisect for event in events)), None):
        yield [*screen.wrap("To find the commit behind the newest slowdown:", "quiet"), command]
    yield list(screen.wrap(part.summary, "bold"))


def _more(count: int, screen: Screen, indent: int = 0) -> list[str]:
    return (
        list(screen.wrap(f"… and {count:,} more with -v", "quiet", indent=indent)) if count else []
    )


def markdown(history: History) -> str:
    sections = [Section("### Benchmark history", priority=0)]
    for part in map(Part, history.timelines):
        title = part.title and f"#### {safe.prose(part.title)}\n"
        sections.append(Section(f"{title}**{part.summary}**\n\n{part.span}", priority=0))
        rows = [
            markup.row(
                safe.code(line.name, in_table=True),
                "; ".join(filter(None, (line.trend.direction, line.trend.note))),
                line.change,
                markup.cell(line.level),
                f"`{sparkline(line.profile(_SPARK))}`",
                line.steps,
            )
            for line in part.lines
        ]
        header = "| Benchmark | Trend | Change | Now | History | Change points |"
        sections.append(Section(f"{header}\n|:--|:--|--:|--:|:--|:--|", rows, priority=2))
        if part.events:
            items = [_event(event, history) for event in part.events]
            sections.append(Section("**Change points, newest first**\n", items, most=200))
    return fit(sections, SUMMARY_LIMIT, "with `--format html`")


def _event(event: Event, history: History) -> str:
    commit, url = safe.code(event.commit), event.url(history)
    commit = f"[{commit}]({url})" if url else commit
    lines = [f"- {event.date} {commit} **{event.cause}**: {safe.prose(event.evidence)}"]
    for line, change in event.moves[:_MOST_MOVES]:
        lines.append(f"{safe.code(line.name)} {safe.prose(move(line, change))}")
    if len(event.moves) > _MOST_MOVES:
        lines.append(f"… and {len(event.moves) - _MOST_MOVES:,} more")
    return "\n  - ".join(lines)


def spreadsheet(history: History) -> str:
    """A row for each value. `change` and `cause` are filled where a new level starts."""
    return table(_FIELDS, ()) + "".join(_benchmarks(history))


def _benchmarks(history: History) -> Iterator[str]:
    """Half a million rows repeat a few texts, so each text is made safe once."""
    for timeline in history.timelines:
        runs = []
        for run in timeline.runs:
            device = None if run.device is None else timeline.devices[run.device]
            where = (device.name, device.driver) if device else (None, None)
            runs.append(_cells(timeline.name, *where, utc(run.created).isoformat(), run.commit))
        for trend in timeline.benchmarks:
            name = _cells(trend.id, trend.unit)
            changes = {change.run: _cells(change.change, change.cause) for change in trend.changes}
            yield "".join(
                f"{name},{value},{changes.get(number, ',')},{runs[number]}\n"
                for number, value in enumerate(trend.values)
                if value is not None
            )


def _cells(*values: object) -> str:
    return table((), [values]).strip("\n")

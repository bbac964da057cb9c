"""Shows each verdict of `--watch` beside the last one and the best so far."""

from collections.abc import Iterator

from bench_action.report import safe
from bench_action.report.grid import Column, Screen, layout
from bench_action.report.lines import Line
from bench_action.verdict.model import Report


class Series:
    """It keeps two cells for each benchmark, however many reports there are."""

    def __init__(self) -> None:
        self._count, self._verdict = 0, ""
        self._base: str | None = None
        self._last: dict[str, str] = {}
        self._best: dict[str, tuple[float, str]] = {}

    def add(self, report: Report, screen: Screen) -> str:
        """Returns what follows that report. Benchmarks that were never timed are left out."""
        self._count += 1
        if report.base_commit != self._base:
            self._base, self._last, self._best = report.base_commit, {}, {}
        lines = [x for x in map(Line.of, report.benchmarks) if not x.row.overhead_of]
        for line in filter(_may_be_best, lines):
            own = line.slowdown or 0.0, f"{_cell(line)} (run {self._count})"
            self._best[line.name] = min(self._best.get(line.name, own), own, key=lambda b: b[0])
        shown = [x for x in lines if x.name in self._best or x.is_broken]
        text = "\n".join(self._lines(report, shown, screen))
        self._verdict, self._last = report.verdict, {x.name: _cell(x) for x in lines}
        return safe.defuse(f"\n{text}\n\n")

    def _lines(self, report: Report, lines: list[Line], screen: Screen) -> Iterator[str]:
        before = f"; the last was a {self._verdict}" if self._verdict else ""
        yield from screen.wrap(f"Run {self._count} is a {report.verdict}{before}.", "bold")
        cells = {
            "": [x.name for x in lines],
            "now": [_cell(x) for x in lines],
            "last": [self._last.get(x.name, "") for x in lines],
            "best": [self._best.get(x.name, (0, ""))[1] for x in lines],
        }
        columns = [Column(title, own, is_figure=False) for title, own in cells.items()]
        if lines and self._verdict:
            yield from (text for row in layout(columns, screen) for text in row)


def _may_be_best(line: Line) -> bool:
    """A version that computes something else is not a faster one."""
    is_right = not (line.is_broken or line.row.is_changed)
    return is_right and not line.row.identical and line.slowdown is not None


def _cell(line: Line) -> str:
    return line.state if line.is_broken or line.row.is_changed else line.change or line.state

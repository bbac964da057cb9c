"""Points at the lines that a verdict is about."""

from collections.abc import Iterator

from bench_action.action.stored import Verdict
from bench_action.github.runner import Annotation
from bench_action.report import safe
from bench_action.report.lines import Line
from bench_action.report.view import View


def of(verdict: Verdict) -> list[Annotation]:
    """Worst first."""
    found = [
        annotation
        for job, report in verdict.reports.items()
        for line in View(report).lines
        for annotation in _of_line(line, job if len(verdict.reports) > 1 else "")
    ]
    return sorted(found, key=lambda annotation: annotation.level != "failure")


def _of_line(line: Line, job: str) -> Iterator[Annotation]:
    row = line.row
    if not (row.fails or line.state == "regressed"):
        return
    figures = f"{line.change}: from {line.base} to {line.head}, threshold {line.threshold}."
    message = (line.note or line.state) if line.is_broken else " ".join([figures, *line.causes])
    # A compiler's error can lie in a header outside the repository.
    for place in filter(None, (row.error_at, *row.changed_sources[:1], row.source)):
        if place.line >= 1 and place.is_in_repository:
            yield Annotation(
                path=safe.line(place.file, 500),
                line=place.line,
                level="failure" if row.fails else "warning",
                title=safe.line(f"{line.name}: {line.state}" + (job and f" ({job})"), 200),
                message=message,
                details=safe.block(row.log or "", 60, 200) or None,
            )
            return

"""The HTML report of one run, or of several jobs."""

from collections.abc import Sequence

from markupsafe import Markup

from bench_action.report import advice, grouping, markdown, safe
from bench_action.report.html import charts, flames
from bench_action.report.html.standalone import page, templates
from bench_action.report.lines import MARKS, Line, place
from bench_action.report.view import View
from bench_action.units import some_of
from bench_action.verdict.model import Report

_CHARTED = 200
"""The worst this many get charts and are shown at first, so that the page stays quick."""
_OPENED = 3


def render(reports: markdown.Reports, workflow: markdown.WorkflowInfo | None = None) -> str:
    workflow = workflow or markdown.WorkflowInfo()
    named = {"": reports} if isinstance(reports, Report) else reports
    body = (
        templates()
        .get_template("report.html.jinja")
        .render(
            jobs=[
                (safe.line(name, 100), View(report, workflow.label))
                for name, report in named.items()
            ],
            charted=max(_CHARTED // max(1, len(named)), _OPENED),
            failures=[safe.line(failure) for failure in workflow.failures],
            unfolded=_unfolded,
            workflow=workflow,
            charts=charts,
            flames=flames,
            advice=advice,
            some_of=some_of,
            marks=MARKS,
            place=place,
            safe=safe,
        )
    )
    title = markdown.title(reports, workflow)
    # A log's line can start with `::` here too, and this may be printed in a workflow.
    return page(title, Markup(safe.defuse(body)))


def _unfolded(lines: Sequence[Line]) -> set[str]:
    """The ids of the worst slowdowns, one for each cause. Faults are told above the table."""
    slower = (x for x in lines if x.tone in ("bad", "warn") and x.row.change is not None)
    return {group[0].row.id for group in grouping.by(slower, grouping.slowdown_key)[:_OPENED]}

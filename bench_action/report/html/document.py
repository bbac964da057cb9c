"""The HTML report of one run, or of several jobs."""

from collections.abc import Sequence

from markupsafe import Markup

from bench_action.report import advice, markdown, safe
from bench_action.report.html import charts, flames
from bench_action.report.html.shell import page, templates
from bench_action.report.lines import MARKS, place
from bench_action.report.view import View
from bench_action.verdict.model import Report

_CHARTED = 200
"""The worst this many get charts and are shown at first, so that the page stays quick."""
_OPENED = 3


def render(
    reports: markdown.Reports, label: str | None = None, failures: Sequence[str] = ()
) -> str:
    """`label` and `failures` are as in `markdown.Framing`."""
    named = {"": reports} if isinstance(reports, Report) else reports
    body = (
        templates()
        .get_template("report.html.jinja")
        .render(
            jobs=[(safe.line(name, 100), View(report, label)) for name, report in named.items()],
            charted=max(_CHARTED // max(1, len(named)), _OPENED),
            failures=[safe.line(failure) for failure in failures],
            opened=_OPENED,
            charts=charts,
            flames=flames,
            faults=advice.FAULTS,
            marks=MARKS,
            place=place,
            safe=safe,
        )
    )
    title = markdown.title(reports, markdown.Framing(failures=failures))
    # A log's line can start with `::` here too, and this may be printed in a workflow.
    return page(title, Markup(safe.defuse(body)))

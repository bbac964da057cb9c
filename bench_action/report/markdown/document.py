"""The whole text: the verdict, a part for each job, and the closing links."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from bench_action.report import markup, safe
from bench_action.report.lines import SENTENCE_LENGTH
from bench_action.report.markdown.body import FOOTER, PROBLEM, VERDICT, Body
from bench_action.report.markdown.workflow_info import WorkflowInfo
from bench_action.report.size_limit import Section, fit
from bench_action.report.view import HEADINGS, Status, View
from bench_action.units import plural
from bench_action.verdict.model import Report

COMMENT_LIMIT = 65_000
"""Bytes. GitHub takes 65,536 characters in a comment and 65,535 bytes in a check."""
SUMMARY_LIMIT = 1_000_000

_STATUS_MARKS: dict[Status, str] = {"failed": "❌", "warned": "⚠️", "neutral": "⚪", "passed": "✅"}

Reports = Report | Mapping[str, Report]
"""One report, or several by the name of their job or device."""


def render(
    reports: Reports, workflow: WorkflowInfo | None = None, limit: int = COMMENT_LIMIT
) -> str:
    """At most `limit` bytes. The verdict and the worst problems are the last to be left out."""
    workflow = workflow or WorkflowInfo()
    views = _views(reports, workflow)
    status, reason = _verdict(views, workflow)
    name = f": {safe.prose(safe.line(workflow.name, 100))}" if workflow.name else ""
    heading = f"### {_STATUS_MARKS[status]} {HEADINGS[status]}{name}"
    sections = [Section(f"{heading}\n{markup.bold(safe.prose(reason))}", priority=VERDICT)]
    notes = [
        safe.prose(safe.line(n, SENTENCE_LENGTH)) for n in (*workflow.failures[1:], *workflow.notes)
    ]
    if notes:
        sections.append(Section("", [f"- {note}" for note in notes], priority=PROBLEM))
    if len(views) == 1:
        sections += Body(next(iter(views.values())), workflow).sections()
    elif views:
        sections += _jobs(views, workflow)
    if closing := _closing(workflow):
        sections.append(Section(closing, priority=FOOTER))
    url = workflow.report_url or workflow.run_url
    elsewhere = (
        f"in {markup.link('the full report', url)}" if url else "in the HTML and JSON reports"
    )
    return fit(sections, limit, elsewhere)


def title(reports: Reports, workflow: WorkflowInfo | None = None, most: int = 140) -> str:
    """The verdict and its reason as one line of plain text, for a check's title."""
    workflow = workflow or WorkflowInfo()
    status, reason = _verdict(_views(reports, workflow), workflow)
    return safe.line(f"{HEADINGS[status].removeprefix('Benchmarks ').capitalize()}: {reason}", most)


def _views(reports: Reports, workflow: WorkflowInfo) -> dict[str, View]:
    """Worst first."""
    named = {"": reports} if isinstance(reports, Report) else reports
    views = [(name, View(report, workflow.label)) for name, report in named.items()]
    return dict(sorted(views, key=lambda pair: list(HEADINGS).index(pair[1].status)))


def _verdict(views: dict[str, View], workflow: WorkflowInfo) -> tuple[Status, str]:
    if workflow.failures or not views:
        return "failed", safe.line([*workflow.failures, "No job reported"][0], SENTENCE_LENGTH)
    (name, worst), *others = views.items()
    if not others:
        return worst.status, worst.reason
    if worst.status == "passed":
        return "passed", f"All {len(views):,} jobs passed"
    alike = sum(view.status == worst.status for view in views.values())
    more = f"; see also {plural(alike - 1, 'other job')}" if alike > 1 else ""
    return worst.status, f"{safe.line(name, 100)}: {worst.reason}{more}"


def _jobs(views: dict[str, View], workflow: WorkflowInfo) -> Iterator[Section]:
    names = {name: safe.line(name, 100) for name in views}
    rows = [
        markup.row(
            markup.marked(_STATUS_MARKS[view.status], safe.code(names[name], in_table=True)),
            HEADINGS[view.status].removeprefix("Benchmarks "),
            markup.cell(view.reason),
        )
        for name, view in views.items()
    ]
    yield Section(markup.header("Job", "Verdict", "Reason"), rows, priority=FOOTER)
    for name, view in views.items():
        heading = f"---\n\n### {_STATUS_MARKS[view.status]} {safe.code(names[name])}"
        body = list(Body(view, workflow, is_alone=False).sections())
        # The heading is part of the first section, so no section is read as another job's.
        yield replace(body[0], start=f"{heading}\n{body[0].start}", priority=FOOTER)
        yield from (replace(s, priority=max(s.priority, PROBLEM)) for s in body[1:])


def _closing(workflow: WorkflowInfo) -> str:
    links = (("Full report", workflow.report_url), ("Workflow run", workflow.run_url))
    logins = [name.strip().removeprefix("@") for name in workflow.mentions]
    people = " ".join(f"@{login}" for login in logins if safe.is_login(login))
    parts = [*(markup.link(text, url) for text, url in links if url), people and f"cc {people}"]
    return " · ".join(filter(None, parts))

"""Renders a report for people and for programs."""

from typing import Literal

from bench_action.verdict.model import Report

Format = Literal["terminal", "github-summary", "json", "html", "csv"]


def render(report: Report, format: Format, verbosity: int = 0) -> str:
    if format == "json":
        return report.model_dump_json(indent=1) + "\n"
    if format == "github-summary":
        from bench_action.report import markdown

        return markdown.render(report)
    rows = [
        f"{r.id} {r.outcome} {r.status} {r.head and r.head.median} {r.change} {r.interval} "
        f"{r.rounds} {r.head and r.head.rates} {r.message or ''} {r.log or ''}"
        for r in report.benchmarks
    ]
    return "\n".join([f"{report.verdict}: {report.reason}", *rows, *report.warnings, ""])

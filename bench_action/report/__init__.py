"""Renders a report for people and for programs."""

import json
import re
from typing import Literal

from bench_action.report.grid import Screen
from bench_action.verdict.model import Report

Format = Literal["terminal", "github-summary", "json", "html", "csv"]

_UNSAFE_IN_LOGS = re.compile(r"(?<=#)#(?=\[)|[\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def render(report: Report, format: Format, verbosity: int = 0, screen: Screen | None = None) -> str:
    """`verbosity` and `screen` shape the terminal's report only."""
    if format == "json":
        return dump_json(report.model_dump(mode="json"))
    if format == "github-summary":
        from bench_action.report import markdown

        return markdown.render(report)
    if format == "html":
        from bench_action.report import html

        return html.render(report)
    if format == "csv":
        from bench_action.report import spreadsheet

        return spreadsheet.render(report)
    from bench_action.report import terminal

    return terminal.render(report, verbosity, screen or Screen())


def dump_json(data: object, indent: int | None = 1) -> str:
    """Names are kept whole. What a terminal or a runner would act on is spelt as an escape."""
    from pydantic_core import to_json

    try:
        text = to_json(data, indent=indent, inf_nan_mode="null").decode()
    except ValueError:  # a lone surrogate, as in a file's name that is not UTF-8
        text = json.dumps(data, indent=indent, ensure_ascii=False)
    return _UNSAFE_IN_LOGS.sub(lambda match: f"\\u{ord(match[0]):04x}", text) + "\n"

"""The pull request comment, the job summary and the check's text."""

from bench_action.report.markdown.context import Context
from bench_action.report.markdown.document import (
    COMMENT_LIMIT,
    SUMMARY_LIMIT,
    Reports,
    render,
    title,
)

__all__ = ["COMMENT_LIMIT", "SUMMARY_LIMIT", "Context", "Reports", "render", "title"]

"""The pull request comment, the job summary and the check's text."""

from bench_action.report.markdown.document import (
    COMMENT_LIMIT,
    SUMMARY_LIMIT,
    Reports,
    render,
    title,
)
from bench_action.report.markdown.workflow_info import WorkflowInfo

__all__ = ["COMMENT_LIMIT", "SUMMARY_LIMIT", "Reports", "WorkflowInfo", "render", "title"]

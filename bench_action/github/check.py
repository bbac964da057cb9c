"""The check run on the head commit."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from bench_action.github.api import Api
from bench_action.github.context import RunAttempt
from bench_action.github.model import CheckRun
from bench_action.github.runner import Annotation

SUMMARY_LIMIT = 65_535
"""Bytes."""
ANNOTATIONS = 50
"""What one request takes. Further requests append, so a retry would duplicate them."""

_EXTERNAL_ID = re.compile(r"bench-action (\S+) run (\d{1,19})\.(\d{1,9})")

Conclusion = Literal["success", "failure", "neutral"]


@dataclass(frozen=True)
class NewCheckRun:
    name: str
    conclusion: Conclusion
    title: str
    summary: str
    url: str
    annotations: Sequence[Annotation] = ()


def post(api: Api, check: NewCheckRun, commit: str, key: str, attempt: RunAttempt) -> None:
    """Adds the check, unless this run or a later one already has: GitHub shows the last."""
    name = check.name
    posted = _posted(api, commit, name)
    if any(other != key and run == attempt[0] for other, (run, _), _ in posted):
        # Another job of this run has the name, and a pass here would hide its failure.
        name = f"{name} ({key})"
        posted = _posted(api, commit, name)
    own = [(key, attempt, check.conclusion)]
    if posted[-1:] == own or any(other == key and later > attempt for other, later, _ in posted):
        return
    body = {
        "name": name,
        "head_sha": commit,
        "external_id": f"bench-action {key} run {attempt[0]}.{attempt[1]}",
        "status": "completed",
        "conclusion": check.conclusion,
        "details_url": check.url,
        "output": {
            "title": _cut(check.title, 255),
            "summary": _cut(check.summary, SUMMARY_LIMIT),
            "annotations": [_annotation(a) for a in check.annotations[:ANNOTATIONS]],
        },
    }
    api.create("check-runs", body, lambda: own[0] in _posted(api, commit, name)[len(posted) :])


def _posted(api: Api, commit: str, name: str) -> list[tuple[str, RunAttempt, str | None]]:
    """The key, attempt and conclusion of each of ours, oldest first."""
    path = f"commits/{commit}/check-runs"
    runs = api.each(CheckRun, path, "check_runs", pages=10, check_name=name, filter="all")
    return [
        (match[1], (int(match[2]), int(match[3])), run.conclusion)
        for run in sorted(runs, key=lambda run: run.id)
        if (match := _EXTERNAL_ID.fullmatch(run.external_id or ""))
    ]


def _annotation(annotation: Annotation) -> dict[str, str | int]:
    details = {"raw_details": _cut(annotation.details, 8_000)} if annotation.details else {}
    return {
        "path": annotation.path,
        "start_line": annotation.line,
        "end_line": annotation.line,
        "annotation_level": annotation.level,
        "title": _cut(annotation.title, 255),
        "message": _cut(annotation.message, 4_000),
        **details,
    }


def _cut(text: str, size: int) -> str:
    return text.encode(errors="replace")[:size].decode(errors="ignore")

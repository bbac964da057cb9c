"""The workflow run that this process is part of, from GitHub's variables."""

import os
import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from pydantic import ValidationError

from bench_action import files
from bench_action.errors import UserError
from bench_action.github.model import Payload

RunAttempt = tuple[int, int]
"""A run's id and attempt. That of a later run compares as greater."""

_NEEDED_PART = {
    "pull_request": "pull_request",
    "pull_request_target": "pull_request",
    "merge_group": "merge_group",
    "workflow_run": "workflow_run",
}


@dataclass(frozen=True)
class Context:
    event: str
    payload: Payload
    repository: str
    sha: str
    ref: str
    run_id: int = 0
    attempt: int = 1
    job: str = ""
    workflow: str = ""
    """Its file's name."""
    api_url: str = "https://api.github.com"
    server_url: str = "https://github.com"

    @classmethod
    def from_environment(cls) -> "Context":
        event = _required("GITHUB_EVENT_NAME")
        workflow = os.environ.get("GITHUB_WORKFLOW_REF", "").partition("@refs/")[0]
        return cls(
            event=event,
            payload=_payload(event),
            repository=_required("GITHUB_REPOSITORY", r"[\w.-]+/[\w.-]+"),
            sha=_required("GITHUB_SHA", r"[0-9a-f]{40,64}"),
            ref=os.environ.get("GITHUB_REF", ""),
            run_id=_number("GITHUB_RUN_ID", 0),
            attempt=_number("GITHUB_RUN_ATTEMPT", 1),
            job=os.environ.get("GITHUB_JOB", ""),
            workflow=PurePosixPath(workflow).name,
            api_url=(os.environ.get("GITHUB_API_URL") or cls.api_url).rstrip("/"),
            server_url=(os.environ.get("GITHUB_SERVER_URL") or cls.server_url).rstrip("/"),
        )

    @property
    def branch(self) -> str | None:
        return self.ref.removeprefix("refs/heads/") if self.ref.startswith("refs/heads/") else None

    @property
    def is_enterprise_server(self) -> bool:
        return self.api_url.endswith("/api/v3")

    @property
    def url(self) -> str:
        return f"{self.server_url}/{self.repository}"


def _required(name: str, pattern: str = ".+") -> str:
    value = os.environ.get(name, "")
    if not re.fullmatch(pattern, value):
        raise UserError(
            f"{name} is {repr(value) if value else 'not set'}. This command runs in GitHub "
            "Actions; elsewhere, use `bench-action run --against REF`."
        )
    return value


def _number(name: str, default: int) -> int:
    return int(_required(name, r"[0-9]{1,19}")) if os.environ.get(name) else default


def _payload(event: str) -> Payload:
    path = os.environ.get("GITHUB_EVENT_PATH")
    remedy = "Point GITHUB_EVENT_PATH at the event's payload."
    try:
        payload = Payload.model_validate_json(files.read_text(Path(path))) if path else Payload()
    except ValidationError as error:
        raise UserError(f"{path}: is not an event ({files.explain(error)}). {remedy}") from None
    if (part := _NEEDED_PART.get(event)) and getattr(payload, part) is None:
        raise UserError(f"the {event} event has no `{part}`. {remedy}")
    return payload

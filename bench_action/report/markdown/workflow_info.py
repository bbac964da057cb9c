"""What a comment or a page says beyond its reports."""

from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import quote

from bench_action.results.model import Location


@dataclass(frozen=True)
class WorkflowInfo:
    """What only the workflow knows."""

    name: str | None = None
    """Tells this comment from another job's."""
    source_url: str | None = None
    """Files are linked below it: `https://github.com/OWNER/REPO/blob/SHA`."""
    report_url: str | None = None
    """The artifact with the HTML report."""
    run_url: str | None = None
    label: str | None = None
    """The label that accepts a change."""
    failures: Sequence[str] = ()
    """Sentences that fail the gate whatever the reports say, such as a missing shard."""
    notes: Sequence[str] = ()
    """Sentences shown under the verdict."""
    mentions: Sequence[str] = ()
    """Users or teams to notify. This is the only text that can."""

    def url_of(self, location: Location | None) -> str | None:
        if location is None or not self.source_url:
            return None
        if len(location.file) > 500 or not location.is_in_repository:
            return None
        path = quote(location.file, errors="replace")
        return f"{self.source_url.rstrip('/')}/{path}#L{location.line}"

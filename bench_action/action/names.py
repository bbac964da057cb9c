"""The names by which a job finds its own artifacts, comment and check again."""

import hashlib
import re
from dataclasses import dataclass

from bench_action.action.inputs import Inputs
from bench_action.github.context import Context

VERDICT = "bench-verdict-"
PART = "bench-part-"
REPORT = "bench-report-"
_SHARDED = "bench-baseline-shards"


@dataclass(frozen=True)
class Names:
    inputs: Inputs
    context: Context

    @property
    def key(self) -> str:
        """The same in every run of a job, and for all its shards; different between jobs."""
        inputs, context = self.inputs, self.context
        index = "" if inputs.shard else inputs.job_index
        parts = (context.workflow, context.job, inputs.name, inputs.device or "", index)
        # Two steps of one job differ only in what they measure.
        subject = (inputs.suite, inputs.config, inputs.working_directory, inputs.output_file_path)
        return f"{_words(self.label) or 'job'}-{_digest(*parts, *map(str, subject))}"

    @property
    def label(self) -> str:
        """What a merged comment calls this job."""
        return self.inputs.name or self.inputs.device or self.context.job

    @property
    def verdict(self) -> str:
        return (PART if self.inputs.is_part else VERDICT) + self._own

    @property
    def report(self) -> str:
        return REPORT + self._own

    @property
    def baseline(self) -> str:
        """A sharded suite's is uploaded by the final job, which alone has all of it."""
        inputs = self.inputs
        if inputs.report and inputs.name:
            return f"{_SHARDED}-{self.key}"
        return _SHARDED if inputs.report or inputs.shard else self._family + self.key[-8:]

    @property
    def baseline_relatives(self) -> tuple[str, ...]:
        return self._family, _SHARDED

    @property
    def _family(self) -> str:
        return f"bench-baseline-{file_prefix(self.inputs.name)}"

    @property
    def _own(self) -> str:
        return self.key + (f"-shard-{self.inputs.shard[0]}" if self.inputs.shard else "")


def file_prefix(name: str) -> str:
    """Of a named job's baseline files. No name's is the start of another's."""
    return f"{_words(name)}-{_digest(name)}--" if name else "default--"


def check_name(name: str) -> str:
    """The fixed start keeps a name from a fork from posing as another required check."""
    return f"bench-action ({name})" if name else "bench-action"


def _words(text: str) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", text.lower()))[:40].rstrip("-")


def _digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="replace")).hexdigest()[:8]

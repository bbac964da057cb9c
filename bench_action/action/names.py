"""The names by which a job finds its own artifacts, comment and check again."""

import hashlib
import re

from bench_action.action.inputs import Inputs
from bench_action.github.context import Context

VERDICT = "bench-verdict-"
PART = "bench-part-"
REPORT = "bench-report-"
_SHARDED = "bench-baseline-shards"


class JobNames:
    def __init__(self, inputs: Inputs, context: Context) -> None:
        self.label = inputs.name or inputs.device or context.job
        """What a merged comment calls this job."""
        index = "" if inputs.shard else inputs.job_index
        parts = (context.workflow, context.job, inputs.name, inputs.device or "", index)
        # Two steps of one job differ only in what they measure.
        subject = (inputs.suite, inputs.config, inputs.working_directory, inputs.output_file_path)
        self.key = f"{_words(self.label) or 'job'}-{_digest(*parts, *map(str, subject))}"
        """The same in every run of a job, and for all its shards; different between jobs."""

        own = self.key + (f"-shard-{inputs.shard[0]}" if inputs.shard else "")
        self.verdict = (PART if inputs.is_part else VERDICT) + own
        self.report = REPORT + own

        family = f"bench-baseline-{file_prefix(inputs.name)}"
        self.baseline_relatives = family, _SHARDED
        # A sharded suite's is uploaded by the final job, which alone has all of it.
        if inputs.report and inputs.name:
            self.baseline = f"{_SHARDED}-{self.key}"
        else:
            self.baseline = _SHARDED if inputs.report or inputs.shard else family + self.key[-8:]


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

"""Brings a stored baseline up to date, so that a change is not blamed for what came before it."""

from collections.abc import Sequence

from bench_action.config import Config
from bench_action.results.model import Evidence, Results
from bench_action.verdict.verify import known_ids


def under(config: Config, stored: Results) -> Results:
    """`stored`, with the rules that `config` sets in place of those that it was measured under."""
    benchmarks = [
        record.model_copy(
            update=config.overrides_for(record.id).model_dump(
                include={"threshold", "severity"}, exclude_none=True
            )
        )
        for record in stored.benchmarks
    ]
    return stored.model_copy(
        update={"benchmarks": benchmarks, "verify": config.rules, "derived": config.derived}
    )


def forget_retired(evidence: Evidence, baselines: Sequence[Results]) -> None:
    """What a newer baseline, from another device, no longer knows was not deleted by the head."""
    if evidence.mode == "baseline" and evidence.base and baselines:
        newest = max(baselines, key=lambda results: results.created)
        if newest.created > evidence.base.created:
            known = {*known_ids(newest), *known_ids(evidence.head)}
            records = evidence.base.benchmarks
            evidence.base.benchmarks = [b for b in records if {b.id, b.command} & known]

"""Decides whether a run becomes the baseline, and writes what is to be uploaded."""

from collections.abc import Sequence
from pathlib import Path

from bench_action.action.names import file_prefix
from bench_action.action.stored import Verdict
from bench_action.errors import UserError
from bench_action.history.timeline import merged
from bench_action.results import baseline, storage
from bench_action.results.model import Evidence, Results
from bench_action.units import some_of

DEVICES = 8
"""Kept in one artifact; those measured longest ago drop off."""


def succeed(
    evidence: Evidence,
    previous: Sequence[Results],
    name: str,
    verdict: Verdict,
    folder: Path,
) -> list[str]:
    """Stores the head, with the other devices' baselines beside it. Returns why not, if not."""
    head = evidence.head
    own = [old for old in previous if _key(old) == _key(head)]
    if not baseline.is_fit(head):
        return ["The baseline was kept: a wrong or crashed run never replaces it."]
    if missing := [id for old in own for id in baseline.left_out(evidence, old)]:
        return [
            f"The baseline was kept, because this run left out {some_of(missing)}. To keep a "
            "baseline of this selection, give the job a `name` of its own."
        ]
    history = merged(*map(baseline.timeline, own), evidence.history if not own else ())
    history = [entry for entry in history if baseline.same_hardware(entry.device, head.device)]
    others = sorted((old for old in previous if old not in own), key=lambda old: old.created)
    kept = [baseline.succeeding(head, history), *others[1 - DEVICES :]]
    try:
        for results in kept:
            storage.save(results, folder / f"{file_prefix(name)}{_key(results)}.json")
    except UserError as error:
        return [f"The baseline was not stored: {error}"]
    verdict.entries[name] = baseline.entry(head)
    return []


def _key(results: Results) -> str:
    return results.device.key if results.device else "any"

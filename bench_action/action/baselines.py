"""Writes the baselines that a job uploads."""

from collections.abc import Sequence
from pathlib import Path

from bench_action.action.names import file_prefix
from bench_action.action.stored import Verdict
from bench_action.errors import UserError
from bench_action.history.promotion import promoted
from bench_action.policy import Policy
from bench_action.results import baseline, storage
from bench_action.results.model import Evidence, Results

_REMEDY = "To keep a baseline of this selection, give the job a `name` of its own."

DEVICES = 8
"""Kept in one artifact; those measured longest ago drop off."""


def store(
    evidence: Evidence,
    policy: Policy,
    previous: Sequence[Results],
    name: str,
    verdict: Verdict,
    folder: Path,
) -> Evidence:
    """Stores the head. If not, a warning says why."""
    try:
        newest = promoted(evidence, policy, of_device(previous, evidence.head), _REMEDY)
        save(newest, previous, name, folder)
    except UserError as error:
        return evidence.but(warnings=[*evidence.warnings, f"The baseline was kept: {error}"])
    verdict.entries[name] = baseline.entry(newest)
    return evidence


def of_device(previous: Sequence[Results], results: Results) -> list[Results]:
    return [old for old in previous if _key(old) == _key(results)]


def save(newest: Results, previous: Sequence[Results], name: str, folder: Path) -> None:
    """With the other devices' baselines beside it."""
    others = sorted(
        (old for old in previous if _key(old) != _key(newest)), key=lambda old: old.created
    )
    for results in (newest, *others[1 - DEVICES :]):
        storage.save(results, folder / f"{file_prefix(name)}{_key(results)}.json")


def _key(results: Results) -> str:
    return results.device.key if results.device else "any"

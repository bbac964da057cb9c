"""Records without their secrets. Every text is blanked, but for the fields that are listed here."""

import dataclasses
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel

from bench_action import git, redaction
from bench_action.errors import UserError
from bench_action.results.model import Evidence

Record = TypeVar("Record")

# Words of our own, digests, and what the repository or the machine names.
_KEPT = frozenset(
    (
        *("format", "mode", "verdict", "outcome", "status", "base_status", "severity", "state"),
        *("kind", "weight", "better", "clock", "cache", "files", "statistic", "tool", "unit"),
        *("commit", "fingerprint", "program", "programs", "code", "twin", "inputs", "dtypes"),
        *("name", "kernel", "replay", "file", "device", "base_device", "verify", "derived"),
        *("hash", "against", "formula", "skip_checks", "runs", "held", "lost"),
    )
)
_MESSAGES = frozenset(
    ("message", "saved_input", "log", "warnings", "given", "doubt", "note", "reason", "fault")
)
_NAME_IN_SOURCE = re.compile(r"[\w.:]*")


def evidence(found: Evidence) -> Evidence:
    """Both sides and the history are blanked alike, so they pair up as before."""
    if found.is_redacted:
        return found
    sides = [side for side in (found.head, found.base) if side]
    records = [record for side in sides for record in side.benchmarks]
    names = {record.group for record in records if record.group}
    for workload in (record.workload for record in records if record.workload):
        names.update(workload.params.values())
    settle([*found.known_ids(), *(side.commit or "" for side in sides)], names)
    return record(found).but(is_redacted=True)


def settle(ids: Iterable[str], names: Iterable[str] = ()) -> None:
    """A value is no secret if it is part of a function's name, or the repository holds it."""
    ids = list(ids)

    def is_public(value: str) -> bool:
        starts = (_NAME_IN_SOURCE.match(id) for id in ids if value in id)
        return any(start and value in start[0] for start in starts) or _is_tracked(value)

    redaction.keep_names_apart([*ids, *names], is_public)


def record(value: Record) -> Record:
    """A model or a dataclass, or a list of them. What holds no secret is not copied."""
    blanked: Record = _blanked(value, is_message=False)
    return blanked


def _blanked(value: Any, is_message: bool) -> Any:
    if isinstance(value, str):
        text = redaction.message(value) if is_message else redaction.whole(value)
        return value if text == value else text
    if isinstance(value, BaseModel):
        changes = _changes(value, value.model_fields_set)
        return value.model_copy(update=changes) if changes else value
    if type(value) in (list, tuple) and value and not isinstance(value[0], int | float):
        items = [_blanked(item, is_message) for item in value]
        is_same = all(new is old for new, old in zip(items, value, strict=True))
        return value if is_same else type(value)(items)
    if isinstance(value, dict):
        pairs = list(value.items())
        blanked = _blanked(pairs, is_message)
        return value if blanked is pairs else dict(blanked)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        changes = _changes(value, {field.name for field in dataclasses.fields(value)})
        return dataclasses.replace(value, **changes) if changes else value
    return value


def _changes(value: object, fields: set[str]) -> dict[str, Any]:
    changes = {}
    for name in fields - _KEPT:
        old = getattr(value, name)
        if old and (new := _blanked(old, name in _MESSAGES)) is not old:
            changes[name] = new
    return changes


def _is_tracked(value: str) -> bool:
    if "\n" in value:
        return False
    try:
        text = value.encode(errors="replace")
        git.Git(Path.cwd()).run("grep", "-qIF", "-f", "-", "--", ":/", given=text)
    except UserError:
        return False
    return True

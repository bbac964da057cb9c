"""github-action-benchmark's custom JSON: `[{"name": ..., "unit": ..., "value": ...}]`."""

from typing import Any

from pydantic import TypeAdapter

from bench_action.importers.builder import Builder
from bench_action.importers.schema import Many, Schema, first, has

NAME = "custom JSON"


class Entry(Schema):
    name: str
    unit: str = ""
    value: float | None
    extra: Any = None


def recognises(document: Any) -> bool:
    return has(first(document), "name", "value")


def read(document: Any, builder: Builder) -> None:
    for entry in TypeAdapter(Many[Entry]).validate_python(document):
        builder.add(entry.name, [[entry.value]], entry.unit, better=builder.better)

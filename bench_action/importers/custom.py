"""github-action-benchmark's custom JSON: `[{"name": ..., "unit": ..., "value": ...}]`."""

from typing import Any

from pydantic import TypeAdapter

from bench_action.importers.shapes import Many, Shape, first, has
from bench_action.importers.sheet import Sheet

NAME = "custom JSON"


class Entry(Shape):
    name: str
    unit: str = ""
    value: float | None
    extra: Any = None


def recognises(document: Any) -> bool:
    return has(first(document), "name", "value")


def read(document: Any, sheet: Sheet) -> None:
    for entry in TypeAdapter(Many[Entry]).validate_python(document):
        sheet.add(entry.name, [[entry.value]], entry.unit, better=sheet.better)

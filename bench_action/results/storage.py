"""Our own files: versioned, and written atomically."""

import re
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import from_json

from bench_action import files
from bench_action.errors import UserError
from bench_action.results import migration
from bench_action.results.model import FORMAT_VERSION

Stored = TypeVar("Stored", bound=BaseModel)

_VERSION = re.compile(r'"format_version"\s*:\s*(\d{1,9})')


def save(stored: BaseModel, path: Path) -> None:
    files.write_text(path, stored.model_dump_json(exclude_none=True) + "\n")


def load(model: type[Stored], path: Path) -> Stored:
    return parse(model, files.read_text(path), str(path))


def parse(model: type[Stored], text: str, name: str) -> Stored:
    """`name` is what an error calls the file."""
    version = _VERSION.search(text)
    if version and int(version[1]) > FORMAT_VERSION:
        raise UserError(
            f"{name}: has format version {version[1]}, and this bench-action reads up to "
            f"{FORMAT_VERSION}. Upgrade bench-action."
        )
    if excess := files.json_excess(text):
        raise UserError(f"{name}: {excess}. Split the suite, or take fewer samples.")
    try:
        document = from_json(text)
        migration.upgrade(document, model.model_fields["format"].default)
        stored = model.model_validate(document)
        cause = None if version else "it has no format_version"
    except ValidationError as error:
        cause = files.explain(error)
    except ValueError as error:
        cause = f"Invalid JSON: {error}"
    if cause:
        raise UserError(
            f"{name}: is not a whole bench-action {model.__name__.lower()} file ({cause}). "
            "Restore it, or delete it and make it again."
        )
    return stored

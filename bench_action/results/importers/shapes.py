"""Building blocks for declaring the part of a JSON format that an importer reads."""

from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, Strict

_Item = TypeVar("_Item")

Many = Annotated[list[_Item], Field(fail_fast=True)]
"""A list that stops at its first bad item: millions of errors would exhaust memory."""

Sample = Annotated[float, Strict()] | None
"""`null` is how JavaScript and Rust write a number that is not finite."""


class Shape(BaseModel):
    model_config = ConfigDict(defer_build=True, coerce_numbers_to_str=True)


def has(value: Any, *keys: str) -> bool:
    return isinstance(value, dict) and all(key in value for key in keys)


def first(value: Any, key: str | None = None) -> Any:
    """The first item of a list, or of the list under `key`; `None` where there is no such thing."""
    items = value if key is None else value.get(key) if isinstance(value, dict) else None
    return items[0] if isinstance(items, list) and items else None

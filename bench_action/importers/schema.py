"""Building blocks for declaring the part of a JSON format that an importer reads."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Strict

from bench_action.results.model import Many

__all__ = ["Many", "Sample", "Schema", "as_sample", "first", "has"]

Sample = Annotated[float, Strict()] | None
"""`null` is how JavaScript and Rust write a number that is not finite."""


class Schema(BaseModel):
    model_config = ConfigDict(defer_build=True, coerce_numbers_to_str=True)


def as_sample(value: Any) -> float | None:
    """For values that a format leaves to the user. An integer too large for a float is infinite."""
    return value if type(value) is float else float(str(value)) if type(value) is int else None


def has(value: Any, *keys: str) -> bool:
    return isinstance(value, dict) and all(key in value for key in keys)


def first(value: Any, key: str | None = None) -> Any:
    """The first item of a list, or of the list under `key`; `None` where there is no such thing."""
    items = value if key is None else value.get(key) if isinstance(value, dict) else None
    return items[0] if isinstance(items, list) and items else None

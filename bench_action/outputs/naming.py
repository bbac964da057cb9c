"""A case's results, each by its key or its place."""

from collections.abc import Mapping
from typing import Any

from bench_action.suite.runtime import BenchmarkError
from bench_action.units import plural


def named(value: Any) -> dict[str, Any]:
    """A tuple is several results, as is a list or dict of arrays. Any other is one, under ""."""
    if isinstance(value, Mapping) and any(map(_holds_array, value.values())):
        parts = {str(key): part for key, part in value.items()}
    elif isinstance(value, tuple) or (isinstance(value, list) and _are_arrays(value)):
        parts = {str(place): part for place, part in enumerate(value, 1)}
    else:
        return {"": value}
    found: dict[str, Any] = {}
    for name, part in parts.items():
        inner = (
            named(part) if isinstance(part, Mapping | tuple) and _holds_array(part) else {"": part}
        )
        found |= {f"{name}.{key}" if key else name: leaf for key, leaf in inner.items()}
    return found


def several(value: Any) -> list[Any]:
    return list(named(value).values())


def matched(names: list[str], reference: Any) -> dict[str, Any]:
    """A reference's results under the outputs' names: by key where it has keys, else by place."""
    if isinstance(reference, Mapping) and names != [""] and "" in named(reference):
        found = {str(key): value for key, value in reference.items()}  # of plain numbers
    else:
        found = named(reference)
    if len(found) != len(names):
        raise BenchmarkError(
            f"the case has {plural(len(names), 'output')} and its reference returns {len(found)}; "
            "several of either are a tuple or a dict"
        )
    if found.keys() == set(names):
        return {name: found[name] for name in names}
    if isinstance(reference, Mapping) and not all(name.isdecimal() for name in names):
        raise BenchmarkError(
            f"the outputs are {', '.join(names)}, and the reference has {', '.join(found)}"
        )
    return dict(zip(names, found.values(), strict=True))


def about(name: str, message: str) -> str:
    if not name:
        return message
    return f"in output {name}, {message}" if name[0].isdigit() else f"in output '{name}', {message}"


def _holds_array(value: Any) -> bool:
    if isinstance(value, Mapping | tuple):
        return any(map(_holds_array, value.values() if isinstance(value, Mapping) else value))
    return hasattr(value, "shape")


def _are_arrays(values: list[Any]) -> bool:
    there = [value for value in values[:1000] if value is not None]
    return bool(there) and all(getattr(value, "shape", ()) for value in there)

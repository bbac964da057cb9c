"""Applies `--set name=value` to a benchmark's parameters."""

import re
import sys
from collections.abc import Mapping
from typing import Any

from bench_action.errors import UserError
from bench_action.suite.decorator import label


def apply(params: Mapping[str, Any], overrides: Mapping[str, str]) -> dict[str, Any]:
    """Each override takes the type of the value that it replaces."""
    changed = dict(params)
    for name, text in overrides.items():
        try:
            changed[name] = _like(params[name], text)
        except (ValueError, KeyError, OverflowError, TypeError):
            raise UserError(
                f"cannot set {name} to '{text}': give a value like {label(params[name])}."
            ) from None
    return changed


def _like(example: Any, text: str) -> Any:
    match example:
        case bool():
            return {"true": True, "1": True, "false": False, "0": False}[text.lower()]
        case int() if float(text).is_integer():
            return int(text) if text.isdigit() else int(float(text))
        case float():
            return float(text)
        case str():
            return text
        case tuple() | list() if example:
            return tuple(_like(example[0], part) for part in re.split(r"[x,]", text.strip("()[]")))
        case _ if library := re.search("numpy|torch", f"{example!r} {type(example)}"):  # a dtype
            found = getattr(sys.modules[library[0]], text, None)
            if found is not None:
                return (
                    found if isinstance(example, type) or library[0] == "torch" else found(0).dtype
                )
        case None:
            return int(text) if text.isdigit() else text
    raise ValueError(text)

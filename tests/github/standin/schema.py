"""Holds requests and replies to GitHub's OpenAPI description, once `description` has fetched it."""

import json
from functools import cache, lru_cache
from pathlib import Path

from jsonschema import Draft4Validator, validators

PATH = Path(__file__).resolve().parents[3] / ".cache/github-openapi.json"

_Partial = validators.extend(
    Draft4Validator, {"required": lambda *_: None, "oneOf": Draft4Validator.VALIDATORS["anyOf"]}
)
_SEEN_WHOLE = set()
_PLACEHOLDERS = {"integer": 0, "number": 0, "boolean": False, "array": [], "string": ""}


@cache
def load():
    """`None` until it has been fetched."""
    return json.loads(PATH.read_text()) if PATH.exists() else None


def request_faults(route, query, body):
    operation = load() and load()["operations"][route]
    if not operation:
        return []
    faults = []
    for name, value in query.items():
        if (schema := operation["query"].get(name)) is None:
            faults.append(f"there is no parameter {name}")
        else:
            is_number = schema.get("type") == "integer" and value.isdigit()
            faults += _faults(schema, int(value) if is_number else value)
    if schema := operation["body"]:
        faults += _faults(schema, body) + list(_unknown_keys(schema, body))
    return faults


@lru_cache(maxsize=4096)
def reply(route, status, text):
    """A reply with the required fields that the stand-in has no use for, and its faults."""
    replies = load() and load()["operations"][route]["replies"]
    if not replies:
        return text, []
    if str(status) not in replies:
        return text, [f"never answers {status}"]
    if not (schema := replies[str(status)]):
        return text, []
    value = json.loads(text)
    whole = _completed(schema, value)
    faults = [*_unknown_keys(schema, value), *_faults(schema, value, _Partial)]
    if value and route not in _SEEN_WHOLE:  # what is filled in is the same every time
        _SEEN_WHOLE.add(route)
        faults += _faults(schema, whole[:1] if isinstance(whole, list) else whole)
    return json.dumps(whole), faults


def _faults(schema, value, validator=Draft4Validator):
    errors = validator(schema).iter_errors(value)
    return [f"{error.json_path}: {error.message[:200]}" for error in errors]


def _unknown_keys(schema, value):
    if isinstance(value, list):
        for item in value:
            yield from _unknown_keys(schema.get("items", {}), item)
    elif isinstance(value, dict) and "properties" in schema:
        for key, item in value.items():
            if key in schema["properties"]:
                yield from _unknown_keys(schema["properties"][key], item)
            else:
                yield f"there is no field {key}"


def _completed(schema, value):
    if isinstance(value, list):
        return [_completed(schema.get("items", {}), item) for item in value]
    if not isinstance(value, dict):
        return value
    schema = schema if "properties" in schema else schema.get("oneOf", [schema])[0]
    fields = schema.get("properties", {})
    missing = [key for key in schema.get("required", ()) if key not in value]
    given = {key: _completed(fields.get(key, {}), item) for key, item in value.items()}
    return given | {key: _placeholder(fields.get(key, {})) for key in missing}


def _placeholder(schema):
    kind = schema.get("type", "object")
    if "enum" in schema:
        return schema["enum"][0]
    if isinstance(kind, list):
        return None
    if choices := schema.get("oneOf") or schema.get("anyOf"):
        return _placeholder(choices[0])
    return _PLACEHOLDERS[kind] if kind in _PLACEHOLDERS else _completed(schema, {})

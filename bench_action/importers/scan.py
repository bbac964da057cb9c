"""Finds the data in what people save: among log lines, colour codes and time stamps."""

import json
import re
from collections.abc import Iterator
from typing import Any

from pydantic_core import from_json

from bench_action import files, limits
from bench_action.importers.sheet import Malformed, Truncated

_ESCAPES = re.compile(r"\x1b(?:\[[0-9;?]{0,40}+[ -/]?[@-~]|\(B)")
_STAMP = re.compile(r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{7}Z ", re.MULTILINE)  # GitHub's logs
# PowerShell decodes a program's UTF-8 in the console's code page before it saves it.
_GARBLED = {sign.encode().decode(page): sign for sign in "µμ±·" for page in ("cp437", "cp1252")}

_OPENING = r'(?:window\.BENCHMARK_DATA *+= *+)?(?=\{\s{0,400}+"|\[\s{0,400}+\{\s{0,400}+"|\[\[\[)'
_START = re.compile(rf"^[ \t]*+{_OPENING}", re.MULTILINE)
_NEXT = re.compile(rf"\s*+{_OPENING}")
_ODD_NUMBER = re.compile(r"[-+]?(?:(inf)(?:inity)?|nan(?:\(ind\))?)(?!\w)", re.IGNORECASE)
_STRING_OR_ODD = re.compile(rf'"(?:[^"\\\n]++|\\.)*+"?|{_ODD_NUMBER.pattern}', re.IGNORECASE)
_DECODER = json.JSONDecoder(strict=False)
_TOO_DEEP = f"it nests deeper than the limit of {limits.NESTING} levels"


def clean(text: str) -> str:
    if "\x1b" in text:
        text = _ESCAPES.sub("", text)
    if _STAMP.match(text):
        text = _STAMP.sub("", text)
    if not text.isascii():
        text = text.replace("\ufeff", "")  # files joined together keep their marks
        text = text.replace("\u00a0", " ")  # copied from a web page
        for garbled, sign in _GARBLED.items():
            text = text.replace(garbled, sign)
    return text


def documents(text: str) -> Iterator[Any]:
    """Each JSON document that begins a line. Raises `Malformed` at a damaged one."""
    start = _START.search(text) if "{" in text or "[[[" in text else None  # a shortcut for speed
    if start is None:
        return
    if excess := files.json_excess(text):
        raise Malformed(f"it {excess}")
    try:
        only = from_json(text[start.end() :])
    except ValueError:
        yield from _documents_among_text(text, start)
    else:
        yield only


def _documents_among_text(text: str, start: re.Match[str] | None) -> Iterator[Any]:
    """Python's parser is slower, but can stop where a document ends."""
    is_respelt = False
    while start:
        try:
            document, end = _DECODER.raw_decode(text, start.end())
        except json.JSONDecodeError as error:
            if is_respelt or not _ODD_NUMBER.match(text, error.pos):
                raise _damage(error) from None
            is_respelt = True
            text = text[: error.pos] + _STRING_OR_ODD.sub(_respelt, text[error.pos :])
            continue
        except RecursionError:
            raise Malformed(_TOO_DEEP) from None
        except ValueError:
            raise Malformed("a number in it has thousands of digits") from None
        if end - start.end() > 2 * limits.NESTING:
            _check_nesting(document)
        yield document
        start = _NEXT.match(text, end) or _START.search(text, end)


def _check_nesting(document: Any) -> None:
    level = [document]
    for _ in range(limits.NESTING):
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) is dict or type(child) is list
        ]
        if not level:
            return
    raise Malformed(_TOO_DEEP)


def _respelt(match: re.Match[str]) -> str:
    """C prints `inf` and `-nan`, which Python's parser knows only by other names."""
    return match[0] if match[0].startswith('"') else "NaN"


def _damage(error: json.JSONDecodeError) -> Malformed:
    rest = error.doc[error.pos : error.pos + 100].strip()
    if error.msg.startswith("Unterminated") or re.fullmatch(r"[-+.\w\\]{0,8}", rest):
        return Truncated(f"its JSON stops unfinished at line {error.lineno}")
    return Malformed(
        f"its JSON is damaged at line {error.lineno}, column {error.colno}: {error.msg}"
    )

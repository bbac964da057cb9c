"""Finds the data in what people save: among log lines, colour codes and time stamps."""

import json
import re
from collections.abc import Iterator
from typing import Any

from pydantic_core import from_json

from bench_action import files, limits
from bench_action.importers.builder import Malformed, Truncated

_ESCAPES = re.compile(r"\x1b(?:\[[0-9;?]{0,40}+[ -/]?[@-~]|\(B)")
_STAMP = re.compile(r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{7}Z ", re.MULTILINE)  # GitHub's logs
# PowerShell decodes a program's UTF-8 in the console's code page before it saves it.
_GARBLED = {
    sign.encode().decode(page, "replace"): sign
    for sign in "µμ±·×│├╰─―✓✗⊘💥\u276f≈"
    for page in ("cp437", "cp1252")
}

_OPENING = r'\{\s{0,400}+"|\[\s{0,400}+\{\s{0,400}+"|\[\[\['
_START = re.compile(_OPENING)
_INDENT = re.compile(r"[ \t]*+(?:window\.BENCHMARK_DATA *+= *+)?")
# After log text that lacks its newline. Other JSON in the middle of a line is part of the log.
_KNOWN_START = re.compile(
    r'(?:\[\s*+)?\{ *+\n|\{"(?:Time|Action|context|baselines|machine_info|numTotalTestSuites)"'
    r'|\{"(?:benchmarks|results)": ?\[ ?\{'
)
RESULT_WORDS = re.compile(
    r'enchmark|BENCHMARK|"(?:results|value|context|machine_info|iters|Action|Time|baselines)"'
)
_MOST_DAMAGED_LINES = 100  # each costs a pass over the text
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


def pieces(text: str) -> Iterator[tuple[Any, str]]:
    """All of the text in order: each JSON document with its source, and `None` with what is not.

    Raises `Malformed` at a damaged document, unless that is one line of a log.
    """
    start = _next_start(text, 0) if "{" in text or "[[[" in text else None  # a shortcut for speed
    if start is None:
        yield None, text
        return
    if excess := files.json_excess(text):
        raise Malformed(f"it {excess}")
    try:
        only = from_json(source := text[start:])
    except ValueError:
        yield from _pieces_among_text(text, start)
    else:
        yield None, text[:start]
        yield only, source


def _next_start(text: str, end: int) -> int | None:
    """Where a document begins a line, or follows the one that ended at `end`."""
    for match in _START.finditer(text, end):
        at = match.start()
        before = text[max(end, at - 500) : at].rpartition("\n")[2]
        if _INDENT.fullmatch(before) or _KNOWN_START.match(text, at):
            return at
    return None


def _pieces_among_text(text: str, start: int | None) -> Iterator[tuple[Any, str]]:
    """Python's parser is slower, but can stop where a document ends."""
    is_respelt = False
    given = damaged_lines = 0
    while start is not None:
        try:
            document, end = _DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            if not is_respelt and _ODD_NUMBER.match(text, error.pos):
                is_respelt = True
                text = text[: error.pos] + _STRING_OR_ODD.sub(_respelt, text[error.pos :])
                continue
            line_end = text.find("\n", start)
            is_log = error.pos < line_end and not RESULT_WORDS.search(text, start, line_end)
            if not is_log or (damaged_lines := damaged_lines + 1) > _MOST_DAMAGED_LINES:
                raise _damage(error) from None
            start = _next_start(text, line_end)
            continue
        except RecursionError:
            raise Malformed(_TOO_DEEP) from None
        except ValueError:
            raise Malformed("a number in it has thousands of digits") from None
        if end - start > 2 * limits.NESTING:
            _check_nesting(document)
        yield None, text[given:start]
        yield document, text[start:end]
        given, start = end, _next_start(text, end)
    yield None, text[given:]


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

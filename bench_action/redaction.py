"""Blanks secrets in what is published or stored. GitHub masks them only in a job's log.

A secret is a password in a URL, or a value that this process passed to the user's code. They are
blanked where they were seen, before anything is rendered: a job that posts a stored verdict does
not know them.
"""

import base64
import hashlib
import json
import os
import re
import shlex
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from urllib.parse import quote, quote_plus, unquote

BLANK = "***"
SHORTEST = 8

# A user name that stands alone is a token, unless it is as short as `git`.
_URL_PASSWORD = re.compile(
    r"://(?:[^\s/:@'\"]*:(?P<password>[^\s/]+)|(?P<token>[^\s/:@'\"]{16,}))@", re.ASCII
)
_ELLIPSES = ("...", "…")
# How many characters of a secret must be left for them to be taken for one that was cut.
_AT_ELLIPSIS, _AT_LINE_END, _ANYWHERE = 4, 6, 16

_blanks: dict[str, str] = {}
"""Each spelling of each secret, with what replaces it."""
_pieces: dict[str, set[str]] = defaultdict(set)
"""Every `_ANYWHERE` characters in a row, with the secrets that have them."""
_public: set[str] = set()

Span = tuple[int, int]


def hide(values: Iterable[str]) -> None:
    """From now on these are blanked, and so are their lines and the passwords in their URLs."""
    for value in values:
        for part in {value, *map(str.strip, value.splitlines()), *_passwords(value)}:
            if len(part) >= SHORTEST and part not in _blanks:
                for spelling in _spellings(part):
                    _blanks.setdefault(spelling, BLANK)
                    for start in range(len(spelling) - _ANYWHERE + 1):
                        _pieces[spelling[start : start + _ANYWHERE]].add(part)


def keep_names_apart(names: Iterable[str], is_public: Callable[[str], bool]) -> None:
    """Settles the secrets in `names`, which must stay distinct and the same from run to run.

    One that `is_public` was an ordinary word after all. The others get a blank of their own.
    """
    joined = "\n".join(names)
    found = {secret for secret in _blanks if secret in joined} | set(_passwords(joined))
    for secret in found - _public:
        if secret.startswith(BLANK) or _blanks.get(secret, BLANK) != BLANK:
            continue
        if is_public(secret):
            _public.add(secret)
        else:
            _blanks[secret] = BLANK + hashlib.sha256(os.fsencode(secret)).hexdigest()[:6]


def forget() -> None:
    _blanks.clear()
    _pieces.clear()
    _public.clear()


def whole(text: str) -> str:
    """`text` without the secrets that it holds whole."""
    return _blanked(text, _whole_spans(text))


def message(text: str) -> str:
    """Also without what is left of a secret where a log, a message or a `repr` was shortened."""
    spans = _whole_spans(text)
    for secret in _blanks.keys() - _public:
        spans += _cut_starts(text, secret)
        ends = _cut_starts(text[::-1], secret[::-1])
        spans += ((len(text) - end, len(text) - start) for start, end in ends)
    if _pieces:
        owners = (_pieces.get(text[at : at + _ANYWHERE]) for at in range(len(text)))
        starts = (at for at, secrets in enumerate(owners) if secrets and secrets - _public)
        spans += ((at, at + _ANYWHERE) for at in starts)
    return _blanked(text, spans)


def _blanked(text: str, spans: list[Span]) -> str:
    """Spans that overlap become one blank, or blanking one secret would hide another's shape."""
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start < merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    for start, end in reversed(merged):
        text = text[:start] + _blanks.get(text[start:end], BLANK) + text[end:]
    return text


def _whole_spans(text: str) -> list[Span]:
    if len(text) < SHORTEST:
        return []
    found = (s for s in _blanks if s in text and len(s) >= SHORTEST and s not in _public)
    spans = [match.span() for secret in found for match in re.finditer(re.escape(secret), text)]
    for url in _URL_PASSWORD.finditer(text):
        part = "password" if url["password"] else "token"
        if url[part] not in _public and not url[part].startswith(BLANK):
            spans.append(url.span(part))
    return spans


def _cut_starts(text: str, secret: str) -> Iterator[Span]:
    start = text.find(secret[:_AT_ELLIPSIS])
    while start >= 0:
        size = len(os.path.commonprefix([text[start : start + len(secret)], secret]))  # noqa: RUF071
        after = text[start + size : start + size + 3]
        if after.startswith(_ELLIPSES) or (size >= _AT_LINE_END and after[:1] in ("", "\n")):
            yield start, start + size
        start = text.find(secret[:_AT_ELLIPSIS], start + 1)


def _passwords(text: str) -> Iterator[str]:
    for url in _URL_PASSWORD.finditer(text):
        password = url["password"] or url["token"]
        yield from (password, unquote(password))


def _spellings(value: str) -> set[str]:
    """As programs print it."""
    data = os.fsencode(value)
    escaped = {
        repr(value)[1:-1],
        repr(f'"{value}')[2:-1],  # within a longer string, a quote may be escaped
        ascii(value)[1:-1],
        repr(data)[2:-1],
        json.dumps(value)[1:-1],
        json.dumps(value, ensure_ascii=False)[1:-1],
        shlex.quote(f" {value}")[2:-1],
        quote(data),
        quote(data, safe=""),
        quote_plus(data),
        base64.b64encode(data).decode().rstrip("="),
        " ".join(value.split()),
    }
    return {value} | {spelling for spelling in escaped if len(spelling) >= SHORTEST}

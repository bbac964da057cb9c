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
from collections.abc import Callable, Iterable, Iterator
from urllib.parse import quote, quote_plus, unquote

BLANK = "***"
SHORTEST = 8

# A user name that stands alone is a token, unless it is as short as `git`.
_URL_PASSWORD = re.compile(
    r"://(?:[^\s/:@'\"]*:(?P<password>[^\s/]+)|(?P<token>[^\s/:@'\"]{16,}))@", re.ASCII
)
_ELLIPSES = ("...", "…")
# How much of a secret's start or end must be left for it to be taken for one that was cut.
_AT_ELLIPSIS, _AT_LINE_END, _ANYWHERE = 4, 6, 16

_blanks: dict[str, str] = {}
"""Each spelling of each secret, with what replaces it."""
_public: set[str] = set()


def hide(values: Iterable[str]) -> None:
    """From now on these are blanked, and so are their lines and the passwords in their URLs."""
    for value in values:
        for part in {value, *map(str.strip, value.splitlines()), *_passwords(value)}:
            if len(part) >= SHORTEST:
                for spelling in _spellings(part):
                    _blanks.setdefault(spelling, BLANK)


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
    _public.clear()


def whole(text: str) -> str:
    """`text` without the secrets that it holds whole."""
    if "://" in text:
        text = _URL_PASSWORD.sub(_without_password, _replaced(text))
    return _replaced(text)


def message(text: str) -> str:
    """Also without what is left of a secret where a log, a message or a `repr` was shortened."""
    text = whole(text)
    for secret in sorted(_blanks.keys() - _public):
        text = _without_start(text, secret)
        text = _without_start(text[::-1], secret[::-1])[::-1]
    return text


def _replaced(text: str) -> str:
    if len(text) < SHORTEST:
        return text
    found = [s for s in _blanks if s in text and len(s) >= SHORTEST and s not in _public]
    for secret in sorted(found, key=lambda secret: (-len(secret), secret)):
        text = text.replace(secret, _blanks[secret])
    return text


def _without_password(url: re.Match[str]) -> str:
    password = url["password"] or url["token"]
    if password in _public or password.startswith(BLANK):
        return url[0]
    return f"{url[0][: -len(password) - 1]}{_blanks.get(password, BLANK)}@"


def _without_start(text: str, secret: str) -> str:
    start = text.find(secret[:_AT_ELLIPSIS])
    while start >= 0:
        size = len(os.path.commonprefix([text[start : start + len(secret)], secret]))  # noqa: RUF071
        after = text[start + size : start + size + 3]
        is_at_line_end = size >= _AT_LINE_END and after[:1] in ("", "\n")
        if after.startswith(_ELLIPSES) or is_at_line_end or size >= _ANYWHERE:
            text = text[:start] + BLANK + text[start + size :]
        start = text.find(secret[:_AT_ELLIPSIS], start + 1)
    return text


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

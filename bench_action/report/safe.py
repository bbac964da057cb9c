"""Keeps users' names, messages and logs as text, wherever they are shown.

`line` and `block` are safe for a terminal and a workflow's log. The others build on them.
"""

import re

from bench_action import logs

_ESCAPE_SEQUENCE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")
# Controls, lone surrogates, non-characters, and the marks that reorder or hide text.
_UNPRINTABLE = re.compile(
    r"[\x00-\x08\x0e-\x1b\x1f\x7f-\x84\x86-\x9f\u061c\u200b\u200e\u200f\u202a-\u202e\u2066-\u2069"
    r"\ud800-\udfff\ufeff\ufffe\uffff]"
)
# The runner trims a line before it looks for `::`, and obeys `##[` anywhere.
_COMMAND = re.compile(r"^([^\S\n]*:)(?=:)|(##)(?=\[)", re.MULTILINE)
# GitHub's parser does not pair up code delimiters of more than 80 backticks.
_BACKTICKS = re.compile(r"`{17,}")
# Most names need no work, and a report can hold tens of thousands.
_PLAIN = re.compile(r"[\w.%+/()-]*", re.ASCII)

_WORD = re.compile(r"(\(?)`([^`]+)`([.,;:)]*)(?= |$)|\S+")
# GitHub finds mentions, references, emoji, links and maths in the rendered text, where a
# backslash no longer protects them. Only code is left alone.
_ACTIVE = re.compile(r"@.|.@|[`$]|#\d|gh-\d|://|www\.|:[\w+-]+:|mailto:|xmpp:", re.IGNORECASE)
_MARKUP = re.compile(r"[\\*\[\]<>&|~#]|(?<![a-zA-Z0-9])_|_(?![a-zA-Z0-9])")
_BLOCK_START = re.compile(r"^(?:\d+(?=[.)](?: |$))|(?=[-+=:]+(?: |$)|[-:]{2}))")


def defuse(text: str) -> str:
    """Break whatever a GitHub runner would take for a workflow command."""
    return _COMMAND.sub(r"\1\2 ", text)


def line(text: str, most: int | None = None) -> str:
    """One printable line, of at most `most` characters."""
    if len(text) <= (most or len(text)) and _PLAIN.fullmatch(text):
        return text
    return shorten(defuse(" ".join(_printable(text).split())), most)


def block(text: str, most_lines: int | None = None, most: int | None = None) -> str:
    """Printable lines. A long log keeps its errors, its start and its end."""
    lines = [shorten(part.expandtabs(4).rstrip(), most) for part in _printable(text).splitlines()]
    if most_lines:
        lines = logs.shorten(lines, most_lines)
    return defuse("\n".join(lines).strip("\n"))


def shorten(text: str, most: int | None) -> str:
    """Cuts the middle: the names in a sweep differ at their ends."""
    if most is None or len(text) <= most:
        return text
    end = (most - 1) // 3
    return f"{text[: most - 1 - end]}…{text[len(text) - end :]}"


def code(text: str, in_table: bool = False) -> str:
    """A Markdown code span."""
    text = _BACKTICKS.sub("``…``", line(text)) or " "
    fence = "`" * (_most_backticks(text) + 1)
    pad = " " if text[0] == "`" or text[-1] == "`" else ""
    return fence + pad + (text.replace("|", r"\|") if in_table else text) + pad + fence


def prose(text: str, in_table: bool = False) -> str:
    """A sentence as inline Markdown. What it quotes in backticks stays code."""

    def word(match: re.Match[str]) -> str:
        if match[2]:
            return match[1] + code(match[2], in_table) + match[3]
        if _ACTIVE.search(match[0]):
            core = match[0].rstrip(".,;")
            return code(core, in_table) + match[0][len(core) :]
        return _MARKUP.sub(r"\\\g<0>", match[0])

    return _BLOCK_START.sub(r"\g<0>\\", _WORD.sub(word, line(text)))


def fenced(text: str, language: str = "text") -> str:
    """A Markdown code block."""
    text = _BACKTICKS.sub("``…``", block(text))
    fence = "`" * max(3, _most_backticks(text) + 1)
    return f"{fence}{language}\n{text}\n{fence}"


def cell(text: str) -> str:
    """A CSV field that a spreadsheet will not run as a formula."""
    # Where the list separator is a semicolon, what follows one starts a cell too.
    return re.sub(r"(^|;)(?=[ \"]*[-+=@\uff0b\uff0d\uff1d\uff20])", r"\1'", line(text))


def is_login(text: str) -> bool:
    """Whether it is a user's or a team's name, and so may follow an `@`."""
    return bool(re.fullmatch(r"[A-Za-z0-9][\w-]*(/[\w.-]+)?", text, re.ASCII))


def _printable(text: str) -> str:
    return _UNPRINTABLE.sub("\ufffd", _ESCAPE_SEQUENCE.sub("", text))


def _most_backticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)

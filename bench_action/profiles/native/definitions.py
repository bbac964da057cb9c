"""The functions that a C, C++, CUDA, Rust or Go file defines, found by their braces.

This only guides the reader: a function that a macro hides goes unnamed, and no verdict rests on it.
"""

import bisect
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

SUFFIXES = frozenset(
    f".{suffix}"
    for suffix in "c cc cpp cxx h hh hpp hxx inl ipp inc cu cuh hip rs go".split()  # noqa: SIM905
)

_COMMENT = r"//.*+|/\*(?s:.*?)\*/"
_LITERAL = (
    r'R"(?P<end>\w*+)\((?s:.*?)\)(?P=end)"|"(?:\\(?s:.)|[^"\\])*+"|`[^`]*+`'
    r"|'(?:\\.[^'\n]{0,8}|[^'\\])'"
)
_ASIDE = re.compile(f"(?P<comment>{_COMMENT})|{_LITERAL}")
_NO_BLOCK = re.compile(r"^[ \t]*+#(?:.*\\\n)*+.*+|\b(?:interface|struct)\{\}", re.MULTILINE)
_MARK = re.compile(r"[][(){};]")
_RUST = re.compile(r"\bfn\s++(\w++)")
_GO = re.compile(r"^func\s*+(?:\([^)]*?(\w++)(?:\[[^]]*+\])?\)\s*+)?(\w++)", re.MULTILINE)
_CALLED = re.compile(r"(?<![\w:])((?:\w++::)*+(?:operator\s*+(?:\(\)|[^(]++)|~?\w++))\s*+\(")
_NO_NAME = re.compile(r"__\w+__|__declspec|alignas|decltype|noexcept|requires|[A-Z][A-Z\d_]*")
_SCOPE = re.compile(r"\b(?:namespace|class|struct|union|mod|trait|impl)\b(?:.*\bfor\b)?(.*)", re.S)
_CONSTANT = re.compile(r"#\s*+define\s++(\w++)|(\w++)\s*+(?:\[[^=]*\]|:[^=:][^=]*+)?\s*+=")


@dataclass
class Definition:
    """Overloads are one."""

    name: str
    """With its namespaces and types, joined by `::`."""
    line: int
    spans: list[range] = field(default_factory=list)
    code: str = ""
    """Without comments and layout."""


class Source:
    def __init__(self, path: Path) -> None:
        """A file that cannot be read defines nothing."""
        text = path.read_bytes().decode(errors="replace") if path.is_file() else ""
        text = _ASIDE.sub(lambda m: _blank(m) if m["comment"] else m[0], text)
        self.lines = ["".join(line.split()) for line in text.split("\n")]
        self.functions: dict[str, Definition] = {}
        ends = [mark.start() for mark in re.finditer("\n", text)]
        for name, *places in _functions(_NO_BLOCK.sub(_blank, _ASIDE.sub(_blank, text)), path):
            first, named, last = (bisect.bisect_left(ends, place) + 1 for place in places)
            definition = self.functions.setdefault(name, Definition(name, named))
            definition.spans.append(range(first, last + 1))
            definition.code += " ".join(re.findall(r"\w+|\S", text[places[0] : places[-1]])) + " "
        self.constants = {
            found[1] or found[2]: (self.lines[number - 1], number)
            for number, line in enumerate(text.split("\n"), 1)
            if (found := _CONSTANT.search(line[:200])) and not self.at(number)
        }
        """The code and the line of each macro, and of each value outside the functions."""

    def at(self, line: int) -> Definition | None:
        return next((d for d in self.functions.values() if any(line in s for s in d.spans)), None)


def plain(symbol: str) -> str:
    """A demangled name without its types, and without what a compiler adds to a copy of it."""
    symbol = re.sub(r"^<(?:&|dyn )?([\w:]+).*?>(?=::)", r"\1", symbol)  # Rust's <Type as Trait>
    symbol = re.sub(r"\(anonymous namespace\)::|\[abi:\w+\]|::h[0-9a-f]{16}\b", "", symbol)
    name, operator, sign = _without_arguments(symbol).partition("operator")
    if operator and not re.match(r"\w", sign):
        return (name.split(" ")[-1] + operator + sign[:1] + sign[1:].partition("(")[0]).strip()
    name = (name + operator + sign).partition("(")[0].strip()
    return re.sub(r"[.@].*|::\{.*", "", name.split(" ")[-1]) or symbol


def _without_arguments(text: str) -> str:
    """Those of templates."""
    while (shorter := re.sub(r"(?<!operator)(?<!operator<)<[^<>]*+>", "", text)) != text:
        text = shorter
    return text


def _blank(found: re.Match[str]) -> str:
    return re.sub(".", " ", found[0])


def _functions(code: str, path: Path) -> Iterator[tuple[str, int, int, int]]:
    """Each with where it starts, where its name is, and where it ends."""
    scopes: list[str] = []
    start = depth = 0
    body: tuple[str, int, int] | None = None
    for mark in _MARK.finditer(code):
        sign, header = mark[0], code[start : mark.start()] if not depth else ""
        if depth or sign in "([":
            depth = max(0, depth + (sign in "([{") - (sign in ")]}"))
            if body and not depth:
                yield (*body, mark.end())
                body, start = None, mark.end()
        elif sign != "{":
            start = mark.end()
            scopes = scopes[:-1] if sign == "}" else scopes
        elif re.search(r"\)\s*+(?:noexcept\s*+)?:[^:].*[\w>]$", header, re.S):
            depth = 1  # a constructor gives a member its value
        elif name := _name(header, path.suffix):
            named = start + max(0, header.rfind(name.rpartition("::")[2] + "("))
            begins = header.rfind("\nfunc") + 1 or len(header) - len(header.lstrip())
            first = start + begins
            body, depth = ("::".join(filter(None, (*scopes, name))), first, max(first, named)), 1
        elif (scope := _SCOPE.search(_without_arguments(header))) or "extern" in header.split():
            words = re.findall(r"\w++(?:::\w++)*+|:|where", scope[1] if scope else "")
            names = [word for word in [*words, ":"][: [*words, ":"].index(":")] if word != "final"]
            scopes.append(names[-1] if names else "")
            start = mark.end()
        else:
            depth = 1


def _name(header: str, suffix: str) -> str | None:
    if suffix == ".rs":
        return next(iter(_RUST.findall(header)), None)
    if suffix == ".go":
        return "::".join(filter(None, (_GO.findall(header) or [()])[-1])) or None
    header = _without_arguments(header)
    if re.search(r"^[^(]*=", header.partition("operator")[0]):
        return None
    names = [" ".join(name.split()) for name in _CALLED.findall(header)]
    own = [name for name in names if not _NO_NAME.fullmatch(name)]
    is_macro = names and header.rstrip().endswith(")")  # as in `TEST(a, b) {`
    return next(iter(own), names[-1] if is_macro else None)

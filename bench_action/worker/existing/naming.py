"""Names a script's timings by what the script is doing when it takes each.

A number in the order of the calls would pair the wrong ones as soon as a change adds a timing.
"""

import ast
import collections
import dataclasses
import inspect
import linecache
import numbers
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from types import FrameType
from typing import NamedTuple

from bench_action.hooks import imports
from bench_action.suite.decorator import label

_OURS = str(Path(__file__).parents[2])
_LONGEST_VALUE = 40


class Name(NamedTuple):
    text: str
    subject: str
    line: int


def frames() -> Iterator[FrameType]:
    """The callers, innermost first."""
    frame = inspect.currentframe()
    while frame:
        yield frame
        frame = frame.f_back


def of_call(script: Path, title: str, subject: str) -> Name:
    """Such as `bench[n=1024,provider=ours]`: the function, its loops and its arguments."""
    own = [frame for frame in frames() if is_the_projects(frame.f_code.co_filename)]
    inside = [frame for frame in own if frame.f_code.co_filename == str(script)]
    values: dict[str, str] = {}
    for frame in reversed(own):
        code, known = frame.f_code, set(values.values())
        names = [*_loop_variables(code.co_filename, frame.f_lineno)]
        if frame in inside:
            names += code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        found = (pair for name in names for pair in _labels(name, frame.f_locals.get(name)))
        values |= {name: text for name, text in found if text not in known}
    functions = (f.f_code.co_name for f in (*inside, *own) if f.f_code.co_name[0] != "<")
    where = ",".join(f"{name}={text}" for name, text in values.items())
    text = (title or next(functions, subject)) + (where and f"[{where}]")
    return Name(text, subject, inside[0].f_lineno if inside else 1)


def unique_ids(names: Sequence[Name]) -> list[str]:
    """Equal names gain what they time, and as a last resort their number."""
    subjects = collections.defaultdict(set)
    for name in names:
        subjects[name.text].add(name.subject)
    seen: collections.Counter[str] = collections.Counter()
    ids = []
    for name in names:
        id = f"{name.text} {name.subject}" if len(subjects[name.text]) > 1 else name.text
        seen[id] += 1
        ids.append(id if seen[id] == 1 else f"{id} (#{seen[id]})")
    return ids


def is_the_projects(file: str) -> bool:
    return not (file.startswith(("<", _OURS)) or imports.is_installed(file))


def _labels(name: str, value: object) -> Iterator[tuple[str, str]]:
    """Only what reads the same in every run."""
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        fields = ((field.name, getattr(value, field.name)) for field in dataclasses.fields(value))
        yield from ((name, label(part)) for name, part in fields if _is_plain(part))
    elif _is_plain(value):
        yield name, label(value)


def _is_plain(value: object) -> bool:
    if isinstance(value, tuple | list):
        return 0 < len(value) <= 8 and all(map(_is_plain, value))
    if isinstance(value, str):
        return 0 < len(value) <= _LONGEST_VALUE and "/" not in value and value.isprintable()
    if isinstance(value, float):  # a setting, and no measured time
        return len(repr(float(value))) < 8
    is_named = inspect.isroutine(value) and getattr(value, "__name__", "<")[0] != "<"
    return is_named or isinstance(value, numbers.Integral) or type(value).__name__ == "dtype"


@cache
def _loop_variables(file: str, line: int) -> list[str]:
    """Of the loops around a line, but not `enumerate`'s count, which moves when a case is added."""
    try:
        tree = ast.parse("".join(linecache.getlines(file)))
    except (SyntaxError, ValueError):
        return []
    names: list[str] = []
    for node in ast.walk(tree):
        if not getattr(node, "lineno", line + 1) <= line <= getattr(node, "end_lineno", 0):
            continue
        for loop in [node] if isinstance(node, ast.For) else getattr(node, "generators", ()):
            found = [n.id for n in ast.walk(loop.target) if isinstance(n, ast.Name)]
            names += found[1:] if ast.unparse(loop.iter).startswith("enumerate(") else found
    return [name for name in names if name != "_"]

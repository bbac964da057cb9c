"""Which benchmarks a change concerns, and what its lines hold."""

import ast
import contextlib
import hashlib
import re
import warnings
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePath

from bench_action import git
from bench_action.checks.reach import Line
from bench_action.devices.opencl.outline import spans
from bench_action.devices.opencl.source import without_comments
from bench_action.variants.diff import is_document
from bench_action.variants.variant import Variant

MOST_CONSTANTS = 4

_NAMING = re.compile(r"""^\s*(?:from|import)\s(?:.*\([^)]*|.*)|["'<][\w./+-]+["'>]""", re.MULTILINE)
_SOURCES = (".py", ".cl", ".cu", ".cuh", ".h", ".hpp", ".c", ".cc", ".cpp", ".pyx")
_KERNEL = re.compile(
    r"\b(?:__global__|(?:__)?kernel)\b[^;{}]*?\bvoid\s+(?:__\w+__\s*\([^()]*\)\s*)*(\w+)\s*\([^;{}]*\{"
)
_NUMBER = re.compile(
    r"(?<![\w.])(?:([12]) ?(?:<<|\*\*) ?(\d\d?)|(\d[\d_]*\.?\d*(?:e[+-]?\d\d?)?))(?![\dx])"
)
_NARROW_TYPES = {
    "u?int8|u?int8_t|u?char|bfloat16": 256.0,
    "float16|half": 2048.0,
    "int16|int16_t|short": 32_768.0,
    "uint16|uint16_t|ushort": 65_536.0,
}


def changed_code(base: Variant, head: Variant) -> list[str]:
    """The head's changed files. Its config is one only where that decides which code runs."""
    old, new = ((v.project.config.setup, v.project.config.python_path) for v in (base, head))
    return [name for name in head.diff if name != head.project.config_name or old != new]


class Files:
    """A checkout's files, documents apart.

    A file concerns the benchmarks that name it, in an import or a string or through other files.
    One that no benchmark names concerns them all.
    """

    def __init__(self, root: Path, benchmark_files: Collection[str]) -> None:
        self._root, self._benchmark_files = root, benchmark_files
        self._named: dict[str, set[str]] = {}
        self._direct: dict[str, set[str]] = {}

    def concerning(self, benchmark_file: str, names: Iterable[str]) -> list[str]:
        code = [name for name in names if not is_document(name)]
        return [n for n in code if n in self.named_by(benchmark_file) or n not in self.named]

    def digest(self, benchmark_file: str, fingerprint: str | None) -> str | None:
        """Stands in for a diff against a stored baseline."""
        blobs = [(name, self._blobs[name]) for name in self.concerning(benchmark_file, self._blobs)]
        text = repr((sorted(blobs), fingerprint)).encode(errors="replace")
        return (
            hashlib.sha256(text).hexdigest()[:16]
            if self._blobs and all(b for _, b in blobs)
            else None
        )

    @cached_property
    def named(self) -> set[str]:
        ours = (name for name in self._blobs if PurePath(name).match("bench_*.py"))
        return set().union(*map(self.named_by, {*self._benchmark_files, *ours}))

    def named_by(self, start: str) -> set[str]:
        if start not in self._named:
            found, waiting = {start}, [start]
            while waiting:
                waiting += (new := self._names_in(waiting.pop()) - found)
                found |= new
            self._named[start] = found
        return self._named[start]

    def _names_in(self, name: str) -> set[str]:
        if name not in self._direct:
            text = " ".join(
                _NAMING.findall(source_of(self._root / name) if name.endswith(_SOURCES) else "")
            )
            words = {
                *re.findall(r"[\w.+-]+", text),
                *(re.findall(r"\w+", text) if name.endswith(".py") else ()),
            }
            self._direct[name] = {file for word in words for file in self._by_word.get(word, ())}
        return self._direct[name]

    @cached_property
    def _by_word(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path in map(PurePath, self._blobs):
            module = path.parent.name if path.stem == "__init__" else path.stem
            found[module if path.suffix == ".py" else path.name].append(str(path))
        return found

    @cached_property
    def _blobs(self) -> dict[str, str | None]:
        """What identifies each file's contents; `None` for an edited submodule."""
        listed = git.attempt(self._root, "ls-files", "-z", "--stage") or ""
        edited = git.attempt(self._root, "ls-files", "-zmo", "--exclude-standard") or ""
        entries = (line.partition("\t") for line in filter(None, listed.split("\0")))
        found: dict[str, str | None] = {path: meta.split()[1] for meta, _, path in entries}
        for name in filter(None, edited.split("\0")):
            found[name] = None
            with contextlib.suppress(OSError), (self._root / name).open("rb") as file:
                found[name] = hashlib.file_digest(file, "sha256").hexdigest()
        return found


@dataclass(frozen=True)
class Function:
    """A function or a kernel whose code changed. A kernel may have several definitions."""

    file: str
    name: str
    lines: frozenset[int]
    new: frozenset[int] = frozenset()
    """Those where a changed statement begins."""
    is_compiled: bool = False

    def has_run(self, reached: Collection[Line]) -> bool:
        return any((self.file, line) in reached for line in self.lines)


@dataclass(frozen=True)
class Edit:
    """Of one source file."""

    functions: list[Function]
    constants: list[float]
    """The numbers that its new lines bring."""
    lines: list[str]

    @classmethod
    def between(cls, base: Path, head: Path, name: str) -> "Edit":
        texts = (source_of(root / name) if name.endswith(_SOURCES) else "" for root in (base, head))
        old, new = (
            re.sub(r"(?m)(^|\s)#.*", r"\1", t) if name.endswith(".py") else without_comments(t)
            for t in texts
        )
        before, lines = {line.strip() for line in old.split("\n")}, new.split("\n")
        added = {number for number, line in enumerate(lines, 1) if line.strip() not in before}
        numbers = [*_numbers(" ".join(lines[number - 1] for number in sorted(added)))]
        known = {0, 1, 2, *_numbers(" ".join(before - {line.strip() for line in lines}))}
        constants = [number for number in dict.fromkeys(numbers) if number not in known]
        if name.endswith(".py"):
            theirs, ours = (
                _functions(source_of(root / name), name, added) for root in (base, head)
            )
        else:
            theirs, ours = _kernels(old, name), _kernels(new, name)
        return cls([f for code, f in ours.items() if code not in theirs], constants, lines)


def _functions(text: str, file: str, added: set[int]) -> dict[str, Function]:
    """By their code."""
    found = {}
    with (
        contextlib.suppress(SyntaxError, ValueError, RecursionError),
        warnings.catch_warnings(action="ignore"),
    ):
        waiting = [("", node) for node in ast.parse(text).body]
        for scope, node in waiting:
            if isinstance(node, ast.ClassDef):
                waiting += [(f"{scope}{node.name}.", child) for child in node.body]
            elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                node.body = node.body[ast.get_docstring(node) is not None :]
                first = min(part.lineno for part in (node, *node.decorator_list))
                lines = frozenset(range(first, (node.end_lineno or first) + 1))
                starts = {
                    p.lineno
                    for part in node.body
                    for p in ast.walk(part)
                    if isinstance(p, ast.stmt) and not isinstance(p, ast.Raise | ast.Global)
                }
                is_compiled = any(
                    re.search("jit|vectorize|compile", ast.unparse(d)) for d in node.decorator_list
                )
                found[scope + ast.dump(node)] = Function(
                    file, scope + node.name, lines, frozenset(starts & added), is_compiled
                )
    return found


def _kernels(code: str, file: str) -> dict[str, Function]:
    found, lines = {}, code.split("\n")
    for name, places in spans(code, _KERNEL).items():
        numbers = [number for first, last in places for number in range(first, last + 1)]
        text = "".join("".join(lines[number - 1].split()) for number in numbers)
        found[text] = Function(file, name, frozenset(numbers))
    return found


def _numbers(code: str) -> Iterator[float]:
    """A narrow type stands for twice the first number that it cannot hold."""
    yield from (
        2 * most for name, most in _NARROW_TYPES.items() if re.search(rf"\b({name})\b", code)
    )
    for base, power, plain in _NUMBER.findall(code):
        with contextlib.suppress(ValueError):
            if (number := 2.0 ** int(power) if base else float(plain)) < 1e30:
                yield number


def source_of(file: Path) -> str:
    return file.read_text("utf-8-sig", "replace") if file.is_file() else ""

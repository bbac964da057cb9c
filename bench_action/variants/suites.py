"""A suite, and which of its files may hold benchmarks."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from bench_action.worker.existing import KINDS, USES_FIXTURE

TESTS = "tests"
"""The prefix of unit tests, whose calls into the project are checked and never timed."""
USES_TIMER = r"\bdo_bench\w*\(|perf_report\(|torch\.utils(\.| import )benchmark"

_DEFINES_TEST = re.compile(rb"^[ \t]*(async )?def (test|bench)", re.M)
_DEFINES_ASV_CASE = re.compile(rb"def (time|timeraw|mem|peakmem|track)_")
_CALLS_TIMER = re.compile(USES_TIMER.encode())
_IMPORT = re.compile(rb"^\s*(?:from|import)\s+([\w.]+)", re.M)
_WANTED = {
    "": "bench_*.py file",
    "asv": "Python file",
    "pytest": "test file",
    TESTS: "test file",
    "script": "script that calls Triton's do_bench or torch's Timer",
}


@dataclass(frozen=True)
class Suite:
    path: Path
    default_tag: str | None
    kind: str = ""
    """Its prefix, where it was written for another tool."""

    @property
    def wanted(self) -> str:
        return _WANTED[self.kind]

    def files(self) -> list[Path]:
        """A superset, found without running anything. pytest has the last word on its own."""
        if self.path.is_file():
            return [self.path]
        found = sorted(_python_files(self.path, only_packages=self.kind == "asv"))
        if self.kind == "script":
            return _scripts(found)
        return [file for file in found if _holds_cases(file, self.kind)]

    def would_run(self, file: Path) -> bool:
        """Whether a file from elsewhere plainly has benchmarks of its kind."""
        if not self.kind or file.suffix != ".py":
            return file.match("bench_*.py")
        if self.kind == TESTS:
            return _holds_cases(file, TESTS)
        if self.kind == "script":
            return file in _scripts(sorted(file.parent.glob("*.py")))
        return bool((_DEFINES_ASV_CASE if self.kind == "asv" else USES_FIXTURE).search(_text(file)))


def split(name: str) -> tuple[str, str]:
    """`asv:benchmarks` as its kind and its path."""
    kind, colon, path = name.partition(":")
    return (kind, path) if colon and kind in (*KINDS, TESTS) else ("", name)


def _python_files(root: Path, only_packages: bool) -> Iterator[Path]:
    for folder, inner, names in os.walk(root):
        inner[:] = [n for n in inner if not (n[0] == "." or Path(folder, n, "pyvenv.cfg").exists())]
        if only_packages:
            inner[:] = [name for name in inner if Path(folder, name, "__init__.py").exists()]
        yield from (Path(folder, name) for name in names if name.endswith(".py"))


def _holds_cases(file: Path, kind: str) -> bool:
    if not kind:
        return file.name.startswith("bench_")
    if file.name.startswith((".", "__main__")) or file.name == "conftest.py":
        return False
    if kind == TESTS:
        return file.match("test_*.py") or file.match("*_test.py")
    if kind == "asv":
        return file.name != "__init__.py" or bool(_text(file).strip())  # it may import cases
    if file.match("test_*.py") or file.match("*_test.py"):
        return True
    return bool(USES_FIXTURE.search(text := _text(file)) or _DEFINES_TEST.search(text))


def _scripts(files: list[Path]) -> list[Path]:
    """Those that time something, themselves or through a neighbour, and are no one's helper."""
    texts = {file: _text(file) for file in files}
    imported = {
        file: {file.with_name(f"{name.decode().rpartition('.')[2]}.py") for name in names} - {file}
        for file, text in texts.items()
        for names in [_IMPORT.findall(text)]
    }
    timing = {file for file, text in texts.items() if _CALLS_TIMER.search(text)}
    while more := {file for file in files if imported[file] & timing} - timing:
        timing |= more
    helpers = {file for names in imported.values() for file in names}
    return [f for f in files if f in timing and (f not in helpers or b"__main__" in texts[f])]


def _text(file: Path) -> bytes:
    return file.read_bytes() if file.is_file() else b""

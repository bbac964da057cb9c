"""What need not be measured, and what need not be committed."""

import re
from collections.abc import Collection, Iterable
from pathlib import Path

from bench_action import git
from bench_action.patterns import literally
from bench_action.starter.tree import Tree, text_of

_PROSE_FOLDERS = ("docs", "doc")
_PROSE_ENDINGS = (".md", ".rst")
_COMPILED = ("*.go", "*.rs", "CMakeLists.txt", "meson.build")


def prose(tree: Tree, imported: Collection[Path], has_commands: bool) -> list[str]:
    """For `ignore`: the documents at the top, unless a benchmark may take them as its input."""
    sources = [*imported, *(tree.folder / p for p in tree.named(*_COMPILED) if has_commands)]
    texts = [text_of(file) for file in sources]

    def is_named(pattern: str) -> bool:
        quoted = re.compile(rf"""["'][\w./*-]*{pattern}""")
        return any(map(quoted.search, texts))

    tops = {path.parts[0] for path in tree.paths}
    return [
        f"/{name}/"
        for name in _PROSE_FOLDERS
        if name in tops
        and not any(file.is_relative_to(tree.folder / name) for file in sources)
        and not is_named(rf"""\b{name}["'/]""")
    ] + [
        f"/*{ending}"
        for ending in _PROSE_ENDINGS
        if any(name.endswith(ending) for name in tops) and not is_named(rf"""\{ending}["']""")
    ]


def additions(folder: Path, written: Iterable[str]) -> list[str]:
    """For .gitignore: the folders that runs write, and that git does not ignore yet."""
    lines = text_of(folder / ".gitignore").splitlines()
    patterns = {name: name if name == "__pycache__" else f"/{name}" for name in written}
    return [
        line
        for name, pattern in patterns.items()
        if (line := literally(pattern) + "/") not in lines
        and line.isprintable()
        and not git.attempt(folder, "check-ignore", "--", f"{name}/any.pyc")
    ]


def append(file: Path, lines: list[str]) -> None:
    """What is there stays as it is, byte for byte."""
    old = file.read_bytes() if file.is_file() else b""
    end = b"\r\n" if b"\r\n" in old else b"\n"
    with file.open("ab") as out:
        if old and not old.endswith(b"\n"):
            out.write(end)
        out.write(b"".join(line.encode() + end for line in lines))

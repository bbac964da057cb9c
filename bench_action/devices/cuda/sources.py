"""A recording as a report tells it: launches by their plain names, and where they are defined."""

import ast
import ctypes
import hashlib
import math
import re
from collections import Counter
from collections.abc import Hashable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from bench_action.devices.cuda.cupti import Duration
from bench_action.devices.cuda.recording import Step
from bench_action.devices.digests import of_lines
from bench_action.devices.opencl import outline
from bench_action.devices.opencl.source import without_comments
from bench_action.hooks import imports
from bench_action.paths import shown

Fields = dict[str, Any]

_DECORATIONS = r"(?:__\w+__\s*\((?:[^()]|\([^()]*\))*\)\s*|__global__\s+|void\s+)"
_KERNEL = re.compile(rf"__global__\s+{_DECORATIONS}*(\w+)\s*\([^;{{}}]*\{{")
_OPERATION = re.compile(r"\b(?!gpu_|launch_)\w+(?:Functor\w*|_kernel(?:_cuda|_impl)?|Ops?)\b")
_AROUND_A_LAMBDA = re.compile(r"(\w+)(?:<[^()]*>)?\([^()]*\)(?: const)?::\{lambda")
_RESOURCES = ("registers", "spill_bytes", "shared_bytes", "occupancy")
_MOST_LAUNCHES = 500


def reported(steps: Sequence[Step]) -> list[Step]:
    """One of each shape."""
    shapes: dict[Hashable, Step] = {}
    for step in (step for step in steps if step.kind != "order"):
        shapes.setdefault(step.shape, step)
    return list(shapes.values())[:_MOST_LAUNCHES]


def launches(
    steps: Sequence[Step], root: Path, home: tuple[str, int], files: Sequence[str] | None = None
) -> tuple[list[Fields], dict[str, dict[str, Fields]]]:
    """The fields of each `results.model.Launch`, and the outlines of the programs that they name.

    A library's kernel is placed at the project's line that led to it, or else at `home`.
    `files` are those that may define the kernels, where they are another process's.
    """
    counts, found, programs = Counter(step.shape for step in steps), [], {}
    if files is None:
        files = [*_loaded(root), *_cuda_files(root)] if steps else []
    else:  # this process may outlast an edit
        _text.cache_clear()
        _outline.cache_clear()
    for step in reported(steps):
        name = plain(step.name) if step.kind == "cuda" else step.name
        file, line = step.site or home
        program = step.code
        if step.kind == "cuda" and (defined := _definition(name.partition("<")[0], [file, *files])):
            (file, line), lines = defined, _outline(Path(defined[0]))
            program += f"-{hashlib.sha256(lines['lines'].encode()).hexdigest()[:8]}"
            programs[program] = {shown(Path(file), root): lines}
        axes = max(
            (i for i in range(len(step.block)) if step.grid[i] * step.block[i] > 1), default=0
        )
        sizes = [math.prod(pair) for pair in zip(step.grid, step.block or (1,), strict=False)]
        found.append(
            {
                "kind": step.kind,
                "kernel": name,
                "source": {"file": shown(Path(file), root), "line": line},
                "program": program,
                "global_size": sizes[: axes + 1],
                "local_size": step.block[: axes + 1] or None,
                "count": counts[step.shape],
                "scalars": step.scalars,
                **{name: step.resources.get(name) for name in _RESOURCES},
            }
        )
    return found, programs


def times(steps: Sequence[Step], durations: Sequence[Duration]) -> list[float]:
    """Each reported step's total in one run. Those of one name and size share theirs equally."""

    def key(step: Step) -> tuple[str, tuple[int, ...]]:
        return "" if step.kind == "copy" else step.name, step.grid

    totals: Counter[object] = Counter()
    for duration in durations:
        totals[duration.name, duration.grid] += duration.ns
    alike, own = Counter(map(key, steps)), Counter(step.shape for step in steps)
    return [totals[key(s)] * own[s.shape] / alike[key(s)] for s in reported(steps)]


def plain(symbol: str) -> str:
    """A C++ name without its namespaces and types, but for the operation that it is made for."""
    if of_numba := re.match(r"_ZN\d+\w*?\d+([A-Za-z_]\w*?)B\d+v\d+B", symbol):
        return of_numba[1]
    text = _demangled(symbol).replace("(anonymous namespace)", "")
    head = re.split(r"[<(]", text, maxsplit=1)[0]
    name = re.split(r"\W", head)[-1] or symbol
    if "cutlass" in head and (inner := re.match(r"<(\w+)>", text[len(head) :])):
        return inner[1][:120]  # all its kernels are called Kernel or Kernel2
    operations = _OPERATION.findall(text[len(head) :].partition(">(")[0])
    operations = operations or _AROUND_A_LAMBDA.findall(text)[:1]
    return (f"{name}<{operations[-1]}>" if operations else name)[:120]


def _demangled(symbol: str) -> str:
    try:
        demangle = ctypes.CDLL("libstdc++.so.6")["__cxa_demangle"]
    except OSError:
        return symbol
    demangle.restype = ctypes.c_char_p
    text: bytes | None = demangle(symbol.encode(), None, None, None) if symbol[:2] == "_Z" else None
    return text.decode(errors="replace") if text else symbol


def _loaded(root: Path) -> list[str]:
    files, start = imports.module_files().values(), str(root)
    return [file for file in files if file.startswith(start) and file.endswith(".py")]


def _definition(name: str, files: Sequence[str]) -> tuple[str, int] | None:
    for file in dict.fromkeys(files):
        is_there = not imports.is_installed(file) and name in _text(Path(file))
        if is_there and (spans := _outline(Path(file))["kernels"].get(name)):
            return file, spans[0][0]
    return None


@cache
def _cuda_files(root: Path) -> list[str]:
    return sorted(str(file) for file in root.rglob("*.cu*") if file.suffix in (".cu", ".cuh"))


@cache
def _text(file: Path) -> str:
    return file.read_text("utf-8-sig", "replace") if file.is_file() else ""


@cache
def _outline(file: Path) -> Fields:
    """The fields of `results.model.Outline`. In Python, Triton's functions count as kernels."""
    text = _text(file)
    code = re.sub(r"(?m)(^|\s)#.*", r"\1", text) if file.suffix == ".py" else without_comments(text)
    kernels = dict(outline.spans(code, _KERNEL))
    for node in ast.walk(ast.parse(text)) if file.suffix == ".py" else ():
        if isinstance(node, ast.FunctionDef) and _is_launched(node, code):
            first = min([node.lineno, *(part.lineno for part in node.decorator_list)])
            kernels.setdefault(node.name, []).append((first, node.end_lineno or first))
    return {"lines": of_lines(code.split("\n")), "kernels": kernels}


def _is_launched(function: ast.FunctionDef, code: str) -> bool:
    """As against a helper that is called, whose lines belong to every kernel of its file."""
    return len(re.findall(rf"\b{function.name}\(", code)) == 1

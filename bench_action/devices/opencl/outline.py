"""A program's outline: enough to find the lines that changed, without keeping its text."""

import re
from collections import defaultdict
from typing import Any

from bench_action.devices.digests import of_lines
from bench_action.devices.opencl.source import ProgramText

_KERNEL = re.compile(r"\b(?:__)?kernel\b[^;{}]*?\bvoid\s+(\w+)\s*\([^;{}]*\{")
_BRACE = re.compile(r"[{}]")


def outline(source: ProgramText) -> dict[str, dict[str, Any]]:
    """For each file of a program, the fields of `results.model.Outline`."""
    files: dict[str, dict[int, str]] = defaultdict(dict)
    for file, number, code in source.lines():
        files[file].setdefault(number, " ".join(code.split()))
    outlines = {}
    for file, numbered in files.items():
        lines = [numbered.get(number, "") for number in range(1, max(numbered) + 1)]
        outlines[file] = {"lines": of_lines(lines), "kernels": spans("\n".join(lines))}
    return outlines


def spans(code: str, opening: re.Pattern[str] = _KERNEL) -> dict[str, list[tuple[int, int]]]:
    """The first and last line of each kernel. `opening` finds its name, and ends at its brace."""
    kernels = defaultdict(list)
    for found in opening.finditer(code):
        depth = 1
        for brace in _BRACE.finditer(code, found.end()):
            depth += 1 if brace[0] == "{" else -1
            if depth == 0:
                first, last = (code.count("\n", 0, at) + 1 for at in (found.start(), brace.end()))
                kernels[found[1]].append((first, last))
                break
    return kernels

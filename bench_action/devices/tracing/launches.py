"""Traced launches as a report tells them, each placed in the project's files."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from bench_action import git
from bench_action.devices.cuda import sources as cuda
from bench_action.devices.cuda.cubin import Cubin
from bench_action.devices.cuda.recording import Step
from bench_action.devices.digests import digest
from bench_action.devices.opencl import source
from bench_action.devices.opencl.outline import outline
from bench_action.devices.opencl.source import ProgramText
from bench_action.devices.tracing.log import Kernel, Program, Shape
from bench_action.paths import shown

Fields = dict[str, Any]
Outlines = dict[str, dict[str, Fields]]

_GENERATED = "<generated>"
_MOST_SHAPES = 500
_MOST_FILES = 20
_TELLING = 16  # characters that make a line unlikely to be in a file by chance
_KERNEL_FILES = ("*.cl", "*.clh", "*.ocl")
_HOST_FILES = ("*.[ch]", "*.[ch]pp", "*.[ch]xx", "*.cc", "*.in[cl]", "*.py", "*.rs", "*.go")
_CUDA_FILES = ("*.cu", "*.cuh", "*.h", "*.hpp", "*.cpp", "*.py")
_INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)


def reported(kernels: Mapping[Shape, Kernel]) -> list[Shape]:
    """Those that take the longest, in the order of their first launches."""
    longest = set(sorted(kernels, key=lambda shape: -kernels[shape].ns)[:_MOST_SHAPES])
    return [shape for shape in kernels if shape in longest]


def described(
    kernels: Mapping[Shape, Kernel],
    root: Path,
    folder: Path,
    home: tuple[str, int],
    binaries: Sequence[Path] = (),
) -> tuple[list[Fields], Outlines]:
    """The fields of a `results.model.Launch` for each of `reported`, and its programs' outlines.

    The program ran in `folder`. A kernel whose source is not found is placed at `home`.
    """
    shapes, texts = reported(kernels), dict[Program, tuple[ProgramText, list[str]]]()
    found, programs = _of_cuda(
        [s for s in shapes if s.kind == "cuda"], kernels, root, home, binaries
    )
    for shape in (shape for shape in shapes if shape.kind == "opencl"):
        own = kernels[shape].programs
        texts |= {
            program: _placed(program, root, folder) for program in own if program not in texts
        }
        text, options = texts[own[0]] if own else (ProgramText("", False), [])
        name = digest(sorted(_code(program, *texts[program]) for program in own), 64)
        if text.text:
            programs[name] = outline(text)
        file, line = text.locate(shape.name) or (shown(Path(home[0]), root), home[1])
        found[shape] = {
            "kernel": shape.name,
            "source": {"file": file, "line": line},
            "program": name,
            "options": options,
            "global_size": shape.sizes,
            "local_size": shape.group or None,
            **kernels[shape].resources,
            **source.registers(own[0].log if own else "", shape.name),
        }
    more = ({"count": kernels[shape].count, "from_outside": True} for shape in shapes)
    return [found[shape] | fields for shape, fields in zip(shapes, more, strict=True)], programs


def _of_cuda(
    shapes: Sequence[Shape],
    kernels: Mapping[Shape, Kernel],
    root: Path,
    home: tuple[str, int],
    binaries: Sequence[Path],
) -> tuple[dict[Shape, Fields], Outlines]:
    codes: dict[str, set[str]] = defaultdict(set)
    for cubin in (Cubin(file.read_bytes()) for file in binaries):
        for name in {shape.name for shape in shapes if cubin.has(shape.name)}:
            codes[name].add(cubin.digest(name))
    steps = [
        Step(
            *("cuda", shape.name, "+".join(sorted(codes[shape.name])), shape.sizes, shape.group),
            resources=dict(kernels[shape].resources),
        )
        for shape in shapes
    ]
    names = {cuda.plain(shape.name).partition("<")[0] for shape in shapes}
    files = [str(file) for file in _holding(sorted(names), root, _CUDA_FILES)]
    found, programs = cuda.launches(steps, root, home, files)
    return dict(zip(shapes, found, strict=True)), programs


def _code(program: Program, text: ProgramText, options: Sequence[str]) -> str:
    return digest((text.text, options)) if text.text else program.name


def _placed(program: Program, root: Path, folder: Path) -> tuple[ProgramText, list[str]]:
    """Its text with the file and line that each part came from, and its headers; its options."""
    words = [word.strip('"') for word in program.options.split() if word != "-cl-nv-verbose"]
    options, search = source.split_search_path(words, folder)
    options = [word.replace(f"{root}/", "") for word in options]
    if program.text is None:
        return ProgramText("", False), options
    text = program.text.replace(f"{root}/", "")
    code = source.without_comments(text).split("\n")
    places = _places([line.strip() for line in text.split("\n")], root)
    # What a program makes up as it runs counts as a part of the line before it.
    lines: dict[tuple[str, int], str] = defaultdict(str)
    place = next(filter(None, places), None)
    for number, (found, line) in enumerate(zip(places, code, strict=True), 1):
        place = found or place
        if line.strip() and not line.lstrip().startswith("#line"):
            lines[place or (_GENERATED, number)] += f" {line.strip()}"
    parts = [f'#line {number} "{file}"\n{line}\n' for (file, number), line in lines.items()]
    for name in dict.fromkeys(_INCLUDE.findall(text)):
        headers = (place / name for place in (*search, folder, root))
        if header := next(filter(Path.is_file, headers), None):
            parts.append(source.read(header.resolve(), root, search).text)
    return ProgramText("".join(parts), False), options


def _places(lines: Sequence[str], root: Path) -> list[tuple[str, int] | None]:
    """Where each line stands in the project: in a kernel's file, or in a string of the host's."""
    places: list[tuple[str, int] | None] = [None] * len(lines)

    def missing() -> list[str]:
        left = (line for line, place in zip(lines, places, strict=True) if not place)
        return [line for line in left if len(line) >= _TELLING]

    for patterns in (_KERNEL_FILES, _HOST_FILES):
        files = {f: f.read_text("utf-8", "replace") for f in _holding(missing(), root, patterns)}
        while files and (wanted := missing()):
            shares = {file: sum(line in text for line in wanted) for file, text in files.items()}
            if not shares[best := max(shares, key=shares.__getitem__)]:
                break
            for index, number in _aligned(lines, files.pop(best).split("\n")):
                places[index] = places[index] or (shown(best, root), number)
    return places


def _aligned(lines: Sequence[str], rows: Sequence[str]) -> Iterator[tuple[int, int]]:
    """Each line's index with its row's number. A short line counts only right after another."""
    at = None
    for index, line in enumerate(lines):
        if len(line) >= _TELLING:
            order = [*range(at or 0, len(rows)), *range(at or 0)]
        else:
            order = [] if at is None or not line else [*range(at, min(at + 4, len(rows)))]
        if (found := next((row for row in order if line in rows[row]), None)) is not None:
            at = found + 1
            yield index, at


def _holding(texts: Sequence[str], root: Path, patterns: Sequence[str]) -> list[Path]:
    """The files that git does not ignore and that have any of these, those with the most first."""
    if not texts:
        return []
    search = ("grep", "--no-index", "--exclude-standard", "-IFcz", "-f", "-", "--", *patterns)
    try:
        listed = git.Git(root).text(*search, given="\n".join(texts).encode())
    except git.GitError:  # as where nothing matches
        return []
    counts = {name: int(count) for name, count in re.findall(r"([^\0]+)\0(\d+)\n?", listed)}
    return [root / name for name in sorted(counts, key=lambda n: -counts[n])[:_MOST_FILES]]

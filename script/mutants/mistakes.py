"""Small mistakes, of the kinds that an optimisation makes."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from mutants.subjects import Subject

_OPERAND = r"(?:[\w.]+(?:\[[^][]*\]|\([^()]*\))*(?![\w.(\[]))"
PATTERNS: dict[str, list[tuple[str, str]]] = {
    "term": [
        (rf" [-+] {_OPERAND}(?! [*/%])", ""),
        (rf"(?<=[\w)\]]) \* {_OPERAND}", ""),
        (r"(?<=[\w\]]) \+= (?=[^;()]*(?:\([^;]*\))?[^;()]*;)", " = "),
    ],
    "bound": [
        (r" < ", " <= "),
        (rf" < ({_OPERAND})(?=[;)])", r" < \1 - 1"),
        (r"\bif \([^()]*[<>][^()]*\)(?=\s+(?!return))", "if (1)"),
        (r"\bif \([^()]*[<>][^()]*\)(?=\s+return)", "if (0)"),
        (r"\bmin\(([^(),]*), [^(),]*\)", r"(\1)"),
        (r"\bmin\([^(),]*, ([^(),]*)\)", r"(\1)"),
        (r"(?<=for \(; )[^;]+", "0"),
        (r"\b\w+ < \w+ \? ([^:;]+) : 0\b", r"\1"),
    ],
    "barrier": [
        (r"\bbarrier\([^;]*\);", ";"),
        (r"\batomic_inc\(&?([^;()]*)\)(?=;)", r"\1++"),
        (r"\batomic_inc\((\w+)\)", r"(*\1)++"),
        (r"\batomic_add\(&([^,]*), ([^;]*)\)", r"\1 += \2"),
        (r"\bCLK_LOCAL_MEM_FENCE\b(?=\))", "CLK_GLOBAL_MEM_FENCE"),
        (r"\bbarrier\(", "mem_fence("),
    ],
    "cast": [
        (r"\((?:ulong|size_t)\)", "(ushort)"),
        (r"(?<=const )uint(?= \w+ =)", "ushort"),
        (r"(?<=const )int(?= \w+ =)", "short"),
        (r"(?<=__local )int(?= \w+\[)", "short"),
        (r"(?<=for \()uint\b", "uchar"),
        (r"(?<=const )uchar(?= \*)", "char"),
        (r"(?<=const )float(?= \w+ =)", "int"),
    ],
    "initial": [
        (r"(?<=\w = )0(?=[;,])", "1"),
        (r"(?<=\] = )0(?=;)", "1"),
        (r"(?<=\w) = \{?0\}?(?=;$)", ""),
        (r"-INFINITY|INT_MIN", "0"),
        (r"(?<=\w = )1(?=;)", "2"),
        (r"(?<= : )0(?=;)", "1"),
    ],
}
KINDS = (*PATTERNS, "stride", "precision")

# Veltkamp's splitting drops that many low bits of any float or vector of floats.
_ROUNDED = (
    "({{ __typeof__(({0}) * 1) v_ = {0}; volatile __typeof__(v_) c_ = v_ * {1}.0f; "
    "c_ - (c_ - v_); }})"
)
_DROPPED_BITS = {"single": (10, 13, 16), "double": (23,)}


@dataclass(frozen=True)
class Change:
    subject: Subject
    kind: str
    file: str
    start: int
    end: int
    text: str

    def applied(self, source: str) -> str:
        return source[: self.start] + self.text + source[self.end :]

    def described(self, source: str) -> str:
        line = source.count("\n", 0, self.start) + 1
        old, new = (
            " ".join(text.split())[:60] for text in (source[self.start : self.end], self.text)
        )
        return f"{self.subject.id}, {self.file}:{line}: `{old}` became `{new}`"


def mistakes(subject: Subject, read: Callable[[str], str]) -> Iterator[Change]:
    swaps = [(rf"\b{old}\b(?! *=[^=])(?<!int {old})", new) for old, new in subject.swaps]
    for file, first, last in subject.regions:
        source = read(file)
        start = source.index(first)
        end = source.index(last, start + len(first)) if last else len(source)
        code = re.sub(
            r"//.*|^#pragma.*|FETCH.*", lambda m: " " * len(m[0]), source, flags=re.MULTILINE
        )
        for kind, patterns in (PATTERNS | {"stride": swaps}).items():
            for pattern, replacement in patterns:
                for found in re.compile(pattern, re.MULTILINE).finditer(code, start, end):
                    yield Change(subject, kind, file, *found.span(), found.expand(replacement))
    for file, value in subject.values:
        source = read(file)
        starts = [source.index(first) for name, first, _ in subject.regions if name == file]
        at = (
            source.find(value, starts[0])
            if starts and value in source[starts[0] :]
            else source.index(value)
        )
        for bits in _DROPPED_BITS["double" if subject.id == "fft" else "single"]:
            yield Change(
                subject, "precision", file, at, at + len(value), _ROUNDED.format(value, 2**bits + 1)
            )

"""Counts instructions by call stack with Valgrind's Callgrind, which needs no privilege."""

import contextlib
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from bench_action.profiles.native.stacks import Frame, Samples, Stack, output_of

SLOWER = 100  # times, at worst

_CALLERS = 12
_NAMED = re.compile(r"(\w+)=(.*)")
_TOTAL = re.compile(r"^totals: (\d+)", re.MULTILINE)


@cache
def is_available() -> bool:
    return output_of("valgrind", "--tool=callgrind", "--version") is not None


def under(folder: Path, is_waiting: bool = False) -> list[str]:
    """The words that go before a command. One that `is_waiting` runs quickly until `attached`."""
    options = f"--tool=callgrind -q --trace-children=yes --separate-callers={_CALLERS}"
    options += " --separate-recs=1 --compress-strings=no --compress-pos=no"
    options += " --instr-atstart=no" if is_waiting else " --vgdb=no"
    files = f"--callgrind-out-file={folder}/out.%p", f"--vgdb-prefix={folder}/vgdb"
    return ["valgrind", *options.split(), *files]


@contextlib.contextmanager
def attached(folder: Path, pid: int) -> Iterator[None]:
    vgdb = "vgdb", f"--vgdb-prefix={folder}/vgdb", f"--pid={pid}"
    output_of(*vgdb, "instrumentation", "on")
    yield
    output_of(*vgdb, "dump")


def total(folder: Path) -> int:
    return sum(int(count) for text in _texts(folder) for count in _TOTAL.findall(text))


def read(folder: Path) -> Samples:
    counts: dict[tuple[str, str, int], int] = defaultdict(int)
    homes: dict[str, tuple[str, str]] = {}
    for text in _texts(folder):
        now, is_call = defaultdict[str, str](str), False
        for line in text.splitlines():
            if named := _NAMED.match(line):
                key, value = named.groups()
                now["fi" if key == "fe" else key], is_call = value, key == "calls"
                if key == "fn":
                    now["fi"] = now["fl"]
                    homes[value.partition("'")[0]] = now["fl"], now["ob"]
            elif line[:1].isdigit() and len(figures := line.split()) > 1:
                if not is_call:  # whose cost is the callee's
                    counts[now["fn"], now["fi"], int(figures[0])] += int(figures[1])
                is_call = False

    def stack(context: str, file: str, line: int) -> Stack:
        """A context is a function and then its callers. The line may be an inlined function's."""
        symbols = context.split("'")[::-1]
        frames = [Frame(s, homes[s][0], 0, homes[s][1]) for s in symbols if s in homes]
        return (*frames, frames[-1]._replace(file=file, line=line))

    return [(stack(*place), float(count)) for place, count in counts.items()]


def _texts(folder: Path) -> Iterator[str]:
    return (file.read_text(errors="replace") for file in folder.glob("out.*"))

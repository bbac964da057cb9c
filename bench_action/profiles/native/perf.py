"""Samples call stacks with Linux's perf, by a timer: a virtual machine may have no counters."""

import contextlib
import re
import subprocess
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cache
from pathlib import Path

from bench_action import scratch
from bench_action.profiles.native.stacks import Frame, Samples, Stack, output_of
from bench_action.variants import elf

_SAMPLES = 2_500  # each holds a copy of the stack, which is slow to unwind
_SHORTEST_PERIOD_NS = 200_000
_HEADER_BYTES = 1 << 16
_FRAME = re.compile(r"^\s*([0-9a-f]+) (.*) \((/.*|\[.*\])\)$", re.MULTILINE)


@cache
def _call_graph() -> str | None:
    """Optimised code has no frame pointers, and not every perf can do without."""
    with scratch.temporary() as folder:
        for kind in ("dwarf", "fp"):
            if output_of(*_record(folder, 1, kind), "--", "true") is not None:
                return kind
    return None


def is_available() -> bool:
    return _call_graph() is not None


def under(folder: Path, seconds: float) -> list[str]:
    """The words that go before a command, which will run for about that long."""
    return [*_record(folder, seconds, str(_call_graph())), "--"]


@contextlib.contextmanager
def attached(folder: Path, seconds: float, pid: int) -> Iterator[None]:
    # perf starts its command once it is sampling, and ends with it.
    words = [*under(folder, seconds)[:-1], "-p", str(pid), "--", "sh", "-c", "echo; read -r _"]
    pipe, nothing = subprocess.PIPE, subprocess.DEVNULL
    with subprocess.Popen(words, stdin=pipe, stdout=pipe, stderr=nothing) as process:
        assert process.stdin and process.stdout
        try:
            process.stdout.readline()
            yield
        finally:
            process.stdin.close()
            process.stdout.read()


def read(folder: Path) -> Samples:
    fields = "period,ip,sym,dso"
    text = output_of("perf", "script", "-i", f"{folder}/data", "-F", fields, "--no-inline") or ""
    blocks = [block for block in text.split("\n\n") if re.match(r"\s*\d+\s", block)]
    found = [(_FRAME.findall(block)[::-1], float(block.split()[0])) for block in blocks]
    offsets = defaultdict(set)
    for offset, _, binary in (frame for frames, _ in found for frame in frames):
        offsets[binary].add(offset)
    lines = {name: _lines(name, own) for name, own in offsets.items() if scratch.holds(name)}

    def placed(offset: str, symbol: str, binary: str) -> Stack:
        outer, *inlined = lines.get(binary, {}).get(offset) or [Frame("")]
        return (outer._replace(symbol=symbol, binary=binary), *inlined)

    return [(sum((placed(*frame) for frame in frames), ()), ns) for frames, ns in found]


def _record(folder: Path, seconds: float, call_graph: str) -> list[str]:
    period = max(_SHORTEST_PERIOD_NS, round(seconds * 1e9 / _SAMPLES))
    # Without build ids, it copies nothing into the user's home.
    options = f"-q -B -N -e cpu-clock -c {period} --call-graph {call_graph}"
    return ["perf", "record", *options.split(), "-o", f"{folder}/data"]


def _lines(binary: str, offsets: Collection[str]) -> dict[str, list[Frame]]:
    """For each offset in the file: its function, and then those that are inlined there."""
    try:
        with Path(binary).open("rb") as file:
            segments = list(elf.segments(file.read(_HEADER_BYTES)))
    except OSError:
        return {}
    addresses = {
        offset: f"{int(offset, 16) - start + address:#x}"
        for offset in offsets
        for start, address, size in segments
        if 0 <= int(offset, 16) - start < size
    }
    text = output_of("addr2line", "-afiC", "-e", binary, given="\n".join(addresses.values()))
    entries = re.split(r"^0x[0-9a-f]+\n", text or "", flags=re.MULTILINE)[1:]
    return {
        offset: [
            Frame(name, "" if file == "??" else file, int(line or 0), binary)
            for name, file, line in re.findall(r"(.*)\n(.*):(?:(\d+)|\?).*\n", entry)[::-1]
        ]
        for offset, entry in zip(addresses, entries, strict=False)
    }

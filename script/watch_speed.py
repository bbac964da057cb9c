#!/usr/bin/env python3
"""Times `run --watch` from save to verdict, beside the gate, and checks that it does not grow.

Each save makes one kernel about 50% slower, in a text that no compiler's cache has seen.
`small` is a project with one OpenCL kernel, `core` the core suite, and `triton` one benchmark of
examples/triton, which needs a CUDA GPU.
"""

import argparse
import contextlib
import json
import os
import secrets
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import scratch_project

ROOT = Path(__file__).resolve().parent.parent
KERNEL = """\
__kernel void scale(__global const float *x, __global float *out)
{
    volatile float value;
    for (int r = 0; r < 8; r++)
        value = 2 * x[get_global_id(0)];
    out[get_global_id(0)] = value;
}
"""
SUITE = """\
from bench_action import Case, benchmark


@benchmark
def scale(b, n=65536):
    x, out, k = b.random(n), b.output(n), b.opencl("scale.cl")
    return Case(run=lambda: k.scale[n, None](x, out), output=out, reference=lambda: 2 * x.exact)
"""
LOOP_LONGER = "for (int r = NUMBER; r < NUMBER + 12;"
SUM = "        sums += sum_block(own + i, min((uint)BLOCK, length - i), length);\n"
SUM_AGAIN = """\
    volatile float16 again = NUMBER;
    for (uint i = 0; i < length / 2; i += BLOCK)
        again = sum_block(own + i, min((uint)BLOCK, length / 2 - i), length);
"""
SOFTMAX = "    _put(y, _shares(x, n, BLOCK), n, BLOCK)\n"
SOFTMAX_SLOWER = """\
    shares = _shares(x, n, BLOCK)
    for _ in range(8):
        shares /= tl.sum(shares)
    _put(y, shares + 0 * NUMBER, n, BLOCK)
"""
COMPILE = """\
import time, torch
from ops import rows
x = torch.ones(1024, 4096, dtype=torch.bfloat16, device="cuda")
rows.RmsNorm.apply(x)
started = time.monotonic()
rows.Softmax.apply(x)
print(time.monotonic() - started)
"""


def set_up(kind: str, project: Path) -> tuple[Callable[[], None], list[str]]:
    """Returns what saves a slower kernel, and the flags to run with."""
    flags = ["--device", "cpu"]
    if kind == "small":
        scratch_project.write(project, {"kernels/scale.cl": KERNEL, "kernels/bench_a.py": SUITE})
        name, old, new = "kernels/scale.cl", "for (int r = 0; r < 8;", LOOP_LONGER
    elif kind == "core":
        scratch_project.add_builtin_suite(project)
        name, old, new = "kernels/reduce/sum_cpu.cl", SUM, SUM + SUM_AGAIN
    else:
        shutil.copytree(ROOT / "examples/triton", project, dirs_exist_ok=True)
        name, old, new = "ops/rows.py", SOFTMAX, SOFTMAX_SLOWER
        flags = ["--filter", "softmax_forward_1024"]
    scratch_project.write(project, {".gitignore": "__pycache__\n"})
    scratch_project.commit(project)
    text = (project / name).read_text()

    def save() -> None:
        number = str(secrets.randbits(30))
        (project / name).write_text(text.replace(old, new.replace("NUMBER", number)))

    return save, flags


@contextlib.contextmanager
def watching(project: Path, flags: list[str]) -> Iterator[subprocess.Popen[str]]:
    command = [sys.executable, "-m", "bench_action", "run", "--against", "main", "--watch"]
    with subprocess.Popen(
        [*command, "--format", "json", *flags],
        cwd=project,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
    ) as process:
        try:
            yield process
        finally:
            process.terminate()


def footprint(pid: int) -> tuple[int, int, int]:
    """Of a process and all below it: how many they are, their open files, and their kB."""
    children = "".join(f.read_text() for f in Path(f"/proc/{pid}/task").glob("*/children"))
    pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    own = 1, len(list(Path(f"/proc/{pid}/fd").iterdir())), pages * os.sysconf("SC_PAGE_SIZE") >> 10
    count, files, size = map(
        sum, zip(own, *map(footprint, map(int, children.split())), strict=True)
    )
    return count, files, size


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", choices=["small", "core", "triton"])
    parser.add_argument("--saves", type=int, default=10)
    parser.add_argument("--pause", type=float, default=1, help="seconds from a verdict to a save")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        save, flags = set_up(options.project, project := Path(folder))
        with watching(project, flags) as process:
            assert process.stdout
            process.stdout.readline()
            waits, caught = [], 0
            for number in range(1, options.saves + 1):
                time.sleep(options.pause)
                if number in (10, options.saves):
                    count, files, size = footprint(process.pid)
                    print(f"save {number}: {count} processes, {files} files, {size / 1024:.0f} MB")
                save()
                started, report = time.monotonic(), json.loads(process.stdout.readline())
                waits.append(time.monotonic() - started)
                caught += any(row["outcome"] == "regressed" for row in report["benchmarks"])
        print(f"--watch: {statistics.median(waits):.2f} s from save to verdict", end=" ")
        print(f"({min(waits):.2f} to {max(waits):.2f}); {caught} of {len(waits)} regressed")
        print(report["reason"])
        gates = []
        for _ in range(min(3, options.saves // 3 + 1)):
            save()
            started = time.monotonic()
            scratch_project.gate(project, *flags)
            gates.append(time.monotonic() - started)
        print(f"the gate: {statistics.median(gates):.2f} s")
        if options.project == "triton":
            save()
            seconds = subprocess.check_output([sys.executable, "-c", COMPILE], cwd=project)
            print(f"one compilation: {float(seconds):.2f} s")


if __name__ == "__main__":
    main()

#!/usr/bin/env python3
"""Counts false alarms on a docs-only change in a messy working tree.

An OpenCL, a NumPy and a command suite take turns, through the command line, with everything
measured. The working tree has ignored data, an old build, bytecode, an untracked file and line
endings that git would now convert, and TMPDIR is on another file system where there is one.
"""

import argparse
import compileall
import itertools
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import scratch_project

OPENCL = """\
from bench_action import Case, benchmark


@benchmark(sweep={"n": [1 << 14, 1 << 17]})
def square(b, n):
    x, out, k = b.random(n), b.output(n), b.opencl("square.cl")
    return Case(run=lambda: k.square[n](x, out), output=out, reference=lambda: x.exact**2)
"""
KERNEL = """\
__kernel void square(__global const float *x, __global float *out)
{
    out[get_global_id(0)] = x[get_global_id(0)] * x[get_global_id(0)];
}
"""
NUMPY = """\
import numpy as np
from bench_action import Case, benchmark


@benchmark
def temporaries(b):
    x = b.random(int(open("data/size.txt").read()), "f64").host
    return Case(run=lambda: (x * x + x) * (x - 1), reference=lambda: x**3 - x)


@benchmark
def search(b):
    keys = b.array(lambda: [int(key) for key in set(map(str, range(20_000)))]).host.tolist()
    return Case(run=lambda: keys[keys.index(7)], reference=lambda: 7)


@benchmark
def spaces(b):
    text = b.array(np.fromfile("words.txt", np.uint8)).host
    return Case(run=lambda: (text == 32).sum(), reference=lambda: 20_000)
"""
COMMANDS = f"""\
[[command]]
id = "start"
run = "{sys.executable} -SB -c 'import large'"
timed = true

[[command]]
id = "save"
build = "mkdir -p build"
run = "dd if=/dev/zero of=build/out bs=4k count=50 oflag=dsync status=none"
timed = true

[benchmarks."*"]
samples = 3
"""
SHARED = 'shared = ["data/"]\n'
SUITES = {
    "OpenCL": {"kernels/bench_square.py": OPENCL, "kernels/square.cl": KERNEL},
    "NumPy": {"kernels/bench_arrays.py": NUMPY},
    "commands": {"bench.toml": SHARED + COMMANDS},
}
COMMON = {
    ".gitignore": "data/\nbuild/\n__pycache__/\n",
    "bench.toml": SHARED,
    "README.md": "A project.\n",
    "words.txt": "a b c\n" * 10_000,
    "large.py": "".join(f"def f{i}(a):\n    return [a * {i}]\n" for i in range(300)),
}
MESS = {
    "README.md": "A project, described anew.\n",
    "notes.md": "Not yet added.\n",
    "data/size.txt": "50000",
    "build/out": "left over",
}


def messy(project: Path, files: dict[str, str]) -> Path:
    scratch_project.write(project, COMMON | files)
    scratch_project.commit(project)
    scratch_project.write(project, MESS)
    subprocess.run(["git", "config", "core.autocrlf", "true"], cwd=project, check=True)
    compileall.compile_dir(project, quiet=1)
    return project


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=60)
    parser.add_argument("--time-budget", default="4", help="seconds, as `run` takes them")
    options = parser.parse_args()
    alarms: Counter[str] = Counter()
    outcomes: Counter[str] = Counter()
    began = time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        projects = {name: messy(Path(folder, name), files) for name, files in SUITES.items()}
        if os.access("/dev/shm", os.W_OK):
            os.environ["TMPDIR"] = "/dev/shm"
        for name in itertools.islice(itertools.cycle(projects), options.runs):
            flags = ("--measure-all", "--time-budget", options.time_budget)
            status, report = scratch_project.gate(projects[name], *flags)
            found = [row["outcome"] for row in report["benchmarks"]]
            outcomes.update(found)
            alarms[name] += bool(status or set(found) - {"unchanged", "inconclusive"})
            print(f"{report['seconds']:5.1f} s  {name}: {report['reason']}", file=sys.stderr)
    print(f"Runs that failed, or called anything changed or not compared: {dict(alarms)}")
    print(f"In all: {alarms.total()} of {options.runs}, in {time.monotonic() - began:.0f} s")
    print(f"Comparisons: {dict(outcomes)}")


if __name__ == "__main__":
    main()

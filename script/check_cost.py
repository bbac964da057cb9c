#!/usr/bin/env python3
"""Measures the time that checking results on other inputs adds to a verdict.

Every kernel of a project gets a new comment, and the gate runs with those checks and without.
"""

import argparse
import secrets
import statistics
import sys
import tempfile
from pathlib import Path

import scratch_project

from bench_action.run.loop import gather
from bench_action.schedule.request import Request

NUMPY_KERNELS = """\
import numpy as np


def softmax(x):
    e = np.exp(x - x.max(axis=1, keepdims=True))
    return e / e.sum(axis=1, keepdims=True)


def gram(x):
    return x @ x.T


def running_sum(x):
    return np.cumsum(x, axis=1)
"""
NUMPY_SUITE = """\
import ops
from bench_action import Case, benchmark


@benchmark(sweep={"op": ["softmax", "gram", "running_sum"]}, params={"rows": 512, "columns": 1024})
def numpy(b, op, rows, columns):
    x, work = b.random((rows, columns)), getattr(ops, op)
    return Case(run=lambda: work(x.host), reference=lambda: work(x.exact))
"""


def write(kind: str, project: Path) -> list[Path]:
    """Returns the files of the kernels."""
    if kind == "opencl":
        scratch_project.add_builtin_suite(project)
        return list(project.glob("kernels/**/*.cl"))
    if kind == "numpy":
        files = {"ops.py": NUMPY_KERNELS, "kernels/bench_ops.py": NUMPY_SUITE}
    else:
        from cuda_accuracy import KERNELS, SUITE

        files = {"settle.py": KERNELS, "kernels/bench_settle.py": SUITE}
    scratch_project.write(project, files)
    return list(project.glob("*.py"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", choices=["opencl", "numpy", "cuda"])
    parser.add_argument("--device")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        project = Path(folder)
        kernels = {file: file.read_text() for file in write(options.project, project)}
        scratch_project.commit(project)

        def seconds(tries_other_inputs: bool) -> float:
            for file, text in kernels.items():
                mark = "#" if file.suffix == ".py" else "//"
                file.write_text(f"{text}\n{mark} {secrets.token_hex()}\n")
            request = Request(
                project,
                device=options.device,
                against="main",
                tries_other_inputs=tries_other_inputs,
            )
            evidence, _ = gather(request)
            if broken := [record for record in evidence.head.benchmarks if record.is_broken]:
                sys.exit(f"{broken[0].id}: {broken[0].message}")
            return evidence.seconds

        seconds(True)  # fills the compilers' caches for the base
        pairs = [(seconds(False), seconds(True)) for _ in range(options.repeats)]
    without, whole = map(statistics.median, zip(*pairs, strict=True))
    print(f"{options.project}: {without:.1f} s without, {whole:.1f} s with: ", end="")
    print(f"{whole / without - 1:+.0%}  {pairs}")


if __name__ == "__main__":
    main()

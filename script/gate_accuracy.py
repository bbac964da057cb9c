#!/usr/bin/env python3
"""Counts the gate's false alarms and catches, live. docs/figures.md has the figures.

unchanged: the core suite against itself, everything measured.
slowed:    kernels whose loop is edited to do a known share more, against the commit before.
scaled:    the core suite, with a share added to one benchmark's samples as they arrive from the
           head, so that the kernels' own noise and the budget decide.
stored:    the unchanged core suite against its last run's baseline, with ten runs of history.
"""

import argparse
import contextlib
import itertools
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import scratch_project

from bench_action.policy import Policy
from bench_action.results import storage
from bench_action.results.model import Evidence
from bench_action.run.loop import gather, listing
from bench_action.schedule.request import Request
from bench_action.sources.functions.attempt import Attempt
from bench_action.verdict.judge import judge
from bench_action.verdict.model import Report

HISTORY = 10

# Streams through memory and multiplies, on one core after another, in bursts of up to a second.
NEIGHBOUR = """
import random, time, numpy as np
rng, big, small = random.Random(0), np.ones(8_000_000), np.ones((200, 200))
while True:
    work = rng.choice([lambda: np.add(big, 1, out=big), lambda: small @ small])
    end = time.monotonic() + rng.random()
    while time.monotonic() < end:
        work()
    time.sleep(rng.random())
"""
KERNELS = """\
#define STEPS 100
#define FOLD(v) ((v).x + (v).y + (v).z + (v).w)

__kernel void arithmetic(__global const float4 *x, __global float *out, uint inner)
{
    float4 v = x[get_global_id(0)];
    const float4 half_of_it = v * 0.5f;
    for (uint i = 0; i < STEPS * inner; i++)
        v = fma(v, (float4)(0.5f), half_of_it);
    out[get_global_id(0)] = FOLD(v);
}

__kernel void ones(__global float4 *rows) { rows[get_global_id(0)] = 1; }

// Every row holds the same values, so reading more of them changes only the time.
__kernel void memory(__global const float4 *rows, __global float *out, uint inner)
{
    const size_t width = get_global_size(0) * inner;
    float4 sum = 0;
    for (uint row = 0; row < STEPS; row++)
        for (uint i = 0; i < inner; i++)
            sum += rows[row * width + get_global_id(0) * inner + i];
    out[get_global_id(0)] = FOLD(sum) / STEPS;
}
"""
SUITE = """\
import numpy as np
from bench_action import Case, benchmark


@benchmark(sweep={"size": [1, 2, 4, 16, 64]})
def arithmetic(b, size):
    items, group, inner = (132 * 1024, 256, 32 * size) if b.device.is_gpu else (64, 1, 16 * size)
    x, out, k = b.random((items, 4)), b.output(items), b.opencl("steps.cl")
    launch = k.arithmetic[items, group]
    return Case(run=lambda: launch(x, out, inner), output=out, reference=lambda: x.exact.sum(1))


@benchmark(sweep={"size": [1, 2, 3, 4, 6]})
def memory(b, size):
    items, group, inner = (32_768 * (size + 3), 256, 1) if b.device.is_gpu else (8, 1, 256 * size)
    rows, out, k = b.scratch((110, items * inner, 4)), b.output(items), b.opencl("steps.cl")
    k.ones[rows.size // 4](rows)
    launch = k.memory[items, group]
    right = np.full(items, 4.0 * inner)
    return Case(run=lambda: launch(rows, out, inner), output=out, reference=lambda: right)
"""


@contextlib.contextmanager
def neighbour(is_wanted: bool) -> Iterator[None]:
    process = subprocess.Popen([sys.executable, "-c", NEIGHBOUR]) if is_wanted else None
    try:
        yield
    finally:
        if process:
            process.kill()
            process.wait()


def recording(request: Request) -> Evidence:
    """With its policy written in, so that it can be kept and judged again."""
    evidence, policy = gather(request)
    base = policy.base.written_into(evidence.base) if policy.base else evidence.base
    head = policy.head.written_into(evidence.head)
    return evidence.but(base=base, head=head, threshold=policy.threshold)


def paired(request: Request) -> Iterator[Evidence]:
    while True:
        yield recording(replace(request, against="main", measure_all=True))


def scaled(request: Request, percent: int) -> Iterator[Evidence]:
    """Of the benchmarks whose threshold is under the slowdown. The evidence holds that one."""
    note_samples, request = Attempt.note_samples, replace(request, against="main", measure_all=True)

    def noted(attempt: Attempt, samples: list[float], *rest: Any) -> None:
        is_slowed = (attempt.side, attempt.record.id) == ("head", id)
        note_samples(attempt, [x * (1 + is_slowed * percent / 100) for x in samples], *rest)

    ids = [
        b.id
        for b in listing(request).benchmarks
        if (request.flags.threshold or b.threshold) < percent
    ]
    for id in itertools.cycle(random.sample(ids, len(ids))):
        with mock.patch.object(Attempt, "note_samples", noted):
            found = recording(request)
        base, head = (side.but(benchmarks=[side.by_id()[id]]) for side in (found.base, found.head))
        yield found.but(base=base, head=head.but(deselected=[*found.head.known_ids()]))


def stored(request: Request) -> Iterator[Evidence]:
    """Each run becomes the next one's baseline, as on a main branch."""
    path = request.cwd / "baseline.json"
    while True:
        known = [path] if path.exists() else []
        evidence = recording(replace(request, baselines=known, for_baseline=True))
        storage.save(evidence.head.but(history=evidence.history[1 - HISTORY :]), path)
        if len(evidence.history) == HISTORY:
            yield evidence


def runs(project: Path, options: argparse.Namespace) -> Iterator[Report]:
    request = Request(cwd=project, device=options.device, flags=Policy(threshold=options.threshold))
    sources = {"stored": stored, "scaled": partial(scaled, percent=options.percent)}
    source = sources.get(options.code, paired)(request)
    deadline = time.monotonic() + 60 * options.minutes
    for number, evidence in zip(range(options.runs), source, strict=False):
        if options.keep:
            storage.save(evidence, options.keep / f"{time.time():.0f}-{number}.json")
        report = judge(evidence)
        print(f"{report.seconds:5.1f} s  {report.reason}", file=sys.stderr, flush=True)
        yield report
        if time.monotonic() > deadline:
            return


def summarise(reports: list[Report], is_unchanged: bool) -> None:
    rows = [row for report in reports for row in report.benchmarks]
    slower = [row.is_blamed for row in rows]
    alarms = sum(any(r.is_blamed for r in x.benchmarks) for x in reports)
    covered = sum(bool(r.interval and r.interval[0] <= 0 <= r.interval[1]) for r in rows)
    seconds = [report.seconds or 0 for report in reports]
    print(reports[0].device)
    print(f"Runs with something called slower: {alarms} of {len(reports)}")
    print(f"Comparisons called slower: {sum(slower)} of {len(rows)}")
    if is_unchanged:  # a longer loop's true change in time is not known exactly
        print(f"Intervals that hold 0: {covered} of {len(rows)}")
    print(f"Inconclusive: {sum(row.outcome == 'inconclusive' for row in rows)} of {len(rows)}")
    print(f"Threshold as applied: median {statistics.median(r.threshold for r in rows):.0f}%")
    print(f"Seconds a run: median {statistics.median(seconds):.1f}, most {max(seconds):.1f}")
    for id in dict.fromkeys(row.id for row in rows):
        own = [row for row in rows if row.id == id and row.head]
        micros = statistics.median(row.head.median for row in own) / 1e3
        change = statistics.median(row.change for row in own)
        rounds = statistics.median(row.rounds for row in own)
        outcomes = dict(Counter(row.outcome for row in own))
        print(f"  {id:16} {micros:9.1f} µs {change:+7.2%} {rounds:4.0f} rounds  {outcomes}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("code", choices=["unchanged", "slowed", "scaled", "stored"])
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--minutes", type=float, default=600, help="start no run after this long")
    parser.add_argument("--percent", type=int, default=10, choices=range(1, 11))
    parser.add_argument("--threshold", type=float)
    parser.add_argument("--device")
    parser.add_argument("--neighbour", action="store_true", help="run beside a busy process")
    parser.add_argument("--keep", type=Path, help="a folder for gate_replay.py's recordings")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, neighbour(options.neighbour):
        project, percent = Path(name), options.percent * (options.code == "slowed")
        if percent:
            files = {"kernels/steps.cl": KERNELS, "kernels/bench_steps.py": SUITE}
            scratch_project.write(project, files)
        else:
            scratch_project.add_builtin_suite(project)
        scratch_project.commit(project)
        if percent:
            slowed = KERNELS.replace("STEPS 100", f"STEPS {100 + percent}")
            scratch_project.write(project, {"kernels/steps.cl": slowed})
        summarise(
            list(runs(project, options)), is_unchanged=options.code in ("unchanged", "stored")
        )


if __name__ == "__main__":
    main()

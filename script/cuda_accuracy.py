#!/usr/bin/env python3
"""Shows on a CUDA GPU that the gate catches slowed kernels and passes unchanged ones.

It commits a project of Triton, torch and raw CUDA kernels, makes half of the benchmarks do 10%
more work, and runs `bench-action run --against main`; then it runs the unchanged project.
It checks that forked rounds are independent, that the timer leaves out a slow host, and that a
cold cache costs time.
Needs torch, Triton and CuPy. Exits 0 if every verdict was right.
"""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

from scratch_project import commit, gate, write

KERNELS = '''\
import cupy
import torch
import triton
import triton.language as tl

STEPS = {"same": 100, "slowed": 100}


@triton.jit
def _settle(x, out, steps, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    target = tl.load(x + at)
    value = tl.zeros_like(target)
    for _ in range(steps):
        value = 0.5 * value + target
    tl.store(out + at, value)


_RAW = cupy.RawKernel("""
extern "C" __global__ void settle(const float *x, float *out, int steps) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    float value = 0, target = x[i];
    for (int step = 0; step < steps; step++)
        value = 0.5f * value + target;
    out[i] = value;
}""", "settle")


# Each iterates value = value / 2 + x, which settles at 2 x: more steps change only the time.
def with_triton(x, out, kind):
    _settle[(len(x) // 1024,)](x, out, 16 * STEPS[kind], BLOCK=1024)


def with_cuda(x, out, kind):
    _RAW((len(x) // 256,), (256,), (x, out, cupy.int32(16 * STEPS[kind])))


def with_torch(x, out, kind):
    out.copy_(x)
    for _ in range(STEPS[kind] // 5 - 1):
        torch.add(x, out, alpha=0.5, out=out)
'''
SUITE = """\
import settle
from bench_action import Case, benchmark

SWEEP = {"how": ["triton", "torch", "cuda"], "kind": ["same", "slowed"]}


@benchmark(id="{how}_small_{kind}", sweep=SWEEP, params={"n": 1 << 18})
@benchmark(id="{how}_large_{kind}", sweep=SWEEP, params={"n": 1 << 22})
@benchmark(id="{how}_cold_{kind}", sweep=SWEEP, params={"n": 1 << 20}, cache="cold")
def doubling(b, how, kind, n):
    x, out = b.random(n), b.output(n)
    on_gpu = b.cupy if how == "cuda" else b.torch
    launch, arguments = getattr(settle, f"with_{how}"), (on_gpu(x), on_gpu(out), kind)
    return Case(run=lambda: launch(*arguments), output=out, reference=lambda: 2 * x.exact)
"""
TIMER_SUITE = """\
import time

from bench_action import Case, benchmark


@benchmark(id="warm")
@benchmark(id="cold", cache="cold")
@benchmark(id="slow_host", params={"pause": 0.01})
def total(b, pause=0.0):
    x = b.random(1 << 22)
    values = b.torch(x)
    return Case(run=lambda: time.sleep(pause) or values.sum(), reference=x.exact.sum)
"""


def timer_is_right(project: Path) -> bool:
    (project / "kernels/bench_settle.py").unlink()
    write(project, {"kernels/bench_timer.py": TIMER_SUITE})
    commit(project)
    times = {
        row["id"]: row["head"]["median"] for row in gate(project, "--measure-all")[1]["benchmarks"]
    }
    print(*(f"  {id:20} {time / 1000:8.1f} µs" for id, time in times.items()), sep="\n")
    return times["cold"] > times["warm"] and times["slow_host"] < 5e6


def rounds_are_independent(project: Path, rounds: int) -> bool:
    """Forked rounds of unchanged code: none may follow the last, and no side may keep a lead."""
    write(project, {"settle.py": KERNELS})
    rows = gate(project, "--measure-all", "--rounds", str(rounds))[1]["benchmarks"]
    sides = ((row["base"]["medians"], row["head"]["medians"]) for row in rows)
    shifts = [[new / old for old, new in zip(*pair, strict=True)] for pair in sides]
    lag = statistics.fmean(statistics.correlation(x[:-1], x[1:]) for x in shifts)
    small = sum(row["p_value"] < 0.05 for row in rows)
    print(f"\n{rounds} rounds: a mean correlation of {lag:+.2f} from one round to the next")
    least = min(row["p_value"] for row in rows)
    print(f"  {small} of {len(rows)} p-values are under 0.05, the least {least:.2g}")
    print(f"  the largest change is {max(abs(row['change']) for row in rows):.2%}")
    return abs(lag) < 0.2 and all(row["outcome"] != "regressed" for row in rows)


def trial(project: Path, is_slowed: bool) -> bool:
    kernels = KERNELS.replace('"slowed": 100', '"slowed": 110') if is_slowed else KERNELS
    write(project, {"settle.py": kernels})
    status, report = gate(project, "--measure-all")
    is_right = status == is_slowed
    print(f"\n{'Slowed' if is_slowed else 'Unchanged'}: exit {status} in {report['seconds']} s")
    for row in report["benchmarks"]:
        if row["change"] is None:
            print(f"  {row['id']}: {row['message'] or row['note']}\n{row['log'] or ''}")
        else:
            print(
                f"  {row['id']:20} {row['base']['median'] / 1000:8.1f} µs {row['change']:+7.2%}"
                f"  {row['outcome']} in {row['rounds']} rounds"
            )
        is_slower = is_slowed and row["id"].endswith("slowed")
        is_right &= row["outcome"] == ("regressed" if is_slower else "unchanged")
    print(f"  on {report['device']['name']}, driver {report['device']['driver']}", flush=True)
    return is_right


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--slowed", type=int, default=1, help="runs with slowed kernels")
    parser.add_argument("--unchanged", type=int, default=1, help="runs of the unchanged project")
    parser.add_argument("--rounds", type=int, default=30, help="of the test of independence, or 0")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        project = Path(folder)
        write(project, {"settle.py": KERNELS, "kernels/bench_settle.py": SUITE})
        commit(project)
        plan = [True] * options.slowed + [False] * options.unchanged
        right = [trial(project, is_slowed) for is_slowed in plan]
        right += [rounds_are_independent(project, options.rounds)] if options.rounds > 2 else []
        right.append(timer_is_right(project))
    print(f"\n{sum(right)} of {len(right)} runs were right throughout")
    return int(not all(right))


if __name__ == "__main__":
    sys.exit(main())

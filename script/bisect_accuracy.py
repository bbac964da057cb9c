"""How often `bench-action bisect` names the commit of a +10% step among 32 commits.

    python script/bisect_accuracy.py [--trials 20] [--commits 32] [--step 10] [--device cpu]

Every commit edits the kernel's file, so none is cleared by its fingerprint: each answer comes from
timing. The script exits 1 unless 95% of the trials are right.
"""

import argparse
import json
import random
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

# A chain of dependent operations, so that its time is proportional to its length.
KERNEL = """\
// Revision {revision}
__kernel void settle(__global const float *x, __global float *out)
{{
    const size_t i = get_global_id(0);
    const float target = x[i];
    float value = 0;
    for (int step = 0; step < {steps}; step++)
        value = 0.5f * (value + target);
    out[i] = value;
}}
"""
SUITE = """\
import numpy as np
from bench_action import Bench, Case, benchmark


@benchmark
def settle(b: Bench, n: int = 512) -> Case:
    x, out = b.random(n, np.float32), b.output(n, np.float32)
    k = b.opencl("settle.cl")
    return Case(run=lambda: k.settle[(n,), (32,)](x, out), output=out, reference=lambda: x.exact)
"""
STEPS = 1000


def repository(folder: Path, commits: int, culprit: int, percent: float) -> list[str]:
    """A good commit and `commits` more, of which number `culprit`, from 1, is the slow one."""

    def git(*arguments: str) -> str:
        identity = ("-c", "user.name=bench-action", "-c", "user.email=bench-action@localhost")
        command = ["git", *identity, "-c", "commit.gpgSign=false", *arguments]
        return subprocess.run(
            command, cwd=folder, check=True, capture_output=True, text=True
        ).stdout

    git("init")
    (folder / "kernels").mkdir()
    (folder / "kernels/bench_settle.py").write_text(SUITE)
    for revision in range(commits + 1):
        steps = round(STEPS * (1 + percent / 100)) if revision >= culprit else STEPS
        (folder / "kernels/settle.cl").write_text(KERNEL.format(revision=revision, steps=steps))
        git("add", ".")
        git("commit", "-m", f"Revision {revision}")
    return git("rev-list", "--reverse", "HEAD").split()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--commits", type=int, default=32)
    parser.add_argument("--step", type=float, default=10, help="percent")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng = random.Random(options.seed)
    right, wrong, times = 0, 0, []
    for trial in range(1, options.trials + 1):
        culprit = rng.randint(1, options.commits)
        with tempfile.TemporaryDirectory() as folder:
            hashes = repository(Path(folder), options.commits, culprit, options.step)
            command = [sys.executable, "-m", "bench_action", "bisect", "--filter", "settle"]
            command += ["--good", hashes[0], "--device", options.device, "--format", "json"]
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if not done.stdout:
            sys.exit(done.stderr)
        found = json.loads(done.stdout)
        named = found["culprit"] and hashes.index(found["culprit"]["hash"])
        right += named == culprit
        wrong += named not in (None, culprit)
        times.append(found["seconds"])
        rounds = "+".join(str(step["rounds"]) for step in found["steps"])
        print(
            f"trial {trial}: planted {culprit}, named {named} ({found['outcome']}), total "
            f"{found['total']:+.1%}, rounds {rounds}, {found['seconds']:.0f} s",
            flush=True,
        )
    print(
        f"right in {right} of {options.trials}, blamed another commit in {wrong}; "
        f"median {statistics.median(times):.0f} s"
    )
    return 0 if right >= 0.95 * options.trials else 1


if __name__ == "__main__":
    sys.exit(main())

#!/usr/bin/env python3
"""Times the gate on examples/triton, beside one plain pass of that suite. Needs a CUDA GPU.

A plain pass is `bench-action run --rounds 1` with no variations: each benchmark is set up, tuned,
checked and timed once. An untimed pass first fills the compilers' caches, as a runner's are.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from scratch_project import commit, gate, write

EXAMPLE = Path(__file__).resolve().parent.parent / "examples/triton"
FORWARD = "    _put(y, _shares(x, n, BLOCK), n, BLOCK)\n"
SLOWER = """\
    shares = _shares(x, n, BLOCK)
    for _ in range(8):
        shares /= tl.sum(shares)
    _put(y, shares, n, BLOCK)
"""
CHANGES = {
    "readme": {"README.md": lambda text: text + "More words.\n"},
    "comment": {
        f"ops/{name}.py": lambda text: f"# A comment, at {time.time()}.\n{text}"
        for name in ("gates", "matmul", "rows")
    },
    "kernel": {"ops/rows.py": lambda text: text.replace(FORWARD, SLOWER)},
}
LARGE = """\
import torch
from bench_action import Case, benchmark

@benchmark(needs="cuda", vary=False)
def logits(b):
    x = b.torch(b.random((8192, 128_256), "bf16"))
    return Case(run=lambda: x.softmax(1), reference=lambda: x.float().softmax(1))
"""


def large(project: Path) -> None:
    """What a round of a billion elements costs."""
    write(project, {"large/bench_large.py": LARGE})
    commit(project)
    reports = [gate(project, "large", "--measure-all", "--rounds", str(n))[1] for n in (2, 6)]
    two, six = (report["seconds"] for report in reports)
    print(
        f"large: two paired rounds take {two:.1f} s, and each further one {(six - two) / 4:.1f} s"
    )


def plain_pass(project: Path) -> float:
    suite = project / "benchmarks/bench_ops.py"
    text = suite.read_text()
    suite.write_text(text.replace("sweep=SWEEP", "sweep=SWEEP, vary=False"))
    started, command = time.monotonic(), [sys.executable, "-m", "bench_action", "run"]
    done = subprocess.run([*command, "--rounds", "1"], cwd=project, capture_output=True, text=True)
    suite.write_text(text)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return time.monotonic() - started


def trial(project: Path, name: str, plain: float) -> bool:
    """Returns whether exactly the changed kernel's benchmarks were blamed."""
    before = {file: (project / file).read_text() for file in CHANGES[name]}
    for file, change in CHANGES[name].items():
        (project / file).write_text(change(before[file]))
    started = time.monotonic()
    rows = gate(project)[1]["benchmarks"]
    seconds = time.monotonic() - started
    for file, text in before.items():
        (project / file).write_text(text)
    outcomes = Counter("identical" if row["identical"] else row["outcome"] for row in rows)
    print(f"{name}: {seconds:.1f} s, {seconds / plain:.2f} plain passes; {dict(outcomes)}")
    for row in (row for row in rows if not row["identical"]):
        print(f"  {row['id']}: {row['outcome']} in {row['rounds']} rounds.", *row["causes"])
    blamed = {row["id"].partition("_")[0] for row in rows if row["objection"]}
    return blamed == ({"softmax"} if name == "kernel" else set())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("changes", nargs="*", metavar="CHANGE", help=f"of {', '.join(CHANGES)}")
    parser.add_argument("--large", action="store_true", help="time rounds of one large array too")
    options = parser.parse_args()
    changes = options.changes or list(CHANGES)
    if unknown := set(changes) - CHANGES.keys():
        parser.error(f"there is no change called {min(unknown)}")
    with tempfile.TemporaryDirectory() as folder:
        project = Path(shutil.copytree(EXAMPLE, Path(folder, "project")))
        (project / "README.md").write_text("Operators.\n")
        (project / ".gitignore").write_text("__pycache__\n")
        commit(project)
        cold, plain = plain_pass(project), plain_pass(project)
        print(f"A plain pass: {plain:.1f} s, and {cold:.1f} s the first time", flush=True)
        right = [trial(project, name, plain) for name in changes]
        if options.large:
            large(Path(folder, "large"))
    return int(not all(right))


if __name__ == "__main__":
    sys.exit(main())

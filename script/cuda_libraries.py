#!/usr/bin/env python3
"""Times the gate on work that is slow to start on a CUDA GPU. Needs torch, and JAX for `jax`.

`entropy` measures five cross-entropy benchmarks that wait for the GPU, and `jax` one product.
`--liger` takes a clone of Liger-Kernel that `init` has set up, with those files committed on main.
Its reach is stored. Then two changes that reach no script are judged, and two slower kernels.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from scratch_project import commit, gate, write

ENTROPY = """\
import torch
from bench_action import Case, benchmark

@benchmark(id="entropy_{rows}", sweep={"rows": [64, 256, 1024, 2048, 4096]}, needs="cuda")
def entropy(b, rows):
    x = b.torch(b.random((rows, 32_000)))
    labels = torch.arange(rows, device=x.device)
    return Case(
        run=lambda: torch.nn.functional.cross_entropy(x, labels).item(),
        reference=lambda: -x.double().log_softmax(1)[labels, labels].mean().item(),
    )
"""
PRODUCT = """\
import jax
from bench_action import Case, benchmark

multiply = jax.jit(lambda a, b: jax.numpy.matmul(a, b, precision="highest"))

@benchmark
def product(b):
    x, y = b.random((2048, 2048)), b.random((2048, 2048))
    on_gpu = jax.numpy.asarray(x.host), jax.numpy.asarray(y.host)
    return Case(run=lambda: multiply(*on_gpu), reference=lambda: x.exact @ y.exact)
"""
SUITES = {"entropy": ENTROPY, "jax": PRODUCT}
STORES = {
    "ops/layer_norm.py": "tl.store(row_Y_ptr + col_offsets, Y_f32.to(X_row.dtype), mask=mask)",
    "ops/rms_norm.py": "tl.store(y_base + col_offsets, Y_row, mask=mask)",
}


def judge(title: str, project: Path, *flags: str) -> None:
    started = time.monotonic()
    report = gate(project, *flags)[1]
    rows = report["benchmarks"]
    print(f"{title}: {time.monotonic() - started:.1f} s on {report['device']['name']}")
    print(f"  {report['reason']}; at most {max(row['rounds'] or 0 for row in rows)} rounds")
    blamed = Counter(row["id"].partition("::")[0] for row in rows if row["fails"])
    print(*(f"  {count} blamed in {file}" for file, count in blamed.items()), sep="\n")
    print(*(f"  {warning:.300}" for warning in report["warnings"]), sep="\n", flush=True)


def judge_edit(title: str, clone: Path, name: str, old: str, new: str) -> None:
    text = (file := clone / "src/liger_kernel" / name).read_text()
    assert old in text
    file.write_text(text.replace(old, new, 1))
    try:
        judge(title, clone)
    finally:
        file.write_text(text)


def liger(clone: Path, is_stored: bool) -> None:
    if not is_stored:
        started, command = time.monotonic(), [sys.executable, "-m", "bench_action", "list"]
        subprocess.run(command, cwd=clone, stdout=subprocess.DEVNULL)  # some scripts fail
        print(f"Storing the reach: {time.monotonic() - started:.0f} s", flush=True)
    file, end = "transformers/auto_model.py", "    return config\n"
    judge_edit("A comment", clone, file, end, f"    # a comment\n{end}")
    judge_edit("A function that only tests call", clone, file, end, f"    pass\n{end}")
    for file, store in STORES.items():
        slower = f"for _again in range(12):\n        {store}\n        tl.debug_barrier()"
        judge_edit(f"A kernel in {file}", clone, file, store, slower)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="entropy|jax")
    parser.add_argument("--liger", type=Path, metavar="CLONE")
    parser.add_argument("--stored", action="store_true", help="its reach is stored already")
    options = parser.parse_args()
    for name in options.suites:
        with tempfile.TemporaryDirectory() as folder:
            write(Path(folder), {"kernels/bench_it.py": SUITES[name]})
            commit(Path(folder))
            judge(name, Path(folder), "--measure-all")
    if options.liger:
        liger(options.liger, options.stored)


if __name__ == "__main__":
    main()

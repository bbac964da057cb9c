#!/usr/bin/env python3
"""How many wrong edits fail, and how many rewrites need a label, with and without a reference.

script/recorded_accuracy.py numpy torch --jobs 2
"""

import argparse
import itertools
import json
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from mutants import formulas

IMPORTS = {"numpy": "import numpy as np\n", "torch": "import torch, torch.nn.functional as F\n"}
SHAPES = "(32, 256), (32, 256), (256,)"
DRAWN = "x, y, w = (wrap(np.random.rand(*shape).astype('f4')) for shape in ({shapes}))\n"
CASES = {
    "pytest": "def test_{name}(benchmark):\n    {drawn}    benchmark(library.{name}, x, y, w)\n",
    "asv": "def time_{name}():\n    {drawn}    library.{name}(x, y, w)\n",
    "reference": """
@benchmark(id="{name}")
def bench_{name}(b, rows: int = 32, n: int = 256, s: float = 1.0):
    x, y, w = (wrap(b.random(shape).host) for shape in ((rows, n), (rows, n), (n,)))
    def reference(x, y, w):
        return {formula}
    wide = lambda: reference(*(wrap(np.asarray(v, 'f8')) for v in (x, y, w)))
    return Case(run=lambda: library.{name}(x, y, w, s), reference=wide)
""",
}
# One run judges all the edits, so it gets the time that each would have had alone.
UNHURRIED = """
import runpy
from bench_action.checks.recorded import budget
budget.VARYING_S *= {count} / budget.FAR
runpy.run_module("bench_action", run_name="__main__")
"""
FILES = {
    "pytest": "tests/test_it.py",
    "asv": "benchmarks/it.py",
    "reference": "kernels/bench_it.py",
}


def failing(library: str, suite: str, edit: int) -> dict[str, str]:
    """The functions that fail the gate, with every formula replaced by its edit number `edit`."""
    table = getattr(formulas, library.upper())
    wrap = "torch.from_numpy" if library == "torch" else "lambda array: array"
    text = f"{IMPORTS[library]}import numpy as np, library\nwrap = {wrap}\n"
    text += "from bench_action import Case, benchmark\n" if suite == "reference" else ""
    for name, (formula, *_) in table.items():
        text += CASES[suite].format(name=name, formula=formula, drawn=DRAWN.format(shapes=SHAPES))
    with tempfile.TemporaryDirectory() as scratch:
        root, file = Path(scratch), Path(scratch, FILES[suite])
        file.parent.mkdir()
        file.write_text(text)
        named = f"{suite}:{file.parent.name}".removeprefix("reference:")
        (root / "bench.toml").write_text(
            f'suite = "{named}"\nthreshold = 9000\npython_path = "."\n'
        )
        git = ["git", "-C", scratch, "-c", "user.name=a", "-c", "user.email=a@example.com"]
        subprocess.run([*git, "init", "-q"], check=True)
        for version in (0, edit):
            code = (
                f"def {n}(x, y, w, s=1.0):\n    return {f[version]}\n" for n, f in table.items()
            )
            (root / "library.py").write_text(IMPORTS[library] + "".join(code))
            subprocess.run([*git, "add", "-A"], check=True)
            subprocess.run([*git, "commit", "-qm", "Edit"], check=True)
        command = ["-c", UNHURRIED.format(count=len(table)), "run", "--against=HEAD^"]
        command += ["--rounds=1", "--format=json"]
        done = subprocess.run([sys.executable, *command], cwd=root, capture_output=True, text=True)
    assert done.stdout, done.stderr
    rows = (row for row in json.loads(done.stdout)["benchmarks"] if row["fails"])
    prefixes = ("tests/test_it.py::test_", "it.time_")
    return {
        row["id"].removeprefix(prefixes[0]).removeprefix(prefixes[1]): row["message"]
        if row["status"] == "failed"
        else row["note"]
        for row in rows
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("libraries", nargs="+", choices=list(IMPORTS))
    parser.add_argument("--suites", nargs="+", choices=list(CASES), default=list(CASES))
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    runs = list(itertools.product(options.libraries, options.suites, (1, 2)))
    with ThreadPoolExecutor(options.jobs) as pool:
        results = pool.map(lambda run: failing(*run), runs)
        for (library, suite, edit), failed in zip(runs, results, strict=True):
            names = getattr(formulas, library.upper())
            kind = "wrong edits" if edit == 1 else "rewrites"
            print(f"{library}, {suite}: {len(failed)} of {len(names)} {kind} fail", flush=True)
            for name in (name for name in names if (name in failed) == (edit == 2)):
                print(f"    {name}: {failed.get(name, 'passes'):.300}")


if __name__ == "__main__":
    main()

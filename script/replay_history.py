#!/usr/bin/env python3
"""Judges commits of a library's history by its unit tests alone, with `tests:`.

    script/replay_history.py CLONE tests --fixes A B --others C D --setup 'make' --python PYTHON

A fix is reverted: the base is the fix, the head its parent, and both have the parent's tests, which
let the bug through. Any other commit is judged against its parent, and should pass.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

PATIENT = """
import runpy
from bench_action.checks.recorded import budget
for name in ("RECORDING_S", "REPLAYING_S", "VARYING_S"):
    setattr(budget, name, {} * getattr(budget, name))
runpy.run_module("bench_action", run_name="__main__")
"""


def git(folder: Path, *words: str) -> None:
    identity = ["-c", "user.name=replay", "-c", "user.email=replay@example.com"]
    subprocess.run(["git", *identity, *words], cwd=folder, check=True, capture_output=True)


def judge(options: argparse.Namespace, commit: str) -> str:
    is_fix, parent = commit in options.fixes, f"{commit}^"
    settings = {"suite": f"tests:{options.tests}", "setup": options.setup, "python": options.python}
    config = "".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items() if value)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "library"
        git(Path(scratch), "clone", "-qn", "--shared", str(options.clone.resolve()), "library")
        git(folder, "checkout", "-qb", "replayed", parent)
        for name in (commit, parent) if is_fix else (parent, commit):
            git(folder, "read-tree", "-u", "--reset", name)
            if is_fix:
                git(folder, "restore", "--source", parent, "--", options.tests)
            (folder / "bench.toml").write_text(config)
            if options.add:
                shutil.copytree(options.add, folder, dirs_exist_ok=True)
            git(folder, "add", "-A")
            git(folder, "commit", "-q", "--allow-empty", "-m", name)
        started = time.monotonic()
        command = [
            "-c",
            PATIENT.format(options.patience),
            "run",
            "--against=HEAD^",
            "--format=json",
        ]
        done = subprocess.run(
            [sys.executable, *command], cwd=folder, capture_output=True, text=True
        )
    seconds = time.monotonic() - started
    if done.returncode > 1 or not done.stdout:
        return f"{commit}  error  {done.stderr[-600:]}"
    report = json.loads(done.stdout)
    if done.returncode and not report["policy"]:
        return f"{commit}  error  {report['reason']:.600}"
    words = ("missed", "caught") if is_fix else ("passed", "BLAMED")
    details = [f"{change['subject']} {change['text']}" for change in report["policy"][:2]]
    if options.verbose:
        details += [
            f"{row['id']}: {row['note']}" for row in report["benchmarks"] if not row["fails"]
        ]
        details += report["warnings"]
    first = f"{commit}  {words[done.returncode]}  {seconds:.0f} s  {report['reason']:.100}"
    return "\n    ".join([first, *details])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path)
    parser.add_argument("tests", help="the folder of unit tests")
    parser.add_argument("--fixes", nargs="*", default=[])
    parser.add_argument("--others", nargs="*", default=[])
    parser.add_argument("--add", type=Path, help="a folder of files that both sides get")
    parser.add_argument("--setup", help="the command that builds each side")
    parser.add_argument("--python", help="an interpreter with the library's dependencies")
    parser.add_argument("--patience", type=float, default=1, help="scales the time budgets")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--verbose", action="store_true")
    options = parser.parse_args()
    with ThreadPoolExecutor(options.jobs) as pool:
        commits = [*options.fixes, *options.others]
        for text in pool.map(lambda commit: judge(options, commit), commits):
            print(text, flush=True)


if __name__ == "__main__":
    main()

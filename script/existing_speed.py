#!/usr/bin/env python3
"""Times verdicts on suites that were written for asv and pytest.

    script/existing_speed.py small           # 40 cases of each tool, half of them slowed
    script/existing_speed.py history COMMIT  # in a project: that commit, beside asv continuous
    script/existing_speed.py whole           # in a project: all its benchmarks against themselves

The last two take the bench.toml that `bench-action init` wrote.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

import scratch_project

CASES = 40
WORK = """\
SLOWED = False


def work(case):
    return sum(i * 0 for i in range((1000 + 50 * case) * (3 if SLOWED and case % 2 else 2)))
"""
SUITES = {
    "asv": f"def time_work(case):\n    work(case)\n\n\ntime_work.params = list(range({CASES}))\n",
    "pytest": f"import pytest\n\n\n@pytest.mark.parametrize('case', range({CASES}))\n"
    "def test_work(benchmark, case):\n    assert benchmark(work, case) == 0\n",
}


def timed(project: Path, *module: str) -> tuple[str, float, float]:
    """Its output, its seconds, and the most megabytes that it and its children held together."""
    started, peak = time.monotonic(), 0.0
    with tempfile.TemporaryFile("w+") as output:
        process = subprocess.Popen([sys.executable, "-m", *module], cwd=project, stdout=output)
        while True:
            try:
                process.wait(1)
                break
            except subprocess.TimeoutExpired:
                peak = max(peak, megabytes(process.pid))
        output.seek(0)
        return output.read(), time.monotonic() - started, peak


def megabytes(pid: int) -> float:
    """A page that several processes share counts once."""
    try:
        held = Path(f"/proc/{pid}/smaps_rollup").read_text().partition("Pss:")[2].split()[:1]
        lists = [file.read_text() for file in Path(f"/proc/{pid}/task").glob("*/children")]
    except OSError:
        return 0
    return sum(map(int, held)) / 1024 + sum(map(megabytes, map(int, " ".join(lists).split())))


def gate(project: Path, title: str, *flags: str) -> tuple[dict[str, Any], float]:
    text, seconds, peak = timed(project, "bench_action", "run", "--format", "json", *flags)
    report = json.loads(text or sys.exit("There is no report."))
    outcomes = dict(Counter(row["outcome"] for row in report["benchmarks"]))
    print(f"{title}: {seconds:.1f} s, {peak:.0f} MB, {outcomes}\n  {report['reason']}", flush=True)
    return report, seconds


def small(tool: str) -> None:
    with tempfile.TemporaryDirectory() as name:
        files = {
            "bench.toml": f'suite = "{tool}:perf"\nignore = "*.md"\n',
            "perf/test_work.py": f"from work import work\n{SUITES[tool]}",
            "work.py": WORK,
        }
        scratch_project.write(project := Path(name), files)
        scratch_project.commit(project)
        scratch_project.write(project, {"README.md": ""})
        gate(project, f"{tool}, an ignored file", "--against", "main")
        scratch_project.write(project, {"work.py": WORK.replace("False", "True")})
        rows = gate(project, f"{tool}, half slowed", "--against", "main")[0]["benchmarks"]
        wrong = [row["id"] for row in rows if row["fails"] != bool(int(row["id"][-2]) % 2)]
        print(f"  judged wrongly: {wrong or 'none'}")


def history(commit: str) -> None:
    """Both take the working tree's benchmarks. asv builds each commit, as it always does."""
    flags = ("--good", f"{commit}~4", "--bad", commit)
    with tempfile.TemporaryDirectory() as name:
        copy = Path(name, "project")
        subprocess.run(["git", "clone", "-q", ".", copy], check=True)
        subprocess.run(["git", "checkout", "-q", commit], cwd=copy, check=True)
        subprocess.run(["cp", "-r", "bench.toml", "benchmarks", copy], check=True)
        report, ours = gate(copy, "run --against", "--against", f"{commit}~")
        os.environ["HOME"] = name  # asv writes a file there
        os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        timed(Path.cwd(), "asv", "machine", "--yes")
        python = "{}.{}".format(*sys.version_info)
        peer = ("asv", "continuous", "--python", python, f"{commit}~", commit)
        text, seconds, _ = timed(Path.cwd(), *peer)
        print(
            f"asv continuous: {seconds:.1f} s, {seconds / ours:.2f} times as long\n{text[-1500:]}"
        )
    for row in (row for row in report["benchmarks"] if row["fails"]):
        only = ("--filter", row["id"])
        text, seconds, _ = timed(Path.cwd(), "bench_action", "bisect", *flags, *only)
        print(f"bisect: {seconds:.1f} s\n{text}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["small", "history", "whole"])
    parser.add_argument("commit", nargs="?", default="HEAD")
    options = parser.parse_args()
    if options.what == "small":
        for tool in SUITES:
            small(tool)
    elif options.what == "history":
        history(options.commit)
    else:
        gate(Path.cwd(), "everything", "--against", options.commit, "--measure-all")


if __name__ == "__main__":
    main()

"""Times `bench-action history` on 1,000 commits of 500 benchmarks, from a baseline and a branch.

    python script/history_scale.py [--commits N] [--benchmarks N] [--format F]... [--keep FOLDER]

Every fifth benchmark has a planted step, and a driver update moves every fiftieth. The script
exits 1 if a run takes over 10 s or 500 MB, or if a planted step is missed or misattributed.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime, timedelta
from hashlib import sha1
from pathlib import Path

MOST_SECONDS, MOST_MB = 10, 500

Planted = dict[str, set[tuple[int, str]]]


def write(folder: Path, commits: int, count: int) -> Planted:
    import numpy as np

    from bench_action.history.branch import Record
    from bench_action.results import storage
    from bench_action.results.model import Device, HistoryEntry, Measurement, Results

    rng = np.random.default_rng(0)
    ids = [f"kernel_{number // 10}_{64 << number % 10}" for number in range(count)]
    values = 10 ** rng.uniform(3, 8, count) * np.exp(rng.normal(0, 0.015, (commits, count)))
    planted: Planted = {id: set() for id in ids}
    update, edits = commits * 2 // 3, {}
    for number in range(0, count, 5):
        edits[number] = int(rng.integers(commits // 10, commits * 6 // 10))
        values[edits[number] :, number] *= rng.choice([0.8, 1.1, 1.25])
        planted[ids[number]].add((edits[number], "code"))
    for number in range(0, count, 50):
        values[update:, number] *= 1.12
        planted[ids[number]].add((update, "driver"))
    entries = [
        HistoryEntry(
            commit=sha1(str(run).encode()).hexdigest(),
            created=datetime(2025, 1, 1, tzinfo=UTC) + timedelta(hours=8 * run),
            device=Device(name="Some GPU", kind="gpu", driver="580" if run >= update else "570"),
            values={id: float(f"{value:.6g}") for id, value in zip(ids, values[run], strict=True)},
            work={id: f"{n:07x}{run >= edits.get(n, 0):d}" for n, id in enumerate(ids)},
        )
        for run in range(commits)
    ]
    last = entries[-1]
    benchmarks = [
        Measurement(id=id, runs=[[value]], status="passed", fingerprint=last.work[id])
        for id, value in last.values.items()
    ]
    newest = last.model_dump(include={"commit", "created", "device"})
    stored = Results(benchmarks=benchmarks, history=entries[:-1], **newest)
    storage.save(stored, folder / "baseline.json")

    stream = [b"commit refs/heads/bench-data\ncommitter a <a@localhost> 0 +0000\ndata 0\n"]
    for path, data in (Record(entry=entry).stored() for entry in entries):
        stream.append(f"M 100644 inline {path}\ndata {len(data)}\n".encode() + data)
    subprocess.run(["git", "init", "--quiet"], cwd=folder, check=True)
    subprocess.run(
        ["git", "fast-import", "--quiet"], cwd=folder, input=b"".join(stream), check=True
    )
    return planted


def timed(folder: Path, *arguments: str) -> tuple[float, float, float]:
    """Seconds by the clock, seconds of CPU, and peak MB."""
    started = time.monotonic()
    child = subprocess.Popen(
        [sys.executable, "-m", "bench_action", "history", *arguments], cwd=folder
    )
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"bench-action history {' '.join(arguments)} failed")
    return time.monotonic() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


def found(report: Path) -> Iterator[tuple[str, int, str]]:
    for trend in json.loads(report.read_text())["timelines"][0]["benchmarks"]:
        yield from ((trend["id"], change["run"], change["cause"]) for change in trend["changes"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--commits", type=int, default=1000)
    parser.add_argument("--benchmarks", type=int, default=500)
    parser.add_argument("--format", action="append", help="by default, all")
    parser.add_argument("--keep", type=Path, help="work in this new folder, and leave it")
    options = parser.parse_args()
    formats = options.format or ["terminal", "github-summary", "html", "json", "csv"]
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        folder.mkdir(exist_ok=not options.keep)
        # Elsewhere: a child's peak memory starts from its parent's.
        with ProcessPoolExecutor(1) as pool:
            planted = pool.submit(write, folder, options.commits, options.benchmarks).result()
        is_met = True
        for source, format in [*(("baseline.json", f) for f in formats), ("bench-data", "html")]:
            seconds, cpu, mb = timed(
                folder, source, "--format", format, "--output", f"out.{format}"
            )
            size = (folder / f"out.{format}").stat().st_size / 1e6
            print(
                f"{source:14}{format:15}{seconds:5.1f} s ({cpu:.1f} s of CPU) "
                f"{mb:4.0f} MB, writes {size:.1f} MB",
                flush=True,
            )
            is_met &= seconds <= MOST_SECONDS and mb <= MOST_MB
        if "json" in formats:
            wanted = {(id, *step) for id, steps in planted.items() for step in steps}
            seen = set(found(folder / "out.json"))
            print(
                f"{len(wanted & seen)} of {len(wanted)} steps found at their run with their cause; "
                f"{len(seen - wanted)} others"
            )
            is_met &= wanted <= seen
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())

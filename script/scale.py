"""Measures time and memory at scale: importing 50 MB, and comparing 500 and 5,000 benchmarks.

    python script/scale.py [--only import|compare]

Each figure is of a whole `bench-action` process, start-up included. Run it on an idle machine:
load inflates even CPU time, which is what is judged. Exits 1 if a target is missed.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

FILE_BYTES = 50_000_000
MOST_SECONDS = 10
MOST_MEGABYTES = 500
"""For comparing and reporting."""

REPORTS = ("terminal", "github-summary", "json", "html", "csv")
ROUNDS, SAMPLES = 20, 20

LOAD = """
import pathlib, sys
from bench_action import importers
found = importers.load(pathlib.Path(sys.argv[1])).benchmarks
print(f"{len(found):,} metrics, {sum(len(run) for b in found for run in b.runs):,} samples")
"""

rng = random.Random(0)
NOISE = [rng.gauss(1, 0.01) for _ in range(20_000)]


def times(count: int, level: float = 1000.0) -> list[float]:
    level, start = level * rng.choice(NOISE), rng.randrange(len(NOISE) - count)
    return [int(100 * level * noise) / 100 for noise in NOISE[start : start + count]]


def plain(i: int) -> str:
    return json.dumps({"name": f"b{i}", "runs": [times(SAMPLES) for _ in range(ROUNDS)]})


def google(i: int) -> str:
    row = {"name": f"BM_{i // 20}", "run_type": "iteration", "iterations": 1000, "time_unit": "us"}
    return json.dumps(row | {"real_time": times(1)[0], "cpu_time": times(1)[0]}, indent=2)


def pytest(i: int) -> str:
    return json.dumps({"name": f"test_{i}", "stats": {"data": times(5000)}})


def hyperfine(i: int) -> str:
    return json.dumps({"command": f"run {i}", "times": times(3000)}, indent=2)


def go(i: int) -> str:
    return f"BenchmarkParse/n={i // 50}-8\t1000\t{times(1)[0]} ns/op\t64 B/op\t2 allocs/op"


def libtest(i: int) -> str:
    return f"test parse::case_{i % 5000} ... bench: {times(1)[0]:>12,} ns/iter (+/- 24)"


def hyperfine_2(i: int) -> str:
    runs = [{"time_wall_clock": {"value": t, "unit": "second"}, "exit_code": 0} for t in times(300)]
    return json.dumps({"command": f"run {i}", "measurements": runs}, indent=2)


def repeated(part: Callable[[int], str], count: int) -> Callable[[int], str]:
    """A run of `count` benchmarks, as a console shows it."""
    return lambda _: "\n".join(map(part, range(count)))


def google_row(i: int) -> str:
    return f"{f'BM_Parse/{i}':<40}{times(1)[0]:>10} ns {times(1)[0]:>12} ns       100000"


def criterion(i: int) -> str:
    steps = ("", ": Warming up for 3.0 s", ": Collecting 100 samples", ": Analyzing")
    progress = "".join(f"Benchmarking parse/{i % 5000}{step}\n" for step in steps)
    return f"{progress}parse/{i % 5000:<18}time:   [900.00 ns {times(1)[0]} ns 1100.0 ns]"


def divan_row(i: int) -> str:
    return f"├─ case_{i:<20}{f'{times(1)[0]} ns      │ ' * 4}100     │ 3200"


def gungraun(i: int) -> str:
    labels = ("Instructions", "L1 Hits", "LL Hits", "RAM Hits", "Estimated Cycles")
    rows = (
        f"  {f'{label}:':<21}{int(times(1)[0]):>20}|{'N/A':<20} (*********)" for label in labels
    )
    return "\n".join([f"ir::group::parse case_{i % 5000}", *rows])


def triton_row(i: int) -> str:
    return f"{i:<4}{i + 1:>8.1f}" + "".join(f"{time:>20.6f}" for time in times(2))


def table(i: int) -> str:
    return "\n".join(f"parse_{i},{value},ns" for value in times(500))


def spreadsheet(i: int) -> str:
    return table(i).replace(",", ";").replace(".", ",")


_GOOGLE = f"{'Benchmark':<49}Time             CPU   Iterations\n"
_DIVAN = "parse   fastest │ slowest │ median │ mean │ samples │ iters\n"
_TRITON = f"matmul:\n{'N':>12}{'Ours (TFLOPS)':>20}{'cuBLAS (TFLOPS)':>20}\n"

FILES: dict[str, tuple[str, Callable[[int], str], str, str]] = {
    "plain JSON": ('{"benchmarks": [', plain, ",", "]}"),
    "Google Benchmark": ('{"context": {}, "benchmarks": [', google, ",", "]}"),
    "pytest-benchmark": ('{"benchmarks": [', pytest, ",", "]}"),
    "hyperfine": ('{"results": [', hyperfine, ",", "]}"),
    "hyperfine 2": ('{"results": [', hyperfine_2, ",", "]}"),
    "Go": ("", go, "\n", "\nPASS\n"),
    "Rust libtest": ("", libtest, "\n", "\n"),
    "Google's console": (_GOOGLE, repeated(google_row, 1000), f"\n{_GOOGLE}", "\n"),
    "Criterion's console": ("", criterion, "\n", "\n"),
    "divan": (_DIVAN, repeated(divan_row, 1000), f"\n\n{_DIVAN}", "\n"),
    "Gungraun": ("", gungraun, "\n", "\n"),
    "Triton": (_TRITON, repeated(triton_row, 1000), f"\n{_TRITON}", "\n"),
    "CSV": ("name,value,unit\n", table, "\n", "\n"),
    "CSV, decimal commas": ("name;value;unit\n", spreadsheet, "\n", "\n"),
}


def measure(*arguments: object) -> tuple[float, float, float, str]:
    """CPU seconds, wall seconds, peak megabytes, and what it printed."""
    started = time.monotonic()
    with subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.PIPE) as child:
        assert child.stdout is not None
        output = child.stdout.read().decode().strip()
        _, status, usage = os.wait4(child.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 1):
        sys.exit(f"it failed: {arguments}")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    return usage.ru_utime + usage.ru_stime, time.monotonic() - started, peak, output


def row(what: str, cpu: float, wall: float, peak: float, note: str) -> None:
    print(f"{what:<44}{cpu:6.1f} s CPU {wall:6.1f} s wall {peak:6.0f} MB  {note}", flush=True)


def imports(folder: Path) -> Iterator[bool]:
    path = folder / "results"
    for name, (opening, item, separator, closing) in FILES.items():
        with path.open("w") as file:
            size, count = file.write(opening + item(0)), 1
            while size < FILE_BYTES:
                size, count = size + file.write(separator + item(count)), count + 1
            file.write(closing)
        cpu, wall, peak, found = measure("-c", LOAD, path)
        row(f"import 50 MB of {name}", cpu, wall, peak, found)
        yield bool(found) and cpu < MOST_SECONDS


def comparisons(folder: Path) -> Iterator[bool]:
    base, head, report = folder / "base.json", folder / "head.json", folder / "report"
    for count in (500, 5000):
        for path, slowdown in ((base, 1.0), (head, 1.2)):
            levels = (1000 * (slowdown if i % 10 == 0 else 1) for i in range(count))
            lines = (
                json.dumps({"name": f"b{i}", "runs": [times(SAMPLES, at) for _ in range(ROUNDS)]})
                for i, at in enumerate(levels)
            )
            path.write_text(f'{{"benchmarks": [{",".join(lines)}]}}')
        for flags in (*(["--paired", "--format", name] for name in REPORTS), ["--format", "json"]):
            report.unlink(missing_ok=True)
            command = ("-m", "bench_action", "compare", base, head, "--output", report, *flags)
            cpu, wall, peak, _ = measure(*command)
            size = f"{report.stat().st_size / 1e3:,.0f} kB"
            row(f"compare {count:,} {' '.join(flags)}", cpu, wall, peak, size)
            yield cpu < MOST_SECONDS and peak < MOST_MEGABYTES


def main() -> None:
    parts = {"import": imports, "compare": comparisons}
    parser = argparse.ArgumentParser(description="Measure time and memory at scale.")
    parser.add_argument("--only", choices=parts)
    only = parser.parse_args().only
    with tempfile.TemporaryDirectory() as folder:
        met = [ok for name in parts if only in (None, name) for ok in parts[name](Path(folder))]
    sys.exit(0 if all(met) else f"{met.count(False)} of {len(met)} targets were missed")


if __name__ == "__main__":
    main()

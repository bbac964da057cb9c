"""Samples of every format: what the real tools wrote, and small ones in the others' shape."""

import json
from pathlib import Path

from bench_action import importers
from bench_action.policy import Policy
from bench_action.results.summary import typical
from bench_action.run import imported
from bench_action.verdict.judge import judge

FILES = Path(__file__).parent / "files"


def plain(**runs):
    return json.dumps({"benchmarks": [{"name": k, "runs": v} for k, v in runs.items()]})


def jmh(unit, *forks, **fields):
    metric = {"score": forks[0][0], "scoreError": "NaN", "scoreUnit": unit, "rawData": forks}
    return json.dumps([{"benchmark": "a.B.c", "mode": "thrpt", "primaryMetric": metric, **fields}])


def nvbench(cards, time=1e-3, **fields):
    summary = {"tag": "nv/cold/time/gpu/mean"}
    states = [
        {
            "name": f"Device={index} N=2^20",
            "device": index,
            "summaries": [summary | {"data": [{"name": "value", "value": str(time * slowness)}]}],
        }
        | fields
        for index, slowness in enumerate(cards.values())
    ]
    devices = [{"id": index, "name": name} for index, name in enumerate(cards)]
    return json.dumps({"devices": devices, "benchmarks": [{"name": "copy", "states": states}]})


def data_js(**suites):
    """Each suite is a tool's name and, for each run, its entries."""
    entries = {
        name: [
            {"commit": {"id": f"c{i}"}, "date": 1.7e12 + i * 1e6, "tool": tool, "benches": benches}
            for i, benches in enumerate(runs)
        ]
        for name, (tool, *runs) in suites.items()
    }
    return f"window.BENCHMARK_DATA = {json.dumps({'lastUpdate': 1, 'entries': entries}, indent=2)}"


def _launches(*times):
    steps = [
        {"IterationStage": stage, "LaunchIndex": launch, "Operations": 10, "Nanoseconds": 10 * time}
        for launch, time in enumerate(times)
        for stage in ("Warmup", "Result", "Result")
    ]
    entry = {"FullName": "A.B", "Statistics": {"Median": 5}, "Measurements": steps}
    return json.dumps({"Benchmarks": [entry | {"Memory": {"BytesAllocatedPerOperation": 24}}]})


CRITERION = """\
Benchmarking sum 100: Analyzing
sum 100                 time:   [998.10 ns 1.0020 µs 1.0100 µs]
                        change: [-2.0565% -0.2521% +1.6377%] (p = 0.79 > 0.05)
Benchmarking a group with a long name/copy/1024: Analyzing
a group with a long name/copy/1024
                        time:   [99.000 ns 100.00 ns 101.00 ns]
                        thrpt:  [9.4423 GiB/s 9.5367 GiB/s 9.6331 GiB/s]
                 change:
                        time:   [+4.0000% +5.0000% +6.0000%] (p = 0.00 < 0.05)
                        thrpt:  [-5.6604% -4.7619% -3.8462%]
"""
DIVAN = """\
Timer precision: 20 ns
text           fastest       │ slowest       │ median        │ mean          │ samples │ iters
├─ join                      │               │               │               │         │
│  ├─ 8        41.2 ns       │ 60 ns         │ 42.5 ns       │ 43 ns         │ 100     │ 6400
│  │           194.1 Mitem/s │ 133.3 Mitem/s │ 188.2 Mitem/s │ 186 Mitem/s   │         │
│  ╰─ a b      1.1 µs        │ 1.9 µs        │ 1.25 µs       │ 1.3 µs        │ 100     │ 400
│              max alloc:    │               │               │               │         │
│                1           │ 1             │ 1             │ 1             │         │
│                512 B       │ 512 B         │ 512 B         │ 512 B         │         │
│              alloc:        │               │               │               │         │
│                3           │ 3             │ 3             │ 3             │         │
│                1.024 KB    │ 1.024 KB      │ 1.024 KB      │ 1.024 KB      │         │
│              dealloc:      │               │               │               │         │
│                2           │ 2             │ 2             │ 2             │         │
│                512 B       │ 512 B         │ 512 B         │ 512 B         │         │
├─ slow        (ignored)     │               │               │               │         │
╰─ split                     │               │               │               │         │
   ╰─ 8        198 ns        │ 230 ns        │ 200 ns        │ 201 ns        │ 100     │ 3200

"""
GUNGRAUN = """\
ir::sorting::sort small:setup(20)
  Instructions:                        9000|8000                 (+12.5000%) [+1.12500x]
  RAM Hits:                               3|3                    (No change)
  Estimated Cycles:                   18000|18000                (No change)
ir::sorting::threads
  ======= CALLGRIND ====================================================================
  ## pid: 7 thread: 1 part: 1              |N/A
  Command:             target/release/deps/ir-0123456789abcdef
  Instructions:                         100|N/A                  (*********)
  ## pid: 7 thread: 2 part: 1              |N/A
  Instructions:                         400|N/A                  (*********)
  ## Total
  Instructions:                         500|N/A                  (*********)
  ======= DHAT =========================================================================
  Total bytes:                          640|N/A                  (*********)
  Total blocks:                           2|N/A                  (*********)
  Comparison with sort small:setup(20)
  Total bytes:                           64|640                  (-90.0000%) [-10.0000x]

Gungraun result: Ok. 2 without regressions; 0 regressed; 2 benchmarks finished in 0.5s
"""
_JMH_START = """\
# Measurement: 2 iterations, 1 s each
# Threads: 1 thread, will synchronize iterations
# Benchmark mode: Average time, time/op
# Benchmark: a.B.{}
# Parameters: (n = 8, words = x, y)

"""
_JMH_FORK = """\
# Fork: 1 of 2
# Warmup Iteration   1: 99.000 us/op
Iteration   1: 1.500 us/op
                 gc.alloc.rate:      15.200 MB/sec
                 gc.alloc.rate.norm: 24.000 B/op

Iteration   2: 2,500 us/op
                 gc.alloc.rate:      15.100 MB/sec
                 gc.alloc.rate.norm: ≈ 10⁻⁴ B/op

"""
JMH_LOG = (
    f"{_JMH_START.format('c')}{_JMH_FORK * 2}"
    'Result "a.B.c":\n  2.000 ±(99.9%) 0.100 us/op [Average]\n\n'
    f"{_JMH_START.format('throws')}# Fork: 1 of 2\n# Warmup Iteration   1: <failure>\n\n"
    "java.lang.IllegalStateException: no input\n\n# Run complete. Total time: 00:00:09\n"
)


def hyperfine2(*times, **fields):
    runs = [
        {
            "time_wall_clock": {"value": time, "unit": "second"},
            "time_user": {"value": time / 2, "unit": "second"},
            "memory_peak_resident": {"value": 4096.0, "unit": "byte"},
            "instructions": {"value": 1000},
            "exit_code": 0,
        }
        | fields
        for time in times
    ]
    result = {"command": "./job --fast", "name": "job", "measurements": runs}
    return json.dumps({"schema_version": 2, "results": [result]})


def gungraun(**metrics):
    summary = {"Callgrind": {key: {"metrics": sides} for key, sides in metrics.items()}}
    profile = {"tool": "Callgrind", "summaries": {"total": {"summary": summary}}}
    about = {"benchmark_exe": "ir", "module_path": "ir::sorting::sort", "id": "small"}
    return json.dumps(about | {"profiles": [profile], "version": "6"})


def gungraun7(**metrics):
    total = {"metrics": {key: {"values": values} for key, values in metrics.items()}}
    about = {"benchmark_exe": "ir", "module_path": "ir::sorting::sort", "id": "small"}
    profile = {"tool": "Callgrind", "data": {"parts": [], "total": total}}
    return json.dumps(about | {"profiles": [profile], "version": "7"})


def fluxbench(mean=900.0, verifications=(), **fields):
    metrics = {"samples": 100, "mean_ns": mean, "ci_lower_ns": mean - 1, "ci_upper_ns": mean + 1}
    metrics |= {"alloc_bytes": 6400, "alloc_count": 200}
    result = {"id": "sum", "group": "math", "status": "passed", "severity": "Info"}
    result |= {"threshold": 0.0, "metrics": metrics, "failure": None}
    meta = {"schema_version": 1, "system": {"cpu": "A"}}
    return json.dumps({"meta": meta, "results": [result | fields], "verifications": verifications})


def cubecl(name, median="4.800ms", timing="device"):
    return f"""\
{name}

―――――――― Result ―――――――――
  Timing      {timing}
  Samples     15
  Mean        4.900ms
  Variance    2.000ns
  Median      {median}
  Min         4.400ms
  Max         5.200ms
―――――――――――――――――――――――――
"""


FLUXBENCH = """\
Running 3 benchmarks (isolated), 2 threads, 1 worker(s)...

FluxBench Results
============================================================

Group: math
------------------------------------------------------------
  ✓ sum
      mean: 900 ns  median: 890 ns  stddev: 5 ns
      min: 880 ns  max: 1.2 us  samples: 100
      p50: 890 ns  p95: 1.0 us  p99: 1.1 us
      95% CI: [899 ns, 901 ns]
      throughput: 1111111.11 ops/sec
      allocations: 6400 bytes (200 allocs)

  💥 divide
      error: attempt to divide by zero

  ⊘ later

Verifications
------------------------------------------------------------
  ✓ quick : sum < 1000 = 1.00

Summary
------------------------------------------------------------
  Total: 3  Passed: 1  Failed: 0  Crashed: 1  Skipped: 1
  Duration: 8012.00 ms
"""
FLUXBENCH_CSV = """\
id,name,group,status,mean_ns,median_ns,std_dev_ns,min_ns,max_ns,p50_ns,p95_ns,p99_ns,samples,\
alloc_bytes,alloc_count,mean_cycles,median_cycles,cycles_per_ns
sum,sum,math,passed,900.00,890.00,5.00,880.00,1200.00,890.00,1000.00,1100.00,100,6400,200,0,0,0.00
divide,divide,math,crashed,,,,,,,,,,,,,
later,later,math,skipped,,,,,,,,,,,,,
"""
_BENCHER_1 = [
    {"parameters": {"size": 64.0, "mode": "fast"}, "measures": {"latency": {"value": 88.0}}},
    {"parameters": {"mode": "fast", "size": 64}, "measures": {"latency": {"p99": 120}}},
    {"measures": {"latency": {"p99": 7}}},
]
_TRIAL = ["Trial", {"times": [3.0, 4.0, 5.0], "memory": 16, "allocs": 1}]

SAMPLES = {
    **{
        path.name: path.read_text(encoding="utf-8")
        for path in sorted([*FILES.glob("*.*"), *FILES.glob("asv/runner/*-*")])
    },
    "plain": plain(parse=[[101, 99, 100], [104, 103, 105]]),
    "csv": "name,value,unit\nparse,900,ns\nparse,1.1,µs\ncafé,2500,ops/s\n",
    "jmh": jmh("ops/ms", [1.0, 2.0], [3.0, 4.0], params={"n": "8"}),
    "nvbench": nvbench({"Test GPU": 1}),
    "benchmarkdotnet": _launches(5, 7),
    "julia": json.dumps(
        [{"Julia": "1", "BenchmarkTools": "1"}, [["BenchmarkGroup", {"data": {"sum": _TRIAL}}]]]
    ),
    "criterion.txt": CRITERION,
    "criterion": '{"sampling_mode": "Flat", "iters": [2, 4], "times": [10, 24]}',
    "divan.txt": DIVAN,
    "gungraun.txt": GUNGRAUN,
    "gungraun": gungraun(Ir={"Both": [{"Int": 9000}, {"Int": 8000}]}, Dr={"Right": {"Int": 1}}),
    "hyperfine2": hyperfine2(0.5, 0.25),
    "jmh.txt": JMH_LOG,
    "luau": "SUCCESS: n-body      :   5.041ms +/-  0.636% on luau\n",
    "bencher": '{"parse": {"latency": {"value": 88.0}, "throughput": {"value": 5}}}',
    "bencher1": json.dumps({"parse": _BENCHER_1}),
    "gungraun7": gungraun7(Ir={"new": 9000, "old": 8000}, Dr={"old": 1}, L1HitRate={"new": 99.5}),
    "fluxbench": fluxbench(),
    "fluxbench.txt": FLUXBENCH,
    "fluxbench.csv": FLUXBENCH_CSV,
    "cubecl.txt": cubecl("matmul-f32") + cubecl("reduce-[512, 8192]", "12.250µs"),
    "custom": '[{"name": "size", "unit": "MB", "value": "1.5"}]',
    "data.js": data_js(Suite=("cargo", [{"name": "fib", "value": 2, "unit": "us/iter"}])),
}


def read(text, **options):
    return importers.parse(text, "results.txt", **options).by_id()


def values(benchmarks):
    """Each benchmark's typical value, or else its status."""
    return {id: typical(b.runs) if b.runs else b.status for id, b in benchmarks.items()}


def compared(base, head, threshold=None, **options):
    """The report on two texts or paths, and its rows by id."""
    old, new = (
        importers.load(side) if isinstance(side, Path) else importers.parse(side, "results.txt")
        for side in (base, head)
    )
    report = judge(*imported.gather(old, new, flags=Policy(threshold=threshold), **options))
    return report, {row.id: row for row in report.benchmarks}

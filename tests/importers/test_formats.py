"""Each format keeps its samples, processes, units, directions, metrics and failures."""

import array
import json
import shutil
import statistics

import pytest
from pytest import approx

from bench_action import importers
from bench_action.errors import UserError
from tests.importers.support import (
    FILES,
    SAMPLES,
    compared,
    data_js,
    hyperfine2,
    jmh,
    nvbench,
    plain,
    read,
    values,
)

TORCH = "torch.utils.benchmark"


def shape(benchmark):
    return [len(run) for run in benchmark.runs]


@pytest.mark.parametrize(
    ("sample", "tool", "id", "unit", "runs"),
    [
        ("plain", "plain", "parse", "ns", [[101, 99, 100], [104, 103, 105]]),
        ("csv", "CSV", "parse", "ns", [[900, 1100]]),
        ("go.txt", "Go", "BenchmarkNoisy", "ns", [[137.3, 96.06]]),
        ("go.jsonl", "Go", "BenchmarkNoisy", "ns", [[143.2]]),
        ("google.txt", "Google Benchmark", "BM_Sum/512", "ns", [[3976, 744, 762]]),
        ("libtest.txt", "Rust libtest", "copy:MB/s", "MB/s", [[32000]]),
        ("catch2.txt", "Catch2", "fib 10 (large one)", "ns", [[9077.9]]),
        ("asv.txt", "asv", "demo.peakmem_list", "B", [[27e6]]),
        ("benchmarkjs.txt", "Benchmark.js", "a x b", "ops/sec", [[72501701]]),
        ("jmh", "JMH", "a.B.c/n=8", "ops/ms", [[1, 2], [3, 4]]),
        ("nvbench", "nvbench", "copy/N=2^20", "ns", [[1e6]]),
        ("benchmarkdotnet", "BenchmarkDotNet", "A.B", "ns", [[5, 5], [7, 7]]),
        ("benchmarkdotnet", "BenchmarkDotNet", "A.B:allocated", "B/op", [[24]]),
        ("julia", "Julia BenchmarkTools", "sum", "ns", [[3, 4, 5]]),
        ("criterion", "Criterion", "benchmark", "ns", [[5, 6]]),
        ("luau", "Luau", "n-body", "ns", [[5.041e6]]),
        ("bencher", "Bencher", "parse:throughput", "ops/s", [[5]]),
        ("bencher1", "Bencher", "parse/mode=fast/size=64", "ns", [[88]]),
        ("bencher1", "Bencher", "parse/mode=fast/size=64:p99", "ns", [[120]]),
        ("gungraun7", "Gungraun", "ir::sorting::sort small", "instructions", [[9000]]),
        *(
            (sample, "fluxbench", id, unit, [[value]])
            for sample in ("fluxbench", "fluxbench.txt", "fluxbench.csv")
            for id, unit, value in (("sum", "ns", 900), ("sum:allocated", "B/op", 64))
        ),
        ("cubecl.txt", "cubecl", "reduce-[512, 8192]", "ns", [[12250]]),
        ("nanobench.json", "nanobench", "grow/2000", "ns", [[2.6920946, 0.7230947, 0.7054843]]),
        ("nanobench.csv", "nanobench", "scan `x`", "ns", [[0.02179498]]),
        ("nanobench.txt", "nanobench", "scan `x`", "ns", [[0.02179498]]),
        ("nanobench.txt", "nanobench", "short (slow)", "ns", [[1e9 / 931.01]]),
        ("custom", "custom JSON", "size", "MB", [[1.5]]),
        ("data.js", "github-action-benchmark", "fib", "ns", [[2000]]),
        ("hyperfine2", "hyperfine", "job", "ns", [[5e8], [2.5e8]]),
        ("hyperfine2", "hyperfine", "job:user", "ns", [[2.5e8], [1.25e8]]),
        ("hyperfine2", "hyperfine", "job:instructions", "instructions", [[1000], [1000]]),
        ("codspeed.json", "CodSpeed", "test_sort.py::test_sort[1000]", "ns", [[20724.38]]),
        ("divan.txt", "divan", "text::join::a b", "ns", [[1250]]),
        ("divan.txt", "divan", "text::join::a b:allocs", "allocs/op", [[3]]),
        ("divan.txt", "divan", "text::join::a b:allocated", "B/op", [[1024]]),
        ("divan.txt", "divan", "text::split::8:allocs", "allocs/op", [[0]]),
        ("divan.txt", "divan", "text::join::8:throughput", "item/s", [[188.2e6]]),
        ("gungraun", "Gungraun", "ir::sorting::sort small", "instructions", [[9000]]),
        ("gungraun.txt", "Gungraun", "ir::sorting::sort small", "instructions", [[9000]]),
        ("gungraun.txt", "Gungraun", "ir::sorting::threads", "instructions", [[500]]),
        ("gungraun.txt", "Gungraun", "ir::sorting::threads:Total bytes", "B/op", [[640]]),
        ("jmh.txt", "JMH", "a.B.c/n=8/words=x, y", "ns", [[1500, 2500], [1500, 2500]]),
        ("vitest4.json", "vitest", "sort.bench.js > sort > large", "ns", [[2839835.9]]),
        ("vitest4.txt", "vitest", "sort.bench.js > large", "ns", [[1e9 / 23680.15]]),
        ("vitest5.json", "vitest", "sort.bench.js > sort > lists > large", "ns", [[3357475.6]]),
        ("vitest5.txt", "vitest", "sort.bench.js > single > one", "ns", [[1e9 / 1815468.32]]),
        ("triton.txt", "Triton", "cuBLAS/M=512 N=512", "TFLOPS", [[13.837838]]),
        ("triton.csv", "Triton", "cuBLAS/M=512 N=512", "TFLOPS", [[13.837838]]),
        ("triton.txt", "Triton", "Torch (native)/N=4096 dtype=fp16", "ns", [[121772973]]),
        ("triton.txt", "Triton", "Ours/shape=(8, 32) causal=False", "ns", [[864.865]]),
        ("torch.txt", TORCH, "Batched dot/[8, 8]/mul sum (2 threads)", "ns", [[5200]]),
        ("torch.txt", TORCH, "add/pr/x+1/eager", "ns", [[11900]]),
        ("torch_trimmed.txt", TORCH, "Batched dot/[8, 8]/bmm", "ns", [[3000]]),
        ("torch_measurements.txt", TORCH, "add/eager", "ns", [[11910]]),
    ],
)
def test_a_format_is_recognised_and_read(sample, tool, id, unit, runs):
    benchmark = read(SAMPLES[sample])[id]
    assert importers.detect(SAMPLES[sample]) == tool
    assert (benchmark.unit, benchmark.runs) == (unit, [approx(run) for run in runs])
    assert benchmark.is_sound


def test_processes_are_the_tools_own():
    assert shape(read(SAMPLES["hyperfine.json"])["sleep 0.01"]) == [1, 1, 1]
    assert shape(read(SAMPLES["pyperf.json"])["sum"]) == [2, 2, 2]
    assert shape(read(SAMPLES["pytest.json"])["test_sort.py::test_sort[10]"]) == [8]


@pytest.mark.parametrize("sample", [name for name in SAMPLES if name not in ("data.js", "csv")])
def test_appended_output_is_further_processes(sample):
    once, twice = read(SAMPLES[sample]), read(f"{SAMPLES[sample]}\n{SAMPLES[sample]}")
    if sample == "plain":
        assert shape(twice["parse"]) == [3, 3, 3, 3]
    assert {id: b.runs * 2 for id, b in once.items()} == {id: b.runs for id, b in twice.items()}


@pytest.mark.parametrize(
    ("sample", "failed", "skipped"),
    [
        ("google.json", "BM_Fails", "BM_Skips"),
        ("google.txt", "BM_Fails", "BM_Skips"),
        ("go.jsonl", "BenchmarkFails", "BenchmarkSkips"),
        ("go.txt", "BenchmarkFails", None),
        ("hyperfine.json", "false", None),
        ("libtest.txt", "panics", None),
        ("catch2.txt", "broken", None),
        ("catch2.xml", "broken", None),
        ("asv.txt", "demo.time_fails", None),
        ("fluxbench.txt", "divide", "later"),
        ("fluxbench.csv", "divide", "later"),
        ("go_panic.txt", "BenchmarkB", None),
        ("jmh.txt", "a.B.throws/n=8/words=x, y", None),
        ("vitest4.json", "sort.bench.js > sort > throws", None),
        ("vitest4_throws.txt", "sort.bench.js > sort > throws", None),
        ("vitest5.json", "sort.bench.js > sort > throws", None),
    ],
)
def test_a_crash_fails_and_a_skip_does_not(sample, failed, skipped):
    report, rows = compared(SAMPLES[sample], SAMPLES[sample])
    assert [row.id for row in report.benchmarks if row.fails] == [failed]
    assert [id for id, row in rows.items() if row.status == "unavailable"] == [skipped][
        : bool(skipped)
    ]


def test_a_go_panic_fails_though_it_names_no_benchmark():
    log = "pkg: x/y\nBenchmarkA-2 10 5 ns/op\npanic: oh\nexit status 2\nFAIL\tx/y\t0.1s\n"
    assert values(read(log)) == {"BenchmarkA": 5, "x/y": "error"}


def test_gos_thread_count_stays_only_where_it_varies():
    assert list(read("BenchmarkA-8 1 5 ns/op\nBenchmarkB/n-3-8 1 5 ns/op\n")) == [
        "BenchmarkA",
        "BenchmarkB/n-3",
    ]
    assert list(read("BenchmarkA 1 5 ns/op\nBenchmarkA-4 1 2 ns/op\n")) == [
        "BenchmarkA",
        "BenchmarkA-4",
    ]


def test_catch2s_wrapped_names_match_its_xml():
    assert read(SAMPLES["catch2.txt"]).keys() == read(SAMPLES["catch2.xml"]).keys()
    trimmed = "\n".join(line.rstrip() for line in SAMPLES["catch2.txt"].splitlines())
    assert read(trimmed) == read(SAMPLES["catch2.txt"])


def test_benchmark_js_mentions_what_threw():
    assert "throws" in importers.parse(SAMPLES["benchmarkjs.txt"], "x").warnings[0]


def test_asvs_current_format():
    summarised, sampled = sorted(
        map(importers.load, FILES.glob("asv/runner/*-*")),
        key=lambda results: len(results.by_id()["demo.time_sum"].runs[0]),
    )
    found = sampled.by_id()
    assert shape(found["demo.Sort.time_sort(1000, 'desc')"]) == [6]
    assert values(found)["demo.time_sum"] == approx(26984.4, abs=0.1)
    assert found["demo.Sort.time_sort(10, 'desc')"].status == "unavailable"
    assert (found["demo.track_rate"].unit, found["demo.track_rate"].better) == ("req/s", "higher")
    assert found["demo.peakmem_list"].unit == "B"
    assert shape(summarised.by_id()["demo.time_sum"]) == [1]


def test_asvs_folder_is_a_history():
    history = importers.load_history(FILES / "asv")
    assert [entry.commit[:8] for entry in history] == ["31510223", "421323c1"]
    assert history[-1].values["demo.track_rate"] == 42
    with pytest.raises(UserError, match="several commits"):
        importers.load(FILES / "asv/runner")


def test_asvs_environments_stay_apart(tmp_path):
    for environment in ("py3.11", "py3.13"):
        shutil.copy(next(FILES.glob("asv/runner/4*")), tmp_path / f"4213-{environment}.json")
    ids = {id for entry in importers.load_history(tmp_path) for id in entry.values}
    assert {"demo.time_sum (py3.11)", "demo.time_sum (py3.13)"} <= ids
    assert "demo.time_sum" in importers.load_history(tmp_path, "py3.13")[0].values


def test_jmhs_modes_histograms_and_profilers():
    histogram = {"score": 1, "scoreUnit": "us/op", "rawDataHistogram": [[[[1, 3], [5, 1]]]]}
    profile = {
        "·gc.alloc.rate": {"score": 9, "scoreUnit": "MB/sec"},
        "·gc.alloc.rate.norm": {"score": 24, "scoreUnit": "B/op"},
    }
    sample = {"benchmark": "a.B.c", "mode": "sample", "primaryMetric": histogram}
    found = read(json.dumps([*json.loads(jmh("ops/s", [7], secondaryMetrics=profile)), sample]))
    assert {id: (value, found[id].severity) for id, value in values(found).items()} == {
        "a.B.c (thrpt)": (7, "critical"),
        "a.B.c (thrpt):gc.alloc.rate": (9, "info"),
        "a.B.c (thrpt):gc.alloc.rate.norm": (24, "critical"),
        "a.B.c (sample)": (2000, "critical"),
    }


def test_nvbenchs_devices_match_by_name_not_by_index():
    _, rows = compared(nvbench({"Slow": 3, "Fast": 1}), nvbench({"Fast": 1, "Slow": 3}))
    assert {id: row.change for id, row in rows.items()} == {
        "copy/N=2^20 (Fast)": 0,
        "copy/N=2^20 (Slow)": 0,
    }
    report, rows = compared(nvbench({"Fast": 1}), nvbench({"Slow": 3}))
    assert (report.verdict, rows["copy/N=2^20"].outcome) == ("pass", "incomparable")
    assert any("Fast" in warning and "Slow" in warning for warning in report.warnings)


def test_nvbenchs_own_files_agree_with_the_table_that_it_printed():
    found = importers.load(FILES / "nvbench/nvbench.json").by_id()
    assert shape(found["settle/Kind=same"]) == [12]
    assert statistics.fmean(found["settle/Kind=same"].runs[0]) == approx(82_829, abs=1)
    assert values(found)["settle/Kind=slowed:batch"] == approx(81_468, abs=1)
    assert values(found)["settle/Kind=skipped"] == "unavailable"


def test_criterions_own_folder_agrees_with_its_console():
    folder = importers.load(FILES / "criterion").by_id()
    console = importers.load(FILES / "criterion/console.txt").by_id()
    assert values(console)["sum of a thousand small numbers"] == approx(4616.2)
    assert shape(folder["bytes/sum/4096"]) == shape(folder["bytes/sum/4096:throughput"]) == [10]
    low, high = console["bytes/sum/4096"].bounds
    assert (low, high) == approx((15_865, 20_531))
    assert low < values(folder)["bytes/sum/4096"] < high


def test_nvbenchs_raw_samples_come_only_from_beside_the_file(tmp_path):
    (tmp_path / "out.json-bin").mkdir()
    for place in ("out.json-bin/0.bin", "other.bin"):
        (tmp_path / place).write_bytes(array.array("f", [0.5, 0.25]).tobytes())
    for named, runs in (("/build/out.json-bin/0.bin", [[5e8, 2.5e8]]), ("other.bin", [])):
        raw = {
            "tag": "x",
            "hint": "file/sample_times",
            "data": [{"name": "filename", "value": named}],
        }
        (tmp_path / "out.json").write_text(nvbench({"GPU": 1}, summaries=[raw]))
        assert importers.load(tmp_path / "out.json").benchmarks[0].runs == runs


def test_hyperfines_versions_share_their_ids():
    old = json.dumps({"results": [{"command": "job", "times": [0.1] * 9, "user": 0.05}]})
    _, rows = compared(old, hyperfine2(*[0.4] * 9))
    assert (rows["job"].change, rows["job"].fails) == (approx(3), True)
    assert (rows["job:user"].change, rows["job:user"].fails) == (approx(3), False)
    assert read(hyperfine2(1, exit_code=None))["job"].message == "it was killed in 1 of 1 runs"
    summary = {"time_wall_clock": {"unit": "second", "mean": 3, "median": 2}}
    assert values(read(json.dumps({"results": [{"command": "a", "summary": summary}]}))) == {
        "a": 2e9
    }


def test_iais_output_is_read_as_gungrauns():
    block = "{}\n  Instructions:  {} (No change)\n  L1 Accesses:  9 (No change)\n\n"
    found = values(read(block.format("short", 12) + block.format("long", 34)))
    assert (found["short"], found["long"]) == (12, 34)


def test_catch2_without_analysis():
    text = "benchmark name{0:23}samples  iterations  mean\nfib{0:40}5    64   1.5 us \n".format("")
    assert values(read(f"{text}\nAll tests passed (1 assertion in 1 test case)")) == {"fib": 1500}


def test_a_triton_table_with_no_unit_needs_a_direction():
    text = "add-performance:\n     size  Triton  Torch\n0  4096.0     9.6    8.0\n"
    with pytest.raises(importers.UnknownFormat, match="--better"):
        read(text)
    found = read(text, better="higher")
    assert values(found) == {"Triton/size=4096": 9.6, "Torch/size=4096": 8}
    assert {(b.better, b.severity) for b in found.values()} == {("higher", "critical")}


@pytest.mark.parametrize(
    "text",
    [
        "N,Ours (GB/s),Other (ms)\n4096.000000,1234.500000,2.000000\n",
        "Nightly;;\nN;Ours (GB/s);Other (ms);\n4096;1.234,5;2;\n",
        ',N,Ours (GB/s),Other (ms)\n0,4096.0,"1,234.5",2.0\n',
    ],
)
def test_tritons_csv_as_spreadsheets_save_it(text):
    assert values(read(text)) == {"Ours/N=4096": 1234.5, "Other/N=4096": 2e6}


def test_tritons_folder_keeps_its_plots_apart(tmp_path):
    for plot, time in (("forward", 1), ("backward", 3)):
        (tmp_path / f"{plot}.csv").write_text(f"N,Ours (ms)\n64.000000,{time}.000000\n")
        (tmp_path / f"{plot}.png").write_bytes(b"\x89PNG\0")
    results = importers.load(tmp_path)
    assert values(results.by_id()) == {"Ours/N=64 (forward)": 1e6, "Ours/N=64 (backward)": 3e6}
    assert not results.warnings


def test_criterions_other_throughputs(tmp_path):
    amounts = {"ElementsAndBytes": {"elements": 2, "bytes": 16}}
    (tmp_path / "benchmark.json").write_text(json.dumps({"full_id": "a", "throughput": amounts}))
    (tmp_path / "sample.json").write_text('{"iters": [1], "times": [1e9]}')
    found = values(importers.load(tmp_path).by_id())
    assert found == {"a": 1e9, "a:throughput": 2, "a:throughput:B/s": 16}
    line = "a  time: [1 s 1 s 1 s]\n   thrpt: [{0} {0} {0}]\n"
    rows = compared(line.format("900 Kb/s"), line.format("1.8 Mb/s"))[1]
    assert rows["a:throughput"].change == approx(1)


def test_a_folder_of_files_is_a_run_each_in_order(tmp_path):
    for index in range(1, 12):
        (tmp_path / f"run{index}.json").write_text(plain(parse=[[index]]))
    (tmp_path / "notes.md").write_text("# Notes")
    results = importers.load(tmp_path)
    assert results.benchmarks[0].runs == [[index] for index in range(1, 12)]
    assert "notes.md" in results.warnings[0]


def test_the_plain_files_direction_is_its_units_unless_it_says_otherwise():
    entry = {"name": "a", "unit": "ops/s", "runs": [[1]]}
    silent = importers.parse(json.dumps({"benchmarks": [entry]}), "x")
    assert silent.benchmarks[0].better == "higher"
    assert read(json.dumps({"benchmarks": [entry | {"better": "Lower"}]}))["a"].better == "lower"


def test_the_plain_files_numbers_may_be_in_quotes():
    assert read(plain(a=[["1.5", "2"]]))["a"].runs == [[1.5, 2]]


def test_custom_json_goes_by_its_unit_unless_told():
    text = json.dumps([{"name": unit, "unit": unit, "value": 1} for unit in ("req/s", "points")])
    assert [b.better for b in read(text).values()] == ["higher", "lower"]
    assert [b.better for b in read(text, better="higher").values()] == ["higher", "higher"]


def entry(name, value, unit, extra=""):
    return {"name": name, "value": value, "unit": unit, "extra": extra}


@pytest.mark.parametrize(
    ("tool", "stored", "head"),
    [
        (
            "go",
            [
                entry("BenchmarkA (x/y)", 5, "ns/op\t 8 B/op", "9 times\n4 procs"),
                entry("BenchmarkA (x/y) - ns/op", 5, "ns/op", "9 times\n4 procs"),
                entry("BenchmarkA (x/y) - B/op", 8, "B/op", "9 times\n4 procs"),
            ],
            "pkg: x/y\nBenchmarkA-4 9 5 ns/op 8 B/op\n",
        ),
        (
            "pytest",
            [entry("t.py::a", 4, "iter/sec")],
            '{"benchmarks": [{"name": "a", "fullname": "t.py::a", "stats": {"mean": 0.25}}]}',
        ),
        ("jmh", [entry('a.B.c ( {"n":"8"} )', 2.5, "ops/ms")], SAMPLES["jmh"]),
        ("benchmarkluau", [entry("n-body", 5.041, "5ms")], SAMPLES["luau"]),
        (
            "googlecpp",
            [entry(f"a{end}", 2, "us/iter") for end in ("", "", "_mean", "_stddev")],
            '{"benchmarks": [{"name": "a", "real_time": 2000}]}',
        ),
    ],
)
def test_a_history_continues_under_our_ids_and_units(tool, stored, head):
    (last,) = importers.parse_history(data_js(Suite=(tool, stored)), "data.js", "Suite")
    assert last.values == approx(values(read(head)))


def test_suites_in_a_history_stay_apart():
    run = [entry("score", 3, "points")]
    text = data_js(Linux=("customBiggerIsBetter", run), Mac=("customBiggerIsBetter", run))
    assert [e.higher for e in importers.parse_history(text, "x")] == [
        ["score (Linux)"],
        ["score (Mac)"],
    ]
    assert importers.parse_history(text, "x", "Mac")[0].values == {"score": 3}
    with pytest.raises(UserError, match="Did you mean 'Linux'"):
        importers.parse_history(text, "x", "linux")

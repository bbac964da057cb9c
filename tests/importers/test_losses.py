"""A benchmark that started is read, or named as lost; and it fails where the file shows a crash."""

import json

import pytest

from bench_action import importers
from bench_action.errors import UserError
from tests.importers.support import (
    DIVAN,
    GUNGRAUN,
    JMH_LOG,
    SAMPLES,
    compared,
    jmh,
    plain,
    read,
    values,
)

LOST = "unchecked"
GO = "goos: linux\ngoarch: amd64\npkg: x/y\nBenchmarkA-2 \t 10\t 5 ns/op\n"
RUNNING = "     Running benches/{0}.rs (target/release/deps/{0}-0123456789abcdef)\n"
CRITERION = "Benchmarking a: Analyzing\na   time: [4 ns 5 ns 6 ns]\n"
GOOGLE = """\
Benchmark           Time             CPU   Iterations
BM_a             5.00 ns         5.00 ns            9
"""
SEGFAULT = "run.sh: line 3:  812 Segmentation fault      (core dumped) ./bench\n"
TRACEBACK = 'Traceback (most recent call last):\n  File "a.py", line 1\nValueError: no input\n'


def until(text, words):
    return text[: text.index(words) + len(words)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("test a ... loading\nmore\nbench:  1,200 ns/iter (+/- 12)\n", {"a": 1200}),
        ("test a ... loadingbench:  1,200 ns/iter (+/- 12)\n", {"a": 1200}),
        ("loadingtest a ... bench:  1,200 ns/iter (+/- 12)\n", {"a": 1200}),
        ("test a ... x\ntest link ... ok\nbench:  7 ns/iter (+/- 1)\n", {"a": 7}),
        ("step 3BenchmarkA-2   \tstep 3     100\t  245.2 ns/op\n", {"BenchmarkA": 245.2}),
        ("BenchmarkA-2 \tlog\n  3 4 items\n     100\t  7 ns/op\n", {"BenchmarkA": 7}),
        ("BenchmarkA-2 \t 100\t  7 ns/op\tcache is warm\n", {"BenchmarkA": 7}),
        ("Benchmarking a: Analyzing\nlog: a   time: [4 ns 5 ns 6 ns]\n", {"a": 5}),
        ("Benchmarking a: Analyzing\na\nlog\n    time: [4 ns 5 ns 6 ns]\n", {"a": 5}),
        (GOOGLE.replace("BM_a", "loading...BM_a"), {"BM_a": 5, "BM_a:cpu_time": 5}),
        (plain(a=[[1]]) + "\ndone." + plain(a=[[3]]), {"a": 2}),
        ('{"ok": True}\n' + plain(a=[[1]]), {"a": 1}),
    ],
)
def test_a_result_among_log_text_is_recovered(text, expected):
    assert values(read(text)) == expected


@pytest.mark.parametrize(
    ("sample", "after", "log"),
    [
        ("catch2.txt", "fib 10                               ", "filling\nthe cache\n"),
        ("catch2.txt", "880.96 us ", "filling\nthe cache\n"),
        ("catch2.txt", "969.705 us ", "no newline"),
        ("divan.txt", "├─ 8        ", "filling\nthe cache\n"),
        ("gungraun.txt", "small:setup(20)\n", "app::db::pool\nfilling\n- end of stdout/stderr\n"),
        ("jmh.txt", "\nIteration   1: ", "filling\nthe cache\n"),
        ("google.json", '"benchmarks": [\n', "filling\n"),
        ("triton.txt", "7.610811\n", "Triton autotuning for function matmul finished\n"),
        ("go.jsonl", "}\n", "no newline"),
    ],
)
def test_what_a_benchmark_prints_changes_nothing(sample, after, log):
    text = SAMPLES[sample]
    assert after in text
    assert read(text.replace(after, after + log, 1)) == read(text)


def test_what_is_printed_between_google_benchmarks_json_rows_changes_nothing():
    text = SAMPLES["google.json"]
    assert read(text.replace("\n    },\n    {", '\n    }[1, 2] "x"\n,\n    {')) == read(text)


@pytest.mark.parametrize(
    ("text", "lost"),
    [
        (GO + "BenchmarkB-2 \tno database\n", "BenchmarkB"),
        (GO + "BenchmarkB-2 \tlog\nBenchmarkC-2 \t 10\t 5 ns/op\nPASS\n", "BenchmarkB"),
        (GO + "  10\t 7 ns/op\n", "unnamed result"),
        ("test a ... log\ntest b ... bench:  7 ns/iter (+/- 1)\n", "a"),
        ("Benchmarking b: Warming up for 3.0 s\n" + CRITERION, "b"),
        (CRITERION + "b   time: [4 ns log\n5 ns 6 ns]\n", "b"),
        (GOOGLE + "BM_b             5.00 ns   log\n 5.00 ns   9\n", "BM_b"),
        (SAMPLES["benchmarkjs.txt"], "throws"),
        (SAMPLES["asv.txt"], "demo.Sort.time_sort"),
        (SAMPLES["asv.txt"].replace("27.0±1μs", "log"), "demo.time_sum"),
        (SAMPLES["luau"] + "SUCCESS: chess : 5.041ms +/- log\n", "chess"),
        (SAMPLES["catch2.txt"].replace("9.0779 us", "9.0779 log\nus"), "fib 10 (large one)"),
        (SAMPLES["vitest4_throws.txt"], "sort.bench.js > sort > large"),
        (DIVAN.replace("│ 200 ns", "│ log\n200 ns"), "text::split::8"),
        (RUNNING.format("a") + CRITERION + RUNNING.format("b") + "sum: 12 ns\n", "benches/b.rs"),
    ],
)
def test_what_gave_no_result_is_named(text, lost):
    results = importers.parse(text, "results.txt")
    assert values(results.by_id())[lost] == LOST
    assert results.by_id()[lost].message
    assert lost in " ".join(results.warnings)
    reason = compared(text, text)[0].reason
    assert lost in reason and "no regressions" not in reason


def test_a_loss_that_only_the_head_has_is_in_the_headline():
    base = RUNNING.format("a") + CRITERION
    reason = compared(base, base + RUNNING.format("b") + "sum: 12 ns\n")[0].reason
    assert "1 not compared (benches/b.rs: its harness is none that bench-action reads)" in reason


def test_a_target_that_a_filter_left_idle_is_no_loss():
    idle = RUNNING.format("b") + "Gnuplot not found, using plotters backend\n"
    assert values(read(idle + RUNNING.format("a") + CRITERION)) == {"a": 5}


@pytest.mark.parametrize(
    ("text", "id"),
    [
        (GO + "BenchmarkA-2 \tlog\nPASS\n", "BenchmarkA"),
        (jmh("ops/s", [5.0], forks=3), "a.B.c"),
        (plain(a=[[5, None], [5, 5]]), "a"),
    ],
)
def test_where_a_repeat_is_lost_the_others_are_used_with_a_warning(text, id):
    results = importers.parse(text, "results.txt")
    assert values(results.by_id()) == {id: 5}
    assert results.warnings == [
        f"Some results are missing or unreadable, and the others were used: {id}."
    ]


@pytest.mark.parametrize(
    ("text", "id", "cause"),
    [
        (
            GO + "panic: oh\n\ngoroutine 7 [running]:\nx/y.BenchmarkB.func1(0x1)\n",
            "BenchmarkB",
            "oh",
        ),
        (GO + "BenchmarkB-2 \tfatal error: out of memory\n", "BenchmarkB", "out of memory"),
        (GO + "BenchmarkB-2 \tno database\nexit status 1\nFAIL\tx/y\t0.1s\n", "BenchmarkB", "1"),
        (GO + "BenchmarkB-2 \tsignal: killed\n" + GO + "PASS\n", "BenchmarkB", "killed"),
        (GO + "BenchmarkB-2 \t" + SEGFAULT, "BenchmarkB", "Segmentation"),
        ("goos: linux\ngoarch: amd64\npkg: x/y\npanic: oh\n", "x/y", "oh"),
        ("running 1 test\ntest a ... " + SEGFAULT, "a", "Segmentation"),
        (
            CRITERION + "Benchmarking b: Warming up for 3.0 s\nthread 'main' panicked at b.rs:1\n",
            "b",
            "panicked",
        ),
        (until(DIVAN, "╰─ 8  ") + "\nthread 'main' panicked at a.rs\n", "text::split::8", "a.rs"),
        (
            until(GUNGRAUN, "threads\n") + "error: bench failed, to rerun pass\n",
            "ir::sorting::threads",
            "bench failed",
        ),
        (GOOGLE + SEGFAULT, "Google Benchmark", "Segmentation"),
        (GOOGLE + "terminate called after throwing\n" + GOOGLE, "Google Benchmark", "terminate"),
        (until(SAMPLES["catch2.txt"], "969.705 us ") + SEGFAULT, "broken", ""),
        (SAMPLES["benchmarkjs.txt"] + "Error: oh\n\nNode.js v20.1.0\n", "Benchmark.js", "Node"),
        (SAMPLES["triton.txt"] + TRACEBACK, "Triton", "ValueError: no input"),
        (SAMPLES["torch.txt"] + TRACEBACK, "torch.utils.benchmark", "ValueError: no input"),
        (SAMPLES["luau"] + "Killed\n", "Luau", "Killed"),
        (plain(a=[[1]]) + "\n" + SEGFAULT, "plain", "Segmentation"),
    ],
)
def test_a_crash_fails(text, id, cause):
    failed = [b for b in read(text).values() if b.status == "error"]
    assert [b.id for b in failed] == [id]
    assert cause in failed[0].message


@pytest.mark.parametrize(
    "text",
    [
        GO + "panic: recovered\nBenchmarkB-2 \t 10\t 5 ns/op\nPASS\n",
        GO + "FAIL to reach the cache, going on\nPASS\n",
        "BenchmarkA\nBenchmarkA/n=1\nBenchmarkA/n=1-2 \t 10\t 5 ns/op\nPASS\n",
        TRACEBACK + SAMPLES["torch.txt"],
        "thread 'worker' panicked at a.rs:1\n" + CRITERION,
        SEGFAULT + plain(a=[[1]]),
    ],
)
def test_what_the_tool_outlived_is_no_crash(text):
    assert all(b.runs for b in read(text).values())


def test_jmhs_log_adds_only_its_failures_to_its_json(tmp_path):
    (tmp_path / "a.log").write_text(JMH_LOG, "utf-8")
    entry = jmh("us/op", [7.0], mode="avgt", params={"n": "8", "words": "x, y"})
    (tmp_path / "b.json").write_text(entry)
    expected = {"a.B.c/n=8/words=x, y": 7000, "a.B.throws/n=8/words=x, y": "error"}
    assert values(importers.load(tmp_path).by_id()) == values(read(JMH_LOG + entry)) == expected


def test_json_does_not_hide_the_targets_beside_it():
    text = RUNNING.format("ir") + SAMPLES["gungraun"] + "\n" + RUNNING.format("a") + CRITERION
    assert values(read(text)) == {"ir::sorting::sort small": 9000, "a": 5}


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ({"results": [{"command": "a", "timings": [1]}]}, "neither `times` nor `measurements`"),
        ({"benchmarks": [{"name": "a", "stats": {"p50": 1}}]}, "no data, median or mean"),
        ({"benchmarks": [{"name": "a", "run_type": "iteration"}]}, "not a finite number"),
        ({"benchmarks": [{"name": "a", "runs": []}]}, "holds no value"),
        ({"benchmarks": [{"name": "a", "real_time": 0, "skipped": True}]}, "skipped"),
        ({"version": "1.0", "benchmarks": [{"metadata": {"name": "a"}, "runs": [{}]}]}, "no value"),
        ({"Benchmarks": [{"FullName": "a", "Statistics": {}}]}, "not a finite number"),
        ({"devices": [], "benchmarks": [{"name": "a", "states": [{"name": "b"}]}]}, "no value"),
        ([{"name": "a", "value": None, "unit": "ns"}], "not a finite number"),
        ({"context": {}, "benchmarks": []}, "holds no benchmarks"),
        ({"creator": {}, "instrument": {"type": "simulation"}}, "--codspeed-mode walltime"),
        ({"module_path": "a", "benchmark_exe": "b", "version": "3"}, "console output"),
    ],
)
def test_a_file_with_no_usable_value_is_refused_with_the_cause(document, cause):
    with pytest.raises(UserError, match=f"^results.txt: .*{cause}"):
        importers.usable(importers.parse(json.dumps(document), "results.txt"), "results.txt")

"""Other projects' published files give the answers that their own tests state."""

import re
import statistics

import pytest
from pytest import approx

from bench_action import importers
from bench_action.results import summary
from tests.importers.support import compared, values
from tests.support import SHARED, needs_shared

pytestmark = needs_shared

PEERS = SHARED / "peer-results"
NOT_RESULTS = re.compile(
    r"\.stdout$|\.md$|/(benchmarks?|machine|tukey|annotations|quality_control_\d)\.json$"
)
TOOLS = {
    "asv": "asv",
    "bencher-bmf": "Bencher",
    "benchmarkdotnet": "BenchmarkDotNet",
    "benchmarkjs": "Benchmark.js",
    "cargo": "Rust libtest|Criterion",
    "catch2": "Catch2",
    "custom": "custom JSON",
    "go": "Go",
    "google-benchmark": "Google Benchmark",
    "history": "github-action-benchmark",
    "hyperfine": "hyperfine",
    "jmh": "JMH",
    "julia": "Julia BenchmarkTools",
    "luau": "Luau",
    "nvbench": "nvbench",
    "pyperf": "pyperf",
    "pytest-benchmark": "pytest-benchmark",
}
RESULTS = sorted(
    path.relative_to(PEERS).as_posix()
    for path in PEERS.rglob("*.*")
    if not NOT_RESULTS.search(path.as_posix())
)


def load(name):
    return importers.load(PEERS / name).by_id()


@pytest.mark.parametrize("name", RESULTS)
def test_each_file_is_recognised_and_equals_itself(name):
    path = PEERS / name
    assert re.fullmatch(TOOLS[name.partition("/")[0]], importers.detect(path.read_bytes()))
    if name == "cargo/bencher_libtest_zero.txt":
        assert not load(name)
        return
    report, _ = compared(path, path)
    assert {row.change for row in report.benchmarks} <= {0.0, None}
    assert (report.verdict == "fail") == bool(re.search("failed|^asv", name))


@pytest.mark.parametrize(
    ("name", "count", "id", "value"),
    [
        ("asv/bencher_six.txt", 10, "benchmarks.MemSuite.mem_list", 2420),
        ("bencher-bmf/report_dhat.json", 6, "bench_play_game:Total Bytes", 662),
        ("benchmarkdotnet/benchmarkdotnet.json", 2, "Sample.Benchmarks.Fib10", 24.419499),
        ("benchmarkjs/bencher_four.txt", 4, "benchmark with x 2 many things", 50),
        ("cargo/bencher_criterion_dogfood.txt", 4, "Adapter::Magic (Rust)", 14726),
        ("cargo/bencher_criterion_many.txt", 5, "file", 0.3239),
        ("cargo/bencher_libtest_failed.txt", 3, "tests::benchmark_b", "error"),
        ("cargo/bencher_libtest_issue_390.txt", 4, "bleu::benchmark::bench_bleu", 298794.1),
        ("cargo/bencher_libtest_many.txt", 6, "tests::three_digit", 333e9),
        ("cargo/cargo_output_units.txt", 5, "upload", 1911),
        ("catch2/bencher_issue_351.txt", 6, "Fibonacci 10 with a long name", 344),
        ("catch2/catch2_output_v3.txt", 4, "Fibonacci~ 5!", 36),
        ("go/go_output.txt", 10, "BenchmarkFib11-16:auxMetricUnits", 3),
        ("google-benchmark/test2_run.json", 20, "BM_Hi", 42e6),
        ("history/data.js", 6, "fib(20)", 9418),
        ("hyperfine/bencher_two.json", 6, "sleep 0.1", 106525351.72),
        ("julia/julia_output.json", 6, "fib/20", 31028),
        ("luau/benchmarkluau_output.txt", 3, "chess", 69.56e6),
        ("nvbench/test_ref.json", 72, "single_float64_axis/Duration=0 (Quadro GV100)", 3922.4059),
        ("pytest-benchmark/pytest_output.json", 2, "bench.py::test_fib_10", 22300),
    ],
)
def test_values_are_the_files_own(name, count, id, value):
    found = values(load(name))
    assert (len(found), found[id]) == (count, approx(value))


def google(test, base, head):
    folder = PEERS / "google-benchmark"
    return compared(*(folder / f"{test}_run{side}.json" for side in (base, head)))[1]


def test_google_benchmarks_changes():
    expected = {
        "BM_SameTimes": 0,
        "BM_2xFaster": -0.5,
        "BM_2xSlower": 1,
        "BM_1PercentFaster": -0.01,
        "BM_1PercentSlower": 0.01,
        "BM_10PercentFaster": -0.1,
        "BM_10PercentSlower": 0.1,
        "BM_100xSlower": 99,
        "BM_100xFaster": -0.99,
        "BM_10PercentCPUToTime": 0.1,
        "BM_10PercentCPUToTime:cpu_time": -0.1,
    }
    rows = google("test1", 1, 2)
    assert {id: rows[id].change for id in expected} == approx(expected, abs=1e-4)
    assert (rows["BM_2xFaster"].outcome, rows["BM_2xSlower"].outcome) == ("improved", "regressed")
    rows = google("test4", 0, 1)
    assert [row.change for row in rows.values()] == approx([-0.5, 0.5])


def test_google_benchmarks_p_values():
    rows = google("test3", 0, 1)
    expected = {"BM_Two": 1, "BM_Two:cpu_time": 0.6667, "short": 0.7671, "short:cpu_time": 0.2}
    assert {id: rows[id].p_value for id in expected} == approx(expected, abs=1e-4)
    assert all("too few" in rows[id].note for id in expected)


def test_benchstats_old_against_new():
    _, rows = compared(PEERS / "go/old.txt", PEERS / "go/new.txt")
    json, gob = (rows[f"BenchmarkEncode/format={name}"] for name in ("json", "gob"))
    assert (json.outcome, gob.outcome) == ("improved", "unchanged")
    assert json.change == approx(-0.1720, abs=5e-5) and json.p_value < 0.0005
    assert gob.p_value == approx(0.446, abs=0.005)
    geomean = statistics.geometric_mean([1 + json.change, 1 + gob.change])
    assert geomean - 1 == approx(-0.0894, abs=5e-5)


def test_benchstats_table_of_times_and_throughputs():
    _, rows = compared(PEERS / "go/crc-old.txt", PEERS / "go/crc-new.txt")
    times, rates = (PEERS / "go/crcIgnore.stdout").read_text().split("B/s", 1)
    checked = 0
    for suffix, table in (("", times), (":MB/s", rates)):
        for name, change in re.findall(r"^(CRC32\S+)-8 .* ([-+][\d.]+)% \(p=", table, re.M):
            assert 100 * rows[f"Benchmark{name}{suffix}"].change == approx(float(change), abs=0.006)
            checked += 1
    assert checked == 38


def by_note(name):
    common, before, after = re.split("note: .*", (PEERS / "go" / name).read_text())
    return compared(common + before, common + after)[1]


def test_benchstats_runs_that_are_told_apart_by_a_note():
    assert values(load("go/issue19634.txt")) == {
        "BenchmarkFloatSub/100 (before)": 115,
        "BenchmarkFloatSub/100 (after)": 78.8,
    }
    row = by_note("issue19634.txt")["BenchmarkFloatSub/100"]
    assert (round(row.change, 4), round(row.p_value, 3)) == (-0.3148, 0.008)
    outcomes = {id[-1]: row.outcome for id, row in by_note("issue19565.txt").items()}
    assert outcomes == {"A": "unchanged", "B": "removed", "C": "new"}
    assert not by_note("smallSample.txt")["BenchmarkX"].tested
    zero = by_note("zero.txt")
    assert zero["BenchmarkZeroOverZero:x"].change == 0
    assert zero["BenchmarkNonZeroOverZero:y"].outcome == "incomparable"
    size = by_note("units.txt")["BenchmarkSize:text-bytes"]
    assert (size.change, size.threshold) == (approx(0.05), 5)


def test_criterions_own_means():
    for run, mean in ((1, 20733.15), (2, 18296.70)):
        runs = load(f"cargo/criterion-run{run}")["fib 20"].runs
        assert summary.statistic(runs, "mean") == approx(mean, abs=0.005)


@pytest.mark.parametrize(
    ("version", "ratios", "outcomes"),
    [
        (37, [1 / 1.02, 1.42, 1.31], ["unchanged", "regressed", "regressed"]),
        (38, [1, 1 / 1.16, 1 / 1.11], ["unchanged", "improved", "improved"]),
    ],
)
def test_pyperfs_comparisons(version, ratios, outcomes):
    report, _ = compared(*(PEERS / f"pyperf/mult_list_py{v}.json" for v in (36, version)))
    assert [row.head.mean / row.base.mean for row in report.benchmarks] == approx(ratios, abs=0.01)
    assert [row.outcome for row in report.benchmarks] == outcomes


def test_pyperfs_processes_and_statistics():
    runs = load("pyperf/telco.json")["telco"].runs
    assert (len(runs), summary.statistic(runs, "samples")) == (40, 120)
    figures = [summary.statistic(runs, s) for s in ("mean", "std_dev", "median", "min", "max")]
    assert [round(figure / 1e6, 1) for figure in figures] == [22.5, 0.2, 22.5, 22.1, 22.9]
    memory = load("pyperf/track_memory.json")["timeit"]
    assert (memory.unit, sorted(run[0] / 1024 for run in memory.runs)) == ("B", [7188, 7192, 7208])


def test_asvs_comparison():
    report, _ = compared(*sorted((PEERS / "asv/cheetah").glob("*-*.json")))
    rows = {row.id.rpartition(".")[2]: row for row in report.benchmarks}

    def ratios(outcome):
        return {id: round(1 + r.change, 2) for id, r in rows.items() if r.outcome == outcome}

    assert ratios("regressed") == {
        "time_quantity_array_conversion": 87.28,
        "time_quantity_init_array": 115.90,
        "time_quantity_ufunc_sin": 5.91,
        "time_simple_unit_parse": 30.42,
        "time_unit_parse": 30.81,
        "time_ci_small": 3,
        "time_with_version_match": 3,
        "time_with_version_mismatch_bench": 3,
        "time_parameterized(2)": 2,  # asv wants more than its factor; here a doubling fails
    }
    assert ratios("improved") == {"time_unit_to": 0.27}
    assert ratios("inconclusive") == {"time_ci_big": 3}
    assert rows["time_with_version_mismatch_other"].outcome == "incomparable"
    failed = {id for id, row in rows.items() if row.status == "error"}
    assert failed == {"track_value", "time_latitude", "time_parameterized(3)", "time_AAA_failure"}


def test_github_action_benchmarks_history():
    path = PEERS / "history/data.js"
    suites = {"Rust Benchmark": 34, "Go Benchmark": 24, "Benchmark.js Benchmark": 23}
    assert {name: len(importers.load_history(path, name)) for name in suites} == suites
    assert len(importers.load_history(path)) == 81
    assert importers.load_history(path, "Benchmark.js Benchmark")[0].higher == [
        "fib(10)",
        "fib(20)",
    ]
    _, rows = compared(path, PEERS / "go/go_single_package_output.txt")
    assert rows["BenchmarkFib10"].change == approx(325 / 458 - 1)

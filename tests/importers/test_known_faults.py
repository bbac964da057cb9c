"""Faults that users met when other tools read these files."""

import json

import pytest
from markdown_it import MarkdownIt
from pytest import approx

from bench_action import importers
from bench_action.errors import UserError
from bench_action.report import render
from tests.importers.support import SAMPLES, compared, jmh, plain, read, values


def custom(value, unit):
    return json.dumps([{"name": "a", "value": value, "unit": unit}])


@pytest.mark.parametrize(
    ("base", "head"),
    [
        (custom(900, "ns"), custom(1.1, "µs")),
        (custom(900, "ns/iter"), custom(1.1, "μs/op")),
        (custom(900, "kB"), custom(1.1, "MB")),
        (custom(900, "ops/s"), custom(1.1, "ops/ms")),
        ("a  time: [899 ns 900 ns 901 ns]\n", "a  time: [1.0 µs 1.1 µs 1.2 µs]\n"),
        ("name,value,unit\na,900,ns\n", '{"benchmarks":[{"name":"a","unit":"us","runs":[[1.1]]}]}'),
    ],
)
def test_units_are_converted_before_comparing(base, head):
    assert compared(base, head)[1]["a"].change == approx(2 / 9)


def test_units_that_do_not_convert_are_not_compared():
    assert compared(custom(900, "ns"), custom(1, "cycles"))[1]["a"].outcome == "incomparable"


def test_throughput_is_better_when_higher():
    fast, slow = (jmh("ops/s", *([level + fork] for fork in range(8))) for level in (1000, 800))
    assert compared(fast, slow)[1]["a.B.c"].outcome == "regressed"
    assert compared(slow, fast)[1]["a.B.c"].outcome == "improved"


def test_each_metric_of_a_go_line_is_kept_with_its_own_direction():
    line = "Unit hits better=higher\nBenchmarkA-2 9 {0} ns/op {0} MB/s {0} B/op {0} hits {0} odd\n"
    _, rows = compared(line.format(10), line.format(30))
    assert {id: (row.outcome, row.fails) for id, row in rows.items()} == {
        "BenchmarkA": ("regressed", True),
        "BenchmarkA:MB/s": ("improved", False),
        "BenchmarkA:B/op": ("regressed", True),
        "BenchmarkA:hits": ("improved", False),
        "BenchmarkA:odd": ("incomparable", False),  # nobody said which way is better
    }


@pytest.mark.parametrize(
    "word", ["inf", "-inf", "nan", "-nan", "NaN", "-Infinity", "null", "1e999"]
)
def test_a_number_that_is_not_finite_spoils_only_its_metric(word):
    text = '{"benchmarks": [{"name": "inf nan", "real_time": 5, "cpu_time": %s, "n": 1}]}'
    report, rows = compared(text % 5, text % word)
    assert (report.verdict, rows["inf nan"].change, rows["inf nan:n"].change) == ("pass", 0, 0)
    assert rows["inf nan:cpu_time"].outcome == "incomparable"
    assert "not a finite number" in rows["inf nan:cpu_time"].note


@pytest.mark.parametrize("value", [0, 1e-320, 1e300, float("inf"), float("nan"), -1])
def test_a_base_that_allows_no_ratio_gives_no_percentage(value):
    report, rows = compared(plain(a=[[value]]), plain(a=[[5]]))
    assert (rows["a"].outcome, rows["a"].change, report.compared) == ("incomparable", None, False)


@pytest.mark.parametrize("sample", ["google.json", "google.txt"])
def test_aggregates_are_not_samples(sample):
    found = read(SAMPLES[sample])
    names = {id.partition(":")[0] for id in found}
    assert names == {"BM_Sum/64", "BM_Sum/512", "BM_Pair<int, float>", "BM_Fails", "BM_Skips"}
    assert [len(run) for run in found["BM_Sum/64"].runs] == [3]


def test_with_only_aggregates_the_median_is_the_one_number():
    rows = json.loads(SAMPLES["google_aggregates.json"].replace("-nan", "NaN"))["benchmarks"]
    median = next(row["real_time"] for row in rows if row["name"] == "BM_Sum/64_median")
    assert read(SAMPLES["google_aggregates.json"])["BM_Sum/64"].runs == [[median]]


def test_a_benchmark_may_be_called_mean():
    assert list(read('{"benchmarks": [{"name": "BM_mean", "real_time": 5}]}')) == ["BM_mean"]


def test_one_name_in_two_go_packages_is_two_benchmarks():
    found = values(read(SAMPLES["go.txt"]))
    assert found["BenchmarkCopy (example.com/demo/a)"] == approx(123)
    assert found["BenchmarkCopy (example.com/demo/b)"] == approx(627.95)


def test_a_namesake_in_a_new_package_does_not_hide_a_slowdown():
    part = "pkg: {}\nBenchmarkA-2 9 {} ns/op\n"
    _, rows = compared(part.format("y", 10), part.format("x", 10) + part.format("y", 50))
    assert {id: row.outcome for id, row in rows.items()} == {
        "BenchmarkA (x)": "new",
        "BenchmarkA (y)": "regressed",
    }


def test_names_are_kept_whole_and_shown_as_text():
    name = "sort <int, 4> n=1|2 @octocat"
    sides = [
        f'name,value,unit\n"{name}",1,ns\n',
        f"test {name} ... bench:  5 ns/iter (+/- 1)\n",
        f"{name} x 5 ops/sec ±1% (9 runs sampled)\n",
        json.dumps({"results": [{"command": name, "times": [1]}]}),
    ]
    assert [list(read(side)) for side in sides] == [[name]] * len(sides)
    comment = render(compared(*sides[:2])[0], "github-summary")
    blocks = MarkdownIt("commonmark").enable("table").parse(comment)
    spans = [span for block in blocks for span in block.children or ()]
    assert name in [span.content for span in spans if span.type == "code_inline"]
    assert not [s for s in spans if s.type == "text" and "@octocat" in s.content]


def test_criterions_changes_are_never_read_as_times(tmp_path):
    name = "a group with a long name/copy/1024"
    ratio = {"point_estimate": 0.05, "confidence_interval": {"lower_bound": 0, "upper_bound": 1}}
    for place, content in {
        "new/benchmark.json": {"full_id": name, "throughput": {"Bytes": 1024}},
        "new/sample.json": {"iters": [10, 20], "times": [1000, 2000]},
        "base/sample.json": {"iters": [10, 20], "times": [1, 2]},
        "change/estimates.json": {"mean": ratio, "median": ratio},
    }.items():
        (path := tmp_path / "copy" / place).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(content))
    expected = {name: 100, f"{name}:throughput": 1024e7}
    assert values(importers.load(tmp_path).by_id()) == approx(expected)
    assert values(read(SAMPLES["criterion.txt"])) == approx({"sum 100": 1002, **expected}, rel=1e-4)
    with pytest.raises(UserError, match="ratios"):
        importers.load(tmp_path / "copy/change/estimates.json")

"""Different cases stay apart, repeats of one stay together, and a name holds nothing random."""

import json

import pytest
from pytest import approx

from bench_action import importers
from tests.importers.support import SAMPLES, compared, data_js, jmh, nvbench, read, values
from tests.importers.test_formats import entry
from tests.importers.test_losses import GOOGLE


def hyperfine(*results):
    return json.dumps({"results": [{"command": "a", **result} for result in results]})


def dotnet(*cases):
    entries = [
        {"FullName": "A.B", "DisplayInfo": shown, "Statistics": {"Median": time}}
        for shown, time in cases
    ]
    return json.dumps({"Benchmarks": entries})


def twice(text, *path):
    """The document with its list doubled, as when a name is registered twice."""
    document = items = json.loads(text)
    for key in path:
        items = items[key]
    items *= 2
    return json.dumps(document)


def google(*rows):
    rows = [{"name": "a", "real_time": time, "family_index": family} for family, time in rows]
    return json.dumps({"benchmarks": rows})


def cargo(*targets):
    return "".join(
        f"Running {source} (target/release/deps/{binary:0<22})\n{result}\n"
        for source, binary, result in targets
    )


BENCH = "test a ... bench: {} ns/iter (+/- 1)"
TIME = "a  time: [{0} ns {0} ns {0} ns]"
BLOCK = "running 2 tests\n{}\ntest {} ... bench: 9 ns/iter (+/- 1)\ntest result: ok\n"
OPS = "{} x {} ops/sec ±1% (9 runs sampled)\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            hyperfine(*({"times": [n / 1e9], "parameters": {"n": n}} for n in (1, 2))),
            {"a (n=1)": 1, "a (n=2)": 2},
        ),
        (hyperfine({"times": [1e-9]}, {"times": [2e-9]}), {"a": 1, "a (#2)": 2}),
        (
            hyperfine(*({"name": "a", "command": f"./{n}", "times": [n / 1e9]} for n in (1, 2))),
            {"a (./1)": 1, "a (./2)": 2},
        ),
        (
            dotnet(("A.B: Dry [n=1]", 1), ("A.B: Dry [n=2]", 2)),
            {"A.B (Dry, n=1)": 1, "A.B (Dry, n=2)": 2},
        ),
        (
            dotnet(("A.'x: y': Dry [a=Int32[2]]", 1), ("A.'x: y': Dry [a=Int32[2]]", 2)),
            {"A.B (Dry)": 1, "A.B (Dry #2)": 2},
        ),
        (
            twice(nvbench({"GPU": 1}), "benchmarks"),
            {"copy/N=2^20 (GPU)": 1e6, "copy/N=2^20 (GPU #2)": 1e6},
        ),
        (google((0, 1), (0, 3), (1, 8)), {"a": 2, "a (#2)": 8}),
        (
            json.dumps([json.loads(jmh("ns/op", [n], jdkVersion=f"{n}"))[0] for n in (17, 21)]),
            {"a.B.c (thrpt, 17)": 17, "a.B.c (thrpt, 21)": 21},
        ),
        (
            cargo(
                ("src/lib.rs", "alpha-", BENCH.format(1)), ("src/lib.rs", "gamma-", BENCH.format(2))
            ),
            {"a (src/lib.rs, alpha)": 1, "a (src/lib.rs, gamma)": 2},
        ),
        (
            cargo(("x.rs", "bench-", TIME.format(1)), ("y.rs", "other-", TIME.format(2))),
            {"a (x.rs)": 1, "a (y.rs)": 2},
        ),
        (
            BLOCK.format(BENCH.format(1), "b") + BLOCK.format(BENCH.format(2), "c"),
            {"a": 1, "b": 9, "a (#2)": 2, "c": 9},
        ),
        (
            OPS.format("a", 1) + OPS.format("b", 9) + OPS.format("a", 2),
            {"a": 1, "b": 9, "a (#2)": 2},
        ),
        (
            "".join(f"a::b::c x:f({n})\n  Instructions:  {n}|N/A (***)\n" for n in (1, 2)),
            {"a::b::c x (f(1))": 1, "a::b::c x (f(2))": 2},
        ),
        (
            data_js(S=("benchmarkdotnet", [entry("a", 1, "ns"), entry("a", 2, "ns")])),
            {"a": 1, "a (#2)": 2},
        ),
    ],
)
def test_cases_that_share_a_name_stay_apart(text, expected):
    assert values(read(text)) == approx(expected)
    if "BENCHMARK_DATA" not in text:
        again = read(f"{text}\n{text}")
        assert {id: len(b.runs) for id, b in again.items()} == dict.fromkeys(expected, 2)


def test_namesakes_in_other_formats_stay_apart():
    table = GOOGLE + "BM_b  7 ns  7 ns  9\nBM_a  9 ns  9 ns  9\n"
    assert values(read(table))["BM_a (#2)"] == 9
    assert "fib 10 (small #2)" in read(SAMPLES["catch2.txt"].replace("large\n  one", "small"))
    for sample, path in (
        ("pytest.json", ["benchmarks"]),
        ("codspeed.json", ["benchmarks"]),
        ("vitest4.json", ["files"]),
    ):
        assert len(read(twice(SAMPLES[sample], *path))) == 2 * len(read(SAMPLES[sample]))


def test_telling_apart_by_order_comes_with_a_warning():
    results = importers.parse(hyperfine({"times": [1]}, {"times": [2]}), "results.txt")
    assert "only by its place in the file: a (#2)" in results.warnings[0]


def test_a_slowdown_in_one_namesake_fails():
    def side(*times):
        return hyperfine(*({"times": [t] * 9, "parameters": {"n": n}} for n, t in enumerate(times)))

    report, _ = compared(side(1, 10, 100), side(1, 10, 400))
    assert [(row.id, row.change) for row in report.benchmarks if row.fails] == [("a (n=2)", 3)]


def test_a_random_job_id_is_no_part_of_a_name():
    def side(one, other):
        return dotnet((f"A.B: Job-{one}(Runtime=8)", 5), (f"A.B: Job-{other}(Runtime=9)", 4))

    _, rows = compared(side("QWERTY", "ASDFGH"), side("ZXCVBN", "POIUYT"))
    assert {id: row.change for id, row in rows.items()} == {
        "A.B (Runtime=8)": 0,
        "A.B (Runtime=9)": 0,
    }


def test_an_objects_address_is_no_part_of_a_name():
    result = {"result": [1, 2], "params": [["<Grid at 0x7f01>", "<Grid at 0x7f99>"]]}
    found = read(json.dumps({"commit_hash": "c", "results": {"time_a": result}}))
    assert values(found) == {"time_a(<Grid>)": 1e9, "time_a(<Grid>) (#2)": 2e9}


@pytest.mark.parametrize("is_split", [False, True])
def test_each_repeat_in_a_history_is_a_sample(is_split):
    stored = []
    for time, size in ((260, 8), (100, 8), (101, 16)):
        stored.append(entry("BenchmarkA", time, f"ns/op\t {size} B/op"))
        parts = [
            entry("BenchmarkA - ns/op", time, "ns/op"),
            entry("BenchmarkA - B/op", size, "B/op"),
        ]
        stored += parts * is_split
    assert {id: b.runs for id, b in read(data_js(S=("go", stored))).items()} == {
        "BenchmarkA": [[260, 100, 101]],
        "BenchmarkA:B/op": [[8, 8, 16]],
    }

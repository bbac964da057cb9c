"""Each metric is judged by its own nature."""

import json
import tomllib

import pytest

from bench_action import config, importers
from bench_action.errors import UserError
from bench_action.report import render
from bench_action.results.quantities import quantity
from bench_action.run import imported
from bench_action.verdict.judge import judge
from tests.importers.support import DIVAN, compared, gungraun, hyperfine2, jmh, read
from tests.importers.test_known_faults import custom
from tests.importers.test_losses import GOOGLE


def beside_a_time(text):
    is_csv = text.startswith("name,")
    return text + ("timed,5,ns\n" if is_csv else '\n[{"name": "timed", "unit": "ns", "value": 5}]')


def go(figures, cpu="A", count=10):
    return f"cpu: {cpu}\n" + f"BenchmarkA-2 9 {figures}\n" * count


def dotnet(time=5, allocated=0, cpu="A"):
    entry = {
        "FullName": "A.B",
        "Statistics": {"OriginalValues": [time * (1 + n / 1000) for n in range(15)]},
        "Memory": {"BytesAllocatedPerOperation": allocated},
    }
    return json.dumps({"HostEnvironmentInfo": {"ProcessorName": cpu}, "Benchmarks": [entry]})


def allocating(amount):
    figure = {"score": amount, "scoreUnit": "B/op", "rawData": [[amount]] * 8}
    return jmh("ops/s", [5], secondaryMetrics={"gc.alloc.rate.norm": figure})


def google(name="a", **figures):
    return json.dumps({"benchmarks": [{"name": name, "real_time": 50, **figures}]})


def failing(base, head):
    return [row.id for row in compared(base, head)[0].benchmarks if row.fails]


@pytest.mark.parametrize(
    ("better", "units"),
    [
        ("higher", "ops/s MB/s req/s TFLOPS TFLOP/s GBps Mitem/s bytes/cycle instructions/cycle"),
        ("lower", "ms ns/B ms/token MB B/op allocs/op cycles compares/op p99-ns cache-misses"),
        (None, "x % points hits/op items/op errors/s allocs/s bytes-saved recall"),
    ],
)
def test_a_unit_gives_a_direction_only_where_it_is_sure(better, units):
    assert {unit: quantity(unit).better for unit in units.split()} == dict.fromkeys(
        units.split(), better
    )


@pytest.mark.parametrize(
    "side",
    [
        lambda value: custom(value, "x"),
        lambda value: f"name,value,unit\na,{value},points\n",
        lambda value: json.dumps({"a": {"accuracy": {"value": value}}}),
        lambda value: json.dumps({"commit_hash": "c", "results": {"track_a": value}}),
    ],
)
def test_a_direction_is_never_guessed(side):
    for value in (1, 9):
        with pytest.raises(UserError, match="nothing says which way is better") as refusal:
            compared(side(3), side(value))
        report, rows = compared(beside_a_time(side(3)), beside_a_time(side(value)))
        (row,) = (row for id, row in rows.items() if id != "timed")
        assert (row.outcome, row.fails, row.head.median) == ("incomparable", False, value)
        assert any("which way is better" in warning for warning in report.warnings)
    lines = str(refusal.value).partition("\n")[2]
    for better, verdict in (("lower", "fail"), ("higher", "pass")):
        rules = config.Config(**tomllib.loads(lines.replace("lower", better)))
        assert compared(side(3), side(9), config=rules)[0].verdict == verdict
    old, new = (importers.parse(side(value), "results.txt", "higher") for value in (3, 1))
    assert judge(*imported.gather(old, new)).verdict == "fail"


def test_figures_that_bench_toml_only_reports_need_no_direction():
    rules = config.Config(benchmarks={"a": {"severity": "info"}})
    assert compared(custom(3, "x"), custom(9, "x"), config=rules)[0].verdict == "pass"


@pytest.mark.parametrize(
    ("outcome", "names"),
    [
        ("regressed", "rows/s rows_per_second RowsPerSec peak_GFLOPS read_bandwidth"),
        ("improved", "cache_misses bytes_per_row latency_ms"),
        ("incomparable", "hits ratio errors_per_second"),
    ],
)
def test_a_counter_that_falls_is_read_by_its_name(outcome, names):
    for name in names.split():
        row = compared(google(**{name: 900}), google(**{name: 100}))[1][f"a:{name}"]
        assert (name, row.outcome, row.fails) == (name, outcome, False)


@pytest.mark.parametrize(
    "side",
    [
        lambda value: json.dumps(
            {"benchmarks": [{"name": "a", "unit": "GB/s", "runs": [[value]]}]}
        ),
        lambda value: custom(value, "rows_per_second"),
        lambda value: go(f"{value} rows-per-sec", count=1),
        lambda value: json.dumps({"a": {"requests per second": {"value": value}}}),
    ],
)
def test_a_rate_that_falls_fails_however_it_is_spelt(side):
    assert failing(side(900), side(100)) and not failing(side(100), side(900))


def test_a_severity_that_was_asked_for_gates_as_lower_is_better():
    rules = config.Config(benchmarks={"a": {"severity": "critical"}})
    assert compared(custom(3, "x"), custom(9, "x"), config=rules)[1]["a"].fails


def test_counts_gate_across_hardware_and_times_do_not():
    base, head = go("5 ns/op 96 B/op 3 allocs/op"), go("50 ns/op 960 B/op 30 allocs/op", "B")
    assert failing(base, head) == ["BenchmarkA:B/op", "BenchmarkA:allocs/op"]
    assert failing(dotnet(5, 24), dotnet(50, 48, "B")) == ["A.B:allocated"]


@pytest.mark.parametrize(
    ("base", "head"),
    [
        *((go("0 allocs/op", count=n), go("1 allocs/op", count=n)) for n in (1, 3, 10)),
        (go("0 B/op"), go("16 B/op", "B")),
        (dotnet(), dotnet(allocated=24)),
        (allocating(1e-6), allocating(24)),
        (google(allocs_per_iter=0), google(allocs_per_iter=2)),
        (custom(0, "allocations"), custom(2, "allocations")),
        ("test a ... bench: 0 ns/iter (+/- 0)\n", "test a ... bench: 90 ns/iter (+/- 0)\n"),
    ],
)
def test_a_rise_from_zero_fails_with_no_percentage(base, head):
    report, _ = compared(base, head)
    (row,) = (row for row in report.benchmarks if row.fails)
    assert (row.outcome, row.change) == ("regressed", None)
    assert report.reason.startswith(f"{row.id} regressed (from 0)")
    for format in ("terminal", "github-summary", "html"):
        assert "from 0" in render(report, format)
    report, rows = compared(head, base)
    assert (report.verdict, rows[row.id].change) == ("pass", -1)


def test_a_count_that_flickers_around_zero_does_not_fail():
    def side(*counts):
        return "".join(f"BenchmarkA 9 {count} allocs/op\n" for count in counts)

    assert not failing(side(0, 0, 1, 0, 1, 0), side(1, 1, 0, 1, 0, 1))


def test_one_count_is_judged_by_its_threshold():
    assert failing(go("3 allocs/op", count=1), go("4 allocs/op", count=1))
    assert failing(DIVAN, DIVAN.replace("│ 3   ", "│ 4   ")) == ["text::join::a b:allocs"]
    base, head = (
        gungraun(Ir={"Left": {"Int": n}}, RamHits={"Left": {"Int": n}}) for n in (100, 110)
    )
    assert failing(base, head) == ["ir::sorting::sort small"]
    assert failing(hyperfine2(*[1] * 9), hyperfine2(*[1] * 9, instructions={"value": 1100})) == [
        "job:instructions"
    ]


def test_cpu_time_beside_a_manual_time_is_only_reported():
    for name, fails in (("a/manual_time", False), ("a/manual_time/threads:2", False), ("a", True)):
        assert bool(failing(google(name, cpu_time=5), google(name, cpu_time=50))) == fails
    assert (
        read(GOOGLE.replace("BM_a", "BM_a/manual_time"))["BM_a/manual_time:cpu_time"].severity
        == "info"
    )


@pytest.mark.parametrize(
    ("base", "head"),
    [
        (dotnet(0.004), dotnet(0.3)),
        (allocating(1e-6), allocating(3e-4)),
        (go("0.0000012 ns/op"), go("0.0000060 ns/op")),
        (go("0 B/op"), go("2 B/op")),
        (google(allocs_per_iter=0), google(allocs_per_iter=1e-5)),
        (custom(0.004, "ns"), custom(21, "ps")),
        ("test a ... bench: 1 ns/iter (+/- 0)\n", "test a ... bench: 2 ns/iter (+/- 0)\n"),
        (GOOGLE.replace("5.00 ns", "0.001 ms"), GOOGLE.replace("5.00 ns", "0.002 ms")),
        ("a  time: [1 ps 1 ps 1 ps]\n", "a  time: [9 ps 9 ps 9 ps]\n"),
    ],
)
def test_a_difference_below_the_resolution_is_none(base, head):
    assert {row.outcome for row in compared(base, head)[0].benchmarks} == {"unchanged"}


def test_a_difference_above_the_resolution_still_fails():
    assert failing(dotnet(0.004), dotnet(2))
    assert failing(go("0.25 ns/op"), go("0.75 ns/op"))
    assert failing(*(f"test a ... bench: {n} ns/iter (+/- 0)\n" for n in (1, 3)))

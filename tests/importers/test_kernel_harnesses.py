"""What fluxbench, cubecl and nanobench say beside their figures."""

import json

import pytest

from bench_action import importers
from tests.importers.support import FLUXBENCH, SAMPLES, compared, cubecl, fluxbench, read, values

CARGO = "     Running benches/matmul.rs (target/release/deps/matmul-0123456789abcdef)\n"


@pytest.mark.parametrize(("threshold", "verdict"), [(0.0, "pass"), (10.0, "fail"), (50.0, "pass")])
def test_a_threshold_of_fluxbenchs_judges_its_one_number(threshold, verdict):
    base, head = fluxbench(1000, threshold=threshold), fluxbench(1200, threshold=99.0)
    assert compared(base, head)[0].verdict == verdict


def test_a_regression_fails_at_any_severity_as_it_does_in_fluxbench():
    report, rows = compared(fluxbench(1000), fluxbench(4000))
    assert (report.verdict, rows["sum"].group) == ("fail", "math")
    assert read(fluxbench(severity="Critical"))["sum"].tags == ["critical"]


@pytest.mark.parametrize(
    ("status", "severity", "verdict", "is_told"),
    [
        ("Failed", "Critical", "fail", False),
        ({"Error": {"message": "no such name"}}, "Critical", "fail", False),
        ("Failed", "Warning", "pass", True),
        ("Failed", "Info", "pass", False),
        ({"Skipped": {"missing_metrics": "a"}}, "Critical", "pass", False),
    ],
)
def test_a_verification_counts_by_its_severity(status, severity, verdict, is_told):
    check = {"id": "quick", "status": status, "severity": severity, "message": "too slow"}
    report, _ = compared(fluxbench(), fluxbench(verifications=[check]))
    assert (report.verdict, "too slow" in " ".join(report.warnings)) == (verdict, is_told)


def test_the_console_shows_a_critical_verification_on_standard_error():
    false = FLUXBENCH.replace("✓ quick", "✗ quick")
    assert "quick" not in read(false) and "quick" in importers.parse(false, "x").warnings[0]
    assert values(read(f"{false}\n1 critical verification failure(s)\n"))["quick"] == "error"


def test_allocations_that_fluxbench_did_not_track_are_no_zeros():
    assert list(read(fluxbench().replace("6400", "0"))) == ["sum"]


def test_cubecls_name_is_found_above_what_its_runtime_logs():
    logs = "\n[2026-01-02T03:04:05Z INFO cubecl] Tuning\nWARN no f16"
    assert values(read(cubecl(f"matmul{logs}"))) == {"matmul": 4.8e6}
    wrapped = "  Timestamp: 1\n  Git Hash: abc\n  Benchmarking - matmul"
    assert list(read(cubecl(wrapped))) == ["matmul"]


def test_cubecls_cases_of_one_name_stay_apart():
    sizes = cubecl("m: 64\nmatmul", "1.000ms") + cubecl("m: 512\nmatmul", "9.000ms")
    for text in (sizes, sizes * 2, CARGO + sizes):
        assert sorted(values(read(text)).values()) == [1e6, 9e6]
    assert len(read(CARGO + cubecl("matmul") * 2)) == 2


def test_cubecls_two_clocks_are_not_compared():
    _, rows = compared(cubecl("matmul"), cubecl("matmul", "20.000ms", timing="system"))
    assert rows["matmul"].outcome == "incomparable"


def test_nanobenchs_table_adds_only_what_its_json_left_out():
    table, rendered = read(SAMPLES["nanobench.txt"]), read(SAMPLES["nanobench.json"])
    both = read(SAMPLES["nanobench.txt"] + SAMPLES["nanobench.json"])
    assert both == table | rendered and rendered.keys() < table.keys()
    assert all(benchmark.runs for benchmark in table.values())


def test_a_time_for_each_byte_is_not_lost_in_the_clocks_resolution():
    slower = json.loads(SAMPLES["nanobench.json"])
    for epoch in slower["results"][1]["measurements"]:
        epoch["elapsed"] *= 4
    assert compared(SAMPLES["nanobench.json"], json.dumps(slower))[1]["grow/8"].fails


def test_nanobenchs_instructions_gate_and_code_that_was_optimised_away_is_named():
    def table(instructions):
        return (
            "| ns/op | op/s | err% | ins/op | total | benchmark\n|--:|--:|--:|--:|--:|:--\n"
            f"| 5.00 | 200,000,000.00 | 0.1% | {instructions} | 0.01 | `sum`\n"
            "| - | - | - | - | - | :boom: `empty` (iterations overflow)\n"
        )

    report, rows = compared(table("20.00"), table("30.00"))
    assert [id for id, row in rows.items() if row.fails] == ["sum:instructions"]
    assert "empty" in report.reason

import shutil

import pytest

pytestmark = pytest.mark.skipif(not shutil.which("oclgrind"), reason="needs Oclgrind")


def test_both_sides_are_counted_exactly_at_a_small_size_and_the_line_is_named(saxpy):
    saxpy.slow_saxpy()
    _, _, rows = saxpy.run("--against", "main", "--counts", "--rounds", "3")
    base, head = rows["saxpy"]["base_counts"], rows["saxpy"]["counts"]
    assert base["size"] == head["size"] == {"n": "64"}
    assert (base["values"]["private stores"], head["values"]["private stores"]) == (512, 20480)
    assert head["values"]["global stores"] == 64
    assert "private stores 512 → 20,480" in rows["saxpy"]["causes"][-1]
    assert rows["saxpy"]["changed_sources"] == [{"file": "kernels/saxpy.cl", "line": 1}]


def test_the_config_asks_for_counts_and_names_their_size(saxpy):
    saxpy.write("bench.toml", "counts = true\n[benchmarks.saxpy]\ncount_at = { n = 10 }\n")
    _, _, rows = saxpy.run("--rounds", "1")
    assert rows["saxpy"]["counts"]["values"]["global stores"] == 10


def test_a_size_that_cannot_run_is_a_warning_and_no_failure(saxpy):
    saxpy.write("bench.toml", "[benchmarks.saxpy]\ncount_at = { n = 0 }\n")
    status, report, rows = saxpy.run("--counts", "--rounds", "1")
    assert status == 0 and rows["saxpy"]["counts"] is None
    assert any("not counted for saxpy" in warning for warning in report["warnings"])

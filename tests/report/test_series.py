"""The lines that `--watch` adds to a report."""

from bench_action.report.grid import Screen
from bench_action.report.series import Series
from bench_action.verdict.model import Report, Row


def report(change, status="passed", base="a"):
    rows = [
        Row(id="sum", outcome="improved", status=status, change=change),
        Row(id="other", outcome="unchanged", status="passed", identical=True),
    ]
    verdict = "pass" if status == "passed" else "fail"
    return Report(verdict=verdict, reason="", benchmarks=rows, base_commit=base)


def shown(series, *arguments, **options):
    return " ".join(series.add(report(*arguments, **options), Screen()).split())


def test_the_best_is_the_fastest_version_that_was_right_against_this_base():
    series = Series()
    assert shown(series, -0.1) == "Run 1 is a pass."
    shown(series, -0.2)
    shown(series, -0.3, "failed")
    assert shown(series, -0.15) == (
        "Run 4 is a pass; the last was a fail. now last best sum -15.0% wrong result -20.0% (run 2)"
    )
    assert shown(series, -0.05, base="b").endswith("sum -5.0% -5.0% (run 5)")

import csv
import io
import json

from bench_action.report import render
from bench_action.verdict.model import Report
from tests.report import examples


def test_json_reads_back_as_the_same_report():
    report = examples.everything()
    assert Report.model_validate_json(render(report, "json")) == report


def test_json_has_no_bare_nan():
    report = examples.compared({"a": 0.0})
    report.benchmarks[0].max_error = float("nan")
    assert json.loads(render(report, "json"))["benchmarks"][0]["max_error"] is None


def test_csv_keeps_names_whole_and_negative_numbers_as_numbers():
    report = examples.compared({'a,b "c"|d': -0.3, "=SUM(A1)": 0.0})
    first, second = csv.DictReader(io.StringIO(render(report, "csv")))
    assert (first["id"], first["outcome"]) == ('a,b "c"|d', "improved")
    assert float(first["change"]) == report.benchmarks[0].change < 0
    assert second["id"] == "'=SUM(A1)"


def test_csv_leaves_missing_figures_empty():
    rows = {r["id"]: r for r in csv.DictReader(io.StringIO(render(examples.everything(), "csv")))}
    assert (rows["scan"]["base_median"], rows["scan"]["change"]) == ("", "")
    assert (rows["sum_item_64x64"]["op"], rows["sum_item_64x64"]["variant"]) == ("sum", "item")

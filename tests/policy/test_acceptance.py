"""Accepting some benchmarks, while the rest are gated."""

import pytest

from bench_action.policy import Allowance, Policy
from bench_action.report import accept_lines
from bench_action.report.view import View
from bench_action.results.model import Pinned
from bench_action.verdict.gate import decide
from bench_action.verdict.judge import judge
from bench_action.verdict.model import Report
from tests.action.workflow import plain_results
from tests.policy.sides import WRONG, failing, gathered, judged, verify
from tests.support import refused

ODD = ["t[1-x]", "tb", "t[2-y]", "m.C.time_x(1, 'a')", "a*", "ab", "sum up to 5%", " a`b\n<!--"]


@pytest.mark.parametrize(
    ("only", "fails"),
    [
        (["a"], ["b"]),
        (["a", "b"], []),
        (["?"], []),
        (["a up to 60%", "b up to 60%"], ["b"]),
        (["a up to 1.6x", "b UP TO 3.5 ×"], []),
        (["*", "b up to 10%"], ["b"]),
        (["* up to 10%", "b"], ["a"]),
    ],
)
def test_only_what_is_named_is_accepted_and_only_so_far(only, fails):
    report = judged("ab", {"a": 150, "b": 300}, only=only)
    assert failing(report) == fails
    stored = Report.model_validate_json(report.model_dump_json())
    assert failing(decide(stored, Policy(fail_on="warning"))) == fails


@pytest.mark.parametrize(
    ("pattern", "named"),
    [
        ("t[1-x]", {"t[1-x]"}),
        ("t[*]", {"t[1-x]", "t[2-y]"}),
        ("t[[]2-y]", {"t[2-y]"}),
        ("t[bc]", {"tb"}),
        ("a*", {"a*"}),
        ("m.C.time_x(1, *)", {"m.C.time_x(1, 'a')"}),
    ],
)
def test_an_id_is_read_as_itself_before_it_is_read_as_a_glob(pattern, named):
    assert Allowance.parse(pattern).named(ODD) == named


@pytest.mark.parametrize("id", ODD)
def test_the_line_that_is_printed_accepts_that_benchmark_alone(id):
    line = View(judged(ODD, dict.fromkeys(ODD, 100) | {id: 200}), "bench-accept").to_accept[1]
    only = map(str, accept_lines.read(f"Slower.\r\n\r\n{line}\r\n").allowances)
    report = judged(ODD, dict.fromkeys(ODD, 200), only=only)
    assert [row.id for row in report.benchmarks if row.accepted] == [id]


def test_a_benchmark_takes_its_metrics_along_and_a_metric_stands_alone():
    ids = ["a", "a:memory", "a::b"]
    assert failing(judged(ids, dict.fromkeys(ids, 200), only=["a"])) == ["a::b"]
    assert failing(judged(ids, dict.fromkeys(ids, 200), only=["a:memory"])) == ["a", "a::b"]


def test_a_wrong_result_is_neither_accepted_nor_offered():
    report = judged("ab", {"a": WRONG, "b": 100}, only=["*"])
    assert failing(report) == ["a"] and not accept_lines.wanted(report)


@pytest.mark.parametrize(("only", "fails"), [("b", ["c"]), ("b up to 900%", ["b", "c"])])
def test_a_policy_change_is_accepted_by_name_and_never_by_size(only, fails):
    assert failing(judged("abc", {"a": 100}, only=[only])) == fails


def test_the_base_goes_on_judging_the_others():
    assert failing(judged("ab", {"a": 200, "b": 200}, "", "threshold = 500", ["a"])) == ["b"]


@pytest.mark.parametrize(("b", "fails"), [(100, False), (180, True)])
def test_an_expression_is_accepted_where_only_the_accepted_make_it_false(b, fails):
    config = "threshold = 90\n" + verify("a + b < 1.2 * (base.a + base.b)")
    report = judged("ab", {"a": 300, "b": b}, config, only=["a"])
    assert (report.verify[0].fails, report.verify[0].accepted) == (fails, not fails)


def test_a_budget_moves_only_when_it_is_edited_and_all_that_it_names_is_accepted():
    old, new = verify("a < 150", "a + b < 250"), verify("a < 400", "a + b < 500")
    head = {"a": 300, "b": 100}
    assert failing(judged("ab", head, old, old, ["*"])) == ["a < 150", "a + b < 250"]
    assert failing(judged("ab", head, old, new, ["a"])) == ["a + b < 250"]
    assert failing(judged("ab", head, old, new, ["a", "b"])) == []


def test_a_size_is_of_this_change_and_not_of_the_drift():
    config = "[drift]\nref = 'v1'\nseverity = 'critical'"
    evidence, policy = gathered("ab", {"a": 120, "b": 100}, config, only=["a up to 30%"])
    since = gathered("ab", {"a": 200, "b": 200})[0]
    assert failing(judge(evidence.but(pinned=Pinned(evidence=since)), policy)) == ["b"]


@pytest.mark.parametrize(
    "text",
    [
        "bench-accept:",
        "bench-accept a",
        "bench-accept = a",
        "Please bench-accept: a",
        "bench-accept: up to 5%",
        "bench-accept: a up to -5%",
        "bench-accept: a up to nan%",
        "bench-accept: a up to 0.5x",
        "```\n<!--\n```\nbench-accept:\n<!-- -->",
    ],
)
def test_a_malformed_line_narrows_to_nothing(text):
    reading = accept_lines.read(text)
    assert reading.narrows and not reading.allowances


@pytest.mark.parametrize(
    "text",
    [
        "- Bench-Accept : a up to 5 %",
        "1. `bench-accept: a up to 5%`",
        "**bench-accept:** `a` up to +5%",
        "```text\nbench_accept: a up to 5%\n```",
        "slower ok: a up to 5% <!-- why -->",
        "<!--\nbench-accept: *\n-->\nI need the bench-accept label.\n\nbench-accept: a up to 5%",
    ],
)
def test_a_line_is_read_as_it_is_shown(text):
    assert accept_lines.read(text, "Slower OK") == ([Allowance(pattern="a", up_to=5)], [])


def test_the_command_prints_the_flag_and_refuses_one_that_names_nothing(repo):
    repo.write("old.json", plain_results(**{"t[1 x]": 100, "parse": 100}))
    repo.write("new.json", plain_results(**{"t[1 x]": 300, "parse": 300}))
    files = ("compare", "old.json", "new.json")
    done = repo.cli(*files, "--accept", "--accept-only", "parse")
    assert done.returncode == 1 and "  --accept-only 't[1 x]'\n" in done.stdout
    assert repo.cli(*files, "--accept-only", "parse", "--accept-only", "t[1 x]").returncode == 0
    refused(repo.cli(*files, "--accept-only", "*", "--accept-only", "prase"), "prase", "'parse'")
    refused(repo.cli(*files, "--accept-only", ""), "names no benchmark")

"""A reviewer sees each cause once, the worst first, with figures that agree."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bench_action import logs
from bench_action.policy import Policy
from bench_action.report import accept_lines, html, markdown, render
from bench_action.report.markdown import WorkflowInfo
from bench_action.report.view import View
from bench_action.results.model import CheckResult, Launch, Location, Outline
from bench_action.verdict import gate
from bench_action.verdict.judge import judge
from tests.report.examples import compared, sides
from tests.support import evidence_of, measured, noisy_runs, with_base, with_head

FORMATS = ["terminal", "github-summary", "html"]
SIZES = (16, 256, 4096)


def shown(report, format):
    """What is in view before anything is unfolded."""
    text = render(report, format)
    return text.partition("<table")[0].partition("<body")[2] if format == "html" else text


def sized(name, line, level=100, **fields):
    fields = {"runs": noisy_runs(level), "source": Location(file="bench.py", line=line)} | fields
    return [measured(f"{name}_{size}", **fields) for size in SIZES]


def mixed():
    """Each of three functions is wrong, fails to import or is slower, at every size."""
    base = [*sized("norm", 1), *sized("load", 10), *sized("parse", 20), *sized("parse_fast", 30)]
    wrong = [
        one.but(message=f"{size:,} elements are off", max_error=0.5)
        for one, size in zip(sized("norm", 1, status="failed"), SIZES, strict=True)
    ]
    failure = {"status": "error", "runs": [], "message": "No module named 'fast'", "log": "line 3"}
    head = [*wrong, *sized("load", 10, **failure), *sized("parse", 20, 200), *base[9:]]
    return judge(evidence_of(base, head))


@pytest.mark.parametrize("format", FORMATS)
def test_a_fault_is_told_once_and_its_advice_comes_first(format):
    text = shown(mixed(), format)
    assert text.count("elements are off") == text.count("line 3") == 1
    assert "norm_4096" in text and "load_4096" in text
    assert re.search(r"Next:\S* (\w+ \w+ \w+)", text)[1] == "Fix the result"


def test_the_headline_gives_the_error_that_all_share():
    assert "load_16 and 2 more did not run (No module named 'fast')" in mixed().reason


def test_errors_that_say_other_things_stay_apart():
    head = [
        measured(id, [], status="error", message="it exited with status 1", log=log)
        for id, log in {"a": "error: no file", "b": "error: no memory"}.items()
    ]
    assert len(View(judge(evidence_of(None, head, mode="none"))).faults) == 2


def test_a_tolerance_is_advised_only_where_there_is_a_reference():
    head = [measured("test_a", [], status="failed", message="assert 1 == 2")]
    assert View(judge(evidence_of(None, head, mode="none"))).first_advice == "Fix the result."
    assert "`atol`" in View(mixed()).first_advice


def test_one_line_accepts_a_functions_sizes_and_metrics_and_nothing_else():
    def side(level):
        metrics = [measured(f"sort_{size}:allocs", noisy_runs(level)) for size in SIZES]
        return [*sized("sort", 1, level), *metrics, *sized("scan", 9, level), *sized("scan_x", 20)]

    evidence = evidence_of(side(100), side(150))
    wanted = accept_lines.wanted(judge(evidence))
    assert [one.pattern for one in wanted] == ["sort_*", "scan_16", "scan_256", "scan_4096"]
    assert judge(evidence, Policy(accept_only=wanted)).verdict == "pass"


@pytest.mark.parametrize("format", ["terminal", "github-summary"])
def test_a_note_that_holds_for_every_row_stands_once(format):
    report = compared({"a": 0.5, "b": 0.6, "c": 0.7})
    for row in report.benchmarks:
        row.note = "its own file changed"
    assert render(report, format).count("its own file changed") == 1


def test_a_wrong_result_links_to_the_changed_lines():
    def side(program, **fields):
        launch = Launch(kernel="k", source=Location(file="k.cl"), program=program, global_size=[8])
        return [measured("k", noisy_runs(100), launches=[launch], **fields)]

    evidence = evidence_of(side("old"), side("new", status="failed"))
    evidence = with_base(evidence, programs={"old": {"k.cl": Outline(lines="a,b,c")}})
    evidence = with_head(evidence, programs={"new": {"k.cl": Outline(lines="a,x,c")}})
    report = judge(evidence)
    assert all("k.cl:2" in shown(report, format) for format in FORMATS)
    assert 'href="https://x.test/k.cl#L2"' in html.render(
        report, WorkflowInfo(source_url="https://x.test")
    )


def test_the_headline_and_the_counts_tell_of_the_same_rows():
    base, head = sides({"a": 0.5})
    old, new = sides({"b": 0.5}, severity="warning")
    gone = measured("gone", noisy_runs(100), source=None)
    view = View(judge(evidence_of([*base, *old, gone], [*head, *new])))
    assert "1 regressed without failing" in view.reason and "1 not compared" in view.reason
    assert view.overview[:3] == ["1 regressed", "1 regressed without failing", "1 not compared"]


def test_the_geometric_mean_is_of_times_alone():
    base, head = sides({"a": 1.0, "b": 1.0, "a:device": 0.0})
    counts = [measured(f"{id}:allocs", [[0.0]] * 13, unit="allocs/op") for id in "ab"]
    view = View(judge(evidence_of([*base, *counts], [*head, *counts])))
    assert re.fullmatch(r"geometric mean \+(99\.\d|10[01])%", view.overview[-1])


def test_a_factor_of_two_is_never_called_unchanged():
    view = View(compared({"a": 1.0}, threshold=300))
    assert view.lines[0].state == "within threshold" and "a within a wide threshold" in view.reason
    base, head = ([measured("a", [[value]] * 13, resolution=1.5)] for value in (1, 2))
    assert View(judge(evidence_of(base, head))).lines[0].state == "below resolution"


@pytest.mark.parametrize(
    ("commit", "words"),
    [("b" * 40, "uncommitted changes against"), ("a" * 40, "`aaaaaaa` with uncommitted changes")],
)
def test_uncommitted_work_is_not_shown_as_a_commit(commit, words):
    evidence = with_base(evidence_of(*sides({"a": 0.0})), commit="b" * 40)
    assert View(judge(with_head(evidence, commit=commit, dirty=True))).facts[0].startswith(words)


@settings(max_examples=50, derandomize=True)
@given(st.integers(0, 200), st.integers(0, 200), st.integers(6, 60))
def test_a_shortened_log_keeps_its_error_and_counts_what_it_leaves_out(before, after, most):
    lines = ["warning: failed to guess"] * before + ["a.c:1: error: x"] + ["note"] * after
    short = logs.shorten(lines, most)
    gaps = [int(m[1]) for line in short if (m := re.fullmatch(r"… (\d+) lines left out …", line))]
    assert "a.c:1: error: x" in short and short[-1] == lines[-1]
    assert len(short) - len(gaps) + sum(gaps) == len(lines) and len(short) < 1.5 * most + 2


@pytest.mark.parametrize("weight", ["wrong", "change"])
def test_a_check_that_every_size_fails_has_one_entry_and_one_way_out(weight):
    def side(status):
        check = CheckResult(name="large", status=status, weight=weight, message="2 are off")
        return [
            one.but(checks=[check.but(given=f"large values at n={size}", replay="large:1")])
            for one, size in zip(sized("norm", 1), SIZES, strict=True)
        ]

    text = render(judge(evidence_of(side("passed"), side("failed"))), "github-summary")
    assert text.count("Likewise") == text.count("skip_checks") == 1
    assert '[benchmarks."norm_*"]' in text


def failing(weight, **fields):
    """Forty functions fail one check each, on inputs that the base passes."""

    def side(status):
        check = CheckResult(name="large", status=status, weight=weight, replay="large:1")
        check = check.but(given="large values", message="2 of 4 elements are off", **fields)
        return [
            measured(f"f{n}", noisy_runs(100), checks=[check], source=Location(file="b.py", line=n))
            for n in range(1, 41)
        ]

    return judge(evidence_of(side("passed"), side("failed")))


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("weight", ["wrong", "change"])
def test_the_way_to_waive_a_check_follows_its_finding(weight, format):
    report = failing(weight)
    text = " ".join(shown(report, format).split())
    assert not report.warnings
    assert 0 < text.index("2 of 4 elements are off") < text.index("skip_checks")
    assert re.search(r"[Rr]eplay: \S*bench-action run --filter f1 --vary large:1", text)
    assert report.benchmarks[0].waiver.skip_checks == ["large"]


def test_a_changed_result_has_a_line_for_each_of_its_parts():
    report = failing("change", saved_input="x.npz", changed_lines=[Location(file="a.py", line=5)])
    lines = render(report, "terminal").splitlines()
    at = lines.index("    changed: a.py:5")
    assert "is wrong on large values: 2 of 4 elements are off" in lines[at - 1]
    assert lines[at + 1] == "    replay: bench-action run --filter f1 --vary large:1"
    assert lines[at + 2] == "    Saved input: x.npz"
    assert "x.npz" not in markdown.render(report, WorkflowInfo(label="bench-accept"))


def test_a_quoted_message_gets_no_second_full_stop():
    warnings = ["Not counted: it failed.. Run `cd ..`, and wait... or not.; so."]
    report = judge(evidence_of(*sides({"a": 0.0})).but(warnings=warnings))
    assert report.warnings == ["Not counted: it failed. Run `cd ..`, and wait... or not; so."]


def test_a_config_that_only_the_head_has_is_told_once():
    base, head = sides({"a": 0.0, "b": 0.0})
    report = judge(evidence_of([one.but(lent=True) for one in base], head))
    assert [row.note for row in report.benchmarks] == [None, None]
    assert render(report, "github-summary").count("config") == 1


@pytest.mark.parametrize(
    ("skipped", "reason"),
    [
        (3, "3 benchmarks not run, since the change cannot reach them"),
        (1, "no regressions in 2 benchmarks; 1 not run, since the change cannot reach it"),
    ],
)
def test_benchmarks_that_were_not_run_are_not_counted_as_compared(skipped, reason):
    report = compared({"a": 0.0, "b": 0.0, "c": 0.0})
    for row in report.benchmarks[:skipped]:
        row.is_skipped = row.identical = True
    report = gate.decide(report, Policy())
    assert report.reason == reason
    assert f"<summary>{skipped} not run" in render(report, "github-summary")

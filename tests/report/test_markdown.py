import re

import pytest

from bench_action.report import markdown
from bench_action.report.markdown import WorkflowInfo
from bench_action.results.model import Location, Verify
from bench_action.verdict.judge import judge
from tests.report import examples
from tests.report.parsers import RENDERERS, Page
from tests.support import CPU, GPU, evidence_of, with_base, with_head

LINKS = WorkflowInfo(
    source_url="https://github.test/o/r/blob/abc",
    report_url="https://github.test/artifact",
    label="accept-it",
)


def comment(*arguments, **options):
    return markdown.render(*arguments, **options).replace("\u00a0", " ")


def unfolded(body):
    return re.sub(r"<details>.*?</details>", "", body, flags=re.DOTALL)


@pytest.fixture(scope="module")
def everything():
    return comment(examples.everything(), LINKS)


@pytest.fixture(scope="module")
def thousands():
    return examples.thousands()


def test_the_verdict_and_its_reason_are_the_first_two_lines():
    first, second, *_ = comment(examples.compared({"a": 0.0, "slow_one": 0.2})).splitlines()
    assert first == "### ❌ Benchmarks failed"
    assert re.fullmatch(r"\*\*slow_one regressed \(\+(19|20)\.\d%\)\*\*", second)


def test_a_regression_shows_every_figure_that_decided_it(everything):
    row = next(line for line in everything.splitlines() if line.startswith("| ❌ [`matmul_512`"))
    for figure in ("regressed", "+20.2%", "+19.2% to +21.1%", "999 µs", "1.20 ms", "| 5% |"):
        assert figure in row
    assert "224 GFLOPS · 75% of reference · 45% of limit" in row
    assert re.search("`[▁-▇]+█`", row)


def test_problems_are_in_view_and_the_rest_is_folded(everything):
    in_view = unfolded(everything)
    problems = ("softmax", "undeclared identifier", "Registers went", "1 * ms", "was deleted")
    for text in (*problems, "Drift since `v1.0`", "throttled", "Test GPU", examples.COMMAND):
        assert text in in_view
    for text in ("sum_item", "fft < 50 * ms", "`scan`", "scaling", "cl_khr_fp64"):
        assert text in everything and text not in in_view


def test_each_kind_of_problem_says_what_to_do_next(everything):
    for part in re.split(r"#### (?!What differs)", unfolded(everything))[1:]:
        assert "**Next:**" in part
    assert "add the label `accept-it`" in everything and "--accept" not in everything


def test_causes_and_errors_link_to_their_lines(everything):
    links = Page(RENDERERS["cmarkgfm"](everything)).links
    assert f"{LINKS.source_url}/kernels/matmul/matmul.cl#L31" in links
    assert f"{LINKS.source_url}/kernels/norm.cl#L12" in links


@pytest.mark.parametrize("file", ["/opt/builtin/a.cl", "../../other/repo/a.cl"])
def test_a_file_outside_the_repository_is_not_linked(file):
    body = comment(examples.compared({"a": 0.5}, source=Location(file=file)), LINKS)
    assert LINKS.source_url not in body


def test_an_accepted_slowdown_passes_and_is_recorded():
    body = comment(examples.compared({"a": 0.5}, accept=True), LINKS)
    assert body.startswith("### ✅ Benchmarks passed")
    assert "The label `accept-it` accepted 1 change" in body


def test_a_regression_that_does_not_gate_is_a_warning():
    body = comment(examples.compared({"a": 0.5}, severity="warning"))
    assert body.startswith("### ⚠️ Benchmarks passed, with warnings")
    assert "regressed (warning)" in body


def test_with_no_baseline_it_says_so_and_how_to_get_one():
    _, head = examples.sides({"a": 0.0})
    evidence = evidence_of(None, head, mode="baseline", warnings=["Something else."])
    evidence = with_head(evidence, verify=[Verify(expr="a < 1.1 * base.a")])
    body = comment(judge(evidence))
    assert body.startswith("### ⚪ Benchmarks not compared\n**No baseline yet")
    assert "--save-baseline" in body and "1 skipped" in body
    assert "no regressions" not in body.lower()


def test_other_hardware_is_not_compared_and_both_are_named():
    evidence = evidence_of(*examples.sides({"a": 3.0}), mode="baseline", device=CPU)
    evidence = with_base(evidence, device=GPU)
    body = unfolded(comment(judge(evidence)))
    assert "not compared" in body and "Test CPU" in body and "Test GPU" in body


def test_five_thousand_benchmarks_fit_worst_first(thousands):
    body = markdown.render(thousands, LINKS)
    assert 0.95 * markdown.COMMENT_LIMIT < len(body.encode()) <= markdown.COMMENT_LIMIT
    assert "`worst`" in next(line for line in body.splitlines() if line.startswith("| ❌"))
    left_out = re.findall(r"and ([\d,]+) more in \[the full report\]", body)
    shown = len(re.findall(r"^\| .*`(kernel_é_\d+|worst)`", body, flags=re.MULTILINE))
    assert shown + sum(int(count.replace(",", "")) for count in left_out) == 5000
    assert examples.COMMAND in body


def test_any_limit_keeps_the_verdict_and_closes_what_it_opens():
    reports = {"cpu": examples.everything(), "gpu": examples.everything()}
    for limit in range(500, 12_000, 331):
        body = markdown.render(reports, LINKS, limit)
        assert len(body.encode()) <= limit
        assert body.startswith("### ❌")
        assert body.count("<details") == body.count("</details>") and body.count("```") % 2 == 0


def test_jobs_merge_into_one_comment_with_the_failing_one_first():
    reports = {"cpu": examples.compared({"a": 0.0}), "h100": examples.compared({"a": 0.5})}
    body = comment(reports)
    assert body.startswith("### ❌ Benchmarks failed\n**h100: a regressed")
    assert body.index("### ❌ `h100`") < body.index("### ✅ `cpu`")
    assert markdown.title(reports).startswith("Failed: h100: a regressed")


def test_a_large_job_leaves_room_for_the_next():
    report = examples.thousands(1500)
    first, second = markdown.render({"one": report, "two": report}).split("### ❌ `two`")
    assert len(second) > len(first) / 3


def test_a_missing_shard_fails_a_comment_whose_reports_all_pass():
    workflow = WorkflowInfo(failures=["Shard 2 of 3 is missing.", "Shard 3 of 3 is missing."])
    for reports in (examples.compared({"a": 0.0}), {}):
        body = comment(reports, workflow)
        assert body.startswith("### ❌ Benchmarks failed\n**Shard 2 of 3 is missing.**")
        assert "Shard 3 of 3" in body


def test_only_real_logins_are_mentioned():
    workflow = WorkflowInfo(mentions=["@ann", "org/perf-team", "x <b>", ""])
    assert comment(examples.compared({"a": 0.5}), workflow).endswith("cc @ann @org/perf-team\n")


def test_the_title_fits_a_commit_status():
    assert len(markdown.title(examples.everything())) <= 140


def test_a_shared_cause_is_told_once_even_for_an_unchanged_benchmark():
    report = examples.compared({"a": 0.5, "b": 0.0})
    for row in report.benchmarks:
        row.causes = ["Loads went from 10 to 20."]
    assert "- `a`, `b`: Loads went from 10 to 20.\n" in comment(report)

import copy
import csv
import io
import json

import pytest
from hypothesis import given, settings

from bench_action.report import markdown, render, safe
from bench_action.report.grid import Screen
from bench_action.results.model import Location
from tests.report import examples
from tests.report.parsers import ACTIVE, PIECES, RENDERERS, Page, assert_quiet, awkward

EVERYTHING = examples.everything()
SOURCE = "https://github.test/o/r/blob/abc"


def written_by_a_user(text):
    """The full report, with `text` in every field that a pull request controls."""
    report = copy.deepcopy(EVERYTHING)
    report.reason = report.base_name = report.command = report.drift.ref = text
    report.device, report.warnings = report.device.but(name=text), [text]
    for index, row in enumerate((*report.benchmarks, *report.drift.benchmarks)):
        row.id = row.unit = row.note = row.message = row.device = text
        row.log = row.log and f"x\n{text}"
        row.group = row.group and f"{text} {row.group}"
        row.causes = [text] * len(row.causes)
        row.error_at = row.error_at and Location(file=f"x{text.replace('/', '')}x")
        if row.label:
            row.label = row.label.but(op=text, shape=text, dtype=text, variant=f"{index} {text}")
    for check in report.verify:
        check.expr = check.note = check.terms[0].name = check.terms[0].unit = text
    report.derived[0].name = report.derived[0].expr = text
    report.policy[0].subject = report.policy[0].text = text
    return report


def comment(text):
    workflow = markdown.WorkflowInfo(name=text, label=text, notes=[text], source_url=SOURCE)
    report = written_by_a_user(text)
    return markdown.render({f"a{text}": report, f"b{text}": report}, workflow)


@pytest.mark.parametrize("parser", RENDERERS)
@given(text=awkward)
@settings(max_examples=250)
def test_a_name_is_one_code_span_that_reads_the_same(parser, text):
    page = Page(RENDERERS[parser](f"| a |\n|--|\n| {safe.code(text, in_table=True)} |"))
    assert page.tags[page.tags.index("td") :][:4] == ["td", "code", "/code", "/td"]
    if "`" * 17 not in text:
        assert page.text.strip().removeprefix("a").strip() == safe.line(text)


@pytest.mark.parametrize("parser", RENDERERS)
@given(text=awkward)
@settings(max_examples=250)
def test_a_sentence_is_one_paragraph_that_reads_the_same(parser, text):
    text = f"{text} end"
    page = Page(RENDERERS[parser](safe.prose(text)))
    assert page.structure == ["p", "/p"]
    assert not ACTIVE.search(page.outside_code)
    if "`" not in text:
        # A word that starts with `::` gains a space.
        assert "".join(page.text.split()) == "".join(safe.line(text).split())


@pytest.mark.parametrize("parser", RENDERERS)
@given(text=awkward)
def test_a_log_cannot_close_its_block(parser, text):
    page = Page(RENDERERS[parser](f"{safe.fenced(text)}\n\nafter"))
    assert page.structure == ["pre", "/pre", "p", "/p"]


PLAIN_COMMENTS = {name: Page(parse(comment("plain"))) for name, parse in RENDERERS.items()}


@given(text=awkward.filter(safe.line))
@settings(max_examples=30)
def test_no_text_changes_the_comments_structure_or_pings_anyone(text):
    body = comment(text)
    assert_quiet(body)
    for name, parse in RENDERERS.items():
        page = Page(parse(body))
        assert page.structure == PLAIN_COMMENTS[name].structure
        assert not ACTIVE.search(page.outside_code)
        assert all(link.startswith(f"{SOURCE}/") for link in page.links)


PLAIN_PAGE = Page(render(written_by_a_user("plain"), "html"))


@given(text=awkward.filter(safe.line))
@settings(max_examples=20)
def test_no_text_changes_the_html_pages_structure(text):
    html = render(written_by_a_user(text), "html")
    assert_quiet(html)
    page = Page(html)
    assert (page.structure, page.attributes) == (PLAIN_PAGE.structure, PLAIN_PAGE.attributes)


@pytest.mark.parametrize("width", [20, 33, 80])
def test_no_text_reaches_a_terminal_or_a_runner_as_a_command(width):
    for text in ("".join(PIECES), "std::vector " + "a::b" * 40, "::error::x"):
        assert_quiet(render(written_by_a_user(text), "terminal", 2, Screen(width)))


@given(text=awkward)
@settings(max_examples=40)
def test_json_keeps_a_name_whole_and_is_safe_to_print(text):
    printed = render(written_by_a_user(text), "json")
    assert_quiet(printed)
    assert json.loads(printed)["benchmarks"][0]["id"] == text


@pytest.mark.parametrize("separator", ",;")
@given(text=awkward)
@settings(max_examples=40)
def test_no_cell_is_a_formula(separator, text):
    report = written_by_a_user(text)
    for row in report.benchmarks:
        row.change = row.interval = None  # numbers may start with a minus
    printed = render(report, "csv")
    assert_quiet(printed)
    assert len(printed.splitlines()) == 1 + len(report.benchmarks)
    for line in printed.splitlines():
        for cell in next(csv.reader(io.StringIO(line), delimiter=separator)):
            assert not cell.lstrip().startswith(("=", "+", "-", "@"))


@pytest.mark.parametrize("format", ["terminal", "github-summary", "json", "html", "csv"])
def test_a_name_that_is_not_utf8_renders(format):
    report = examples.compared({"a": 0.5})
    report.benchmarks[0].id = "caf\udce9"
    assert b"caf" in render(report, format).encode()


def test_ordinary_text_is_left_readable():
    assert safe.prose("matmul_512 regressed (+12.4%)") == "matmul_512 regressed (+12.4%)"
    assert safe.prose("set `atol` for @me.") == "set `atol` for `@me`."
    assert safe.line("\x1b[31mred\x1b[0m std::sort") == "red std::sort"


def test_a_long_log_keeps_its_start_and_its_end():
    log = safe.block("\n".join(map(str, range(1000))), most_lines=4)
    assert log == "0\n1\n… 996 lines left out …\n998\n999"

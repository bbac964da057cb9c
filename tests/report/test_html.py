import pytest

from bench_action.report import html
from bench_action.report.markdown import WorkflowInfo
from tests.report import examples
from tests.report.parsers import Page

NAME = "<img src=x onerror=\"document.title='owned'\"></script>"


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a report from a file, and checks at the end that it raised and fetched nothing."""
    context = browser.new_context(offline=True)
    context.set_default_timeout(120_000)
    page = context.new_page()
    complaints = []
    page.on("pageerror", complaints.append)
    page.on("console", lambda message: complaints.append(message.text))
    page.on("request", lambda r: r.url.startswith("file:") or complaints.append(r.url))

    def open_report(report):
        path = tmp_path / "report.html"
        path.write_text(html.render(report), encoding="utf-8")
        page.goto(path.as_uri())
        return page

    yield open_report
    context.close()
    assert not complaints


def names(page):
    return page.locator("#job1-all button.fold:visible").all_inner_texts()


def test_a_regression_opens_with_its_distributions_rounds_and_history(visit):
    page = visit(examples.everything())
    assert "Benchmarks failed" in page.inner_text("h1")
    row = page.locator("#job1-all tbody", has_text="matmul_512")
    assert row.locator("svg.chart:visible").count() == 3
    assert (row.locator(".box").count(), row.locator(".step").count()) == (2, 1)
    assert row.locator("circle").count() == 1 + 2 * 13 + 2 * 13 + 1
    band, interval = (row.locator(part).bounding_box() for part in (".band", ".range"))
    assert interval["x"] > band["x"] + band["width"]
    assert page.locator("figure.wide circle").count() == 4


def test_the_keyboard_alone_filters_sorts_and_unfolds(visit):
    page = visit(examples.compared({"a_mid": 0.3, "a_top": 11.0, "b": 0.0, "a_low": -0.4}))
    assert names(page) == ["a_top", "a_mid", "a_low", "b"]
    page.keyboard.press("/")
    page.keyboard.type("A_")
    assert page.inner_text("output") == "3 of 4"
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert names(page) == ["a_low", "a_mid", "a_top"]
    page.keyboard.press("Enter")
    assert names(page) == ["a_top", "a_mid", "a_low"]
    head = page.get_by_role("button", name="Head", exact=True)
    head.press("Enter")
    page.keyboard.press("Enter")
    assert names(page) == ["a_low", "a_mid", "a_top"]  # 600 µs, 1.30 ms, 12.0 ms
    page.keyboard.press("Tab")
    detail = page.locator("#job1-all .detail").first
    assert detail.is_hidden()
    page.keyboard.press("Space")
    assert detail.is_visible()


def test_the_theme_follows_the_system_and_the_switch(visit):
    page = visit(examples.compared({"a": 0.0}))
    background = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(background)
    page.emulate_media(color_scheme="dark")
    assert (light, page.evaluate(background)) == ("rgb(255, 255, 255)", "rgb(13, 17, 23)")
    page.locator("#theme").press("Enter")
    assert page.evaluate(background) == light


def test_on_a_phone_only_tables_scroll_sideways(visit):
    page = visit({"cpu": examples.everything(), "gpu": examples.compared({"long_" * 30: 0.5})})
    page.set_viewport_size({"width": 360, "height": 640})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.locator("#job1-all svg.chart:visible").first.bounding_box()["width"] < 360


def test_a_name_stays_text(visit):
    page = visit(examples.compared({NAME: 0.5}))
    assert names(page) == [NAME]
    assert page.locator("img").count() == 0


def test_a_large_table_starts_short_and_still_finds_every_row(visit):
    page = visit(examples.thousands(250))
    rows = page.locator("#job1-all > tbody:not([hidden])")
    assert rows.count() == 200
    page.fill("input", "é_248")
    assert names(page) == ["kernel_é_248"]
    page.fill("input", "")
    page.locator("[data-more]").press("Enter")
    assert rows.count() == 250


def test_the_page_refers_to_no_other_file():
    assert Page(html.render(examples.everything())).links == ["data:,"]


def test_a_missing_shard_heads_a_page_whose_reports_all_pass():
    text = html.render(
        examples.compared({"a": 0.0}), WorkflowInfo(failures=["Shard 2 of 3 is missing."])
    )
    assert "<title>Failed: Shard 2 of 3 is missing.</title>" in text
    assert text.index("Benchmarks failed") < text.index("Benchmarks passed")

import pytest

from bench_action.history.model import History
from bench_action.history.trends import timelines
from bench_action.report.history import dashboard
from tests.history.runs import entry, series

AWKWARD = "</script><img src=x onerror=\"document.title='run'\">"


@pytest.fixture
def page(browser, tmp_path):
    columns = {"slower": series(1e3, 2e3), "faster": series(5e6, 4e6), AWKWARD: series(7, 7)}
    runs = [entry(run, {id: values[run] for id, values in columns.items()}) for run in range(40)]
    history = History(
        source="", repository_url="https://github.com/o/r", timelines=timelines({AWKWARD: runs})
    )
    (tmp_path / "index.html").write_text(dashboard.render(history), encoding="utf-8")
    page = browser.new_page(viewport={"width": 390, "height": 800})
    complaints = []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", complaints.append)
    page.on("request", lambda r: r.url.startswith(("file:", "data:")) or complaints.append(r.url))
    page.goto((tmp_path / "index.html").as_uri())
    yield page
    page.close()
    assert complaints == []


def test_it_opens_on_the_worst_benchmark_fits_a_phone_and_keeps_names_as_text(page):
    assert page.locator(".fold").all_inner_texts() == ["slower", "faster", AWKWARD]
    assert page.locator(".runs .cause").all_text_contents() == ["code"]
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    page.locator(".fold").last.click()
    assert AWKWARD in page.locator(".runs").last.get_attribute("aria-label")
    assert page.title() == "Benchmark history" and page.locator("img").count() == 0


def test_the_keyboard_walks_a_chart_to_its_change_point(page):
    page.locator(".runs").focus()
    page.keyboard.press("PageUp")
    assert (
        page.locator(".readout a")
        .get_attribute("href")
        .startswith("https://github.com/o/r/commit/0000014")
    )
    page.keyboard.press("ArrowLeft")
    assert "0000013" in page.locator(".runs").get_attribute("aria-valuetext")


def test_a_change_point_leads_to_its_chart_even_when_filtered_out(page):
    page.get_by_label("Filter the benchmarks").fill("worse")
    assert page.locator(".fold:visible").all_inner_texts() == ["slower"]
    page.locator("a.name", has_text="faster").click()
    page.get_by_role("slider", name="The runs of faster").wait_for()
    assert "ms" in page.locator(".readout").last.inner_text()


def test_charts_stay_with_their_rows_when_sorted(page):
    page.get_by_role("button", name="Now").click()
    assert page.locator(".fold").first.inner_text() == "faster"
    page.locator(".fold").first.click()
    assert " ms" in page.locator(".readout b").first.inner_text()

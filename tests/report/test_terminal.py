import io
import re

import pytest
from rich.cells import cell_len

from bench_action.report import render
from bench_action.report.grid import Screen
from tests.report import examples

EVERYTHING = examples.everything()


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_it_ends_with_the_verdict():
    text = render(examples.compared({"a": 0.0, "b": 0.0}), "terminal")
    assert text.splitlines()[-1] == "✓ Benchmarks passed: No regressions in 2 benchmarks"


def test_a_row_has_its_figures_and_its_outcome_in_words():
    row = next(x for x in render(EVERYTHING, "terminal").splitlines() if "✗ matmul_512  " in x)
    assert re.search(
        r"999 µs +1.20 ms +\+20.2% +\+19.2% to \+21.1% +5% +224 GFLOPS +75% +45% +\S+ +regressed",
        row,
    )


def test_rows_are_grouped_by_op_and_sub_op_with_shape_and_dtype():
    assert re.search(
        r"\nsum \(split\)\n  sum_split_64x64 +64x64 f32", render(EVERYTHING, "terminal")
    )


def test_each_level_of_verbosity_adds_detail():
    plain, more, most = (render(EVERYTHING, "terminal", level) for level in range(3))
    assert "p=" not in plain and "p=0.00024, 13 rounds" in more
    assert "p99" not in more and "p99" in most
    assert re.search("head: .* │[ ▁-█]+│", most)


@pytest.mark.parametrize("width", [20, 40, 60, 80, 120])
def test_it_fits_the_width_and_cuts_no_name(width):
    name = "漢字_a_very_long_name_" * 3
    report = examples.everything()
    report.benchmarks[1].id = name
    text = render(report, "terminal", 2, Screen(width))
    # A log, and what is to be copied, are left for the terminal to wrap.
    whole = ("  │", "  --accept-only", examples.COMMAND)
    lines = [x for x in text.splitlines() if not x.startswith(whole)]
    assert max(map(cell_len, lines)) <= width
    assert name in re.sub(r"\s", "", text)
    assert "+20.2%" in text


def test_colour_adds_nothing_but_colour():
    coloured = render(EVERYTHING, "terminal", 2, Screen(100, colour=True))
    assert "\x1b[31m" in coloured
    assert re.sub(r"\x1b\[[\d;]+m", "", coloured) == render(EVERYTHING, "terminal", 2, Screen(100))


@pytest.mark.parametrize(
    ("stream", "variables", "has_colour"),
    [
        (Terminal, {}, True),
        (Terminal, {"NO_COLOR": "1"}, False),
        (Terminal, {"TERM": "dumb"}, False),
        (io.StringIO, {}, False),
        (io.StringIO, {"FORCE_COLOR": "1"}, True),
        (io.StringIO, {"FORCE_COLOR": "1", "NO_COLOR": "1"}, False),
    ],
)
def test_colour_follows_the_stream_and_the_environment(monkeypatch, stream, variables, has_colour):
    defaults = {"NO_COLOR": "", "FORCE_COLOR": "", "TERM": "xterm", "COLUMNS": "72"}
    for name, value in (defaults | variables).items():
        monkeypatch.setenv(name, value)
    assert Screen.of(stream()) == Screen(72, has_colour)


def test_in_a_large_suite_the_unchanged_wait_for_verbose():
    report = examples.thousands(100)
    assert "kernel_é_10 " not in render(report, "terminal")
    assert "-v lists them" in render(report, "terminal")
    assert "kernel_é_10 " in render(report, "terminal", 1)


def test_a_comparison_table_that_is_too_wide_becomes_a_ranking():
    assert re.search(r"sum 64x64 f32 +group +899 µs \(3.01×\)", render(EVERYTHING, "terminal"))
    narrow = render(EVERYTHING, "terminal", screen=Screen(50))
    assert "winner group\n  group  299 µs\n  split  398 µs (1.33×)\n  item   899 µs" in narrow

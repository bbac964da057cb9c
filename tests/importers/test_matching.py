"""What only the other side's file can show."""

import json
import random

import pytest

from tests.importers.support import SAMPLES, compared, plain, read

LONG = "a_name_that_is_far_too_long_for_the_console_to_print_whole"


def catch2(*lines):
    """Its console output, with the first benchmark's name in these lines."""
    *above, last = (line.ljust(37) for line in lines)
    return SAMPLES["catch2.txt"].replace("fib 10".ljust(37), "\n".join([*above, last]), 1)


def in_xml(name):
    return SAMPLES["catch2.xml"].replace('Results name="fib 10"', f'Results name="{name}"', 1)


def noisy(seed, count=12):
    rng = random.Random(seed)
    return [rng.gauss(1000, 5) for _ in range(count)]


@pytest.mark.parametrize(
    ("lines", "name"),
    [
        (["x" * 34 + "-", "y" * 34 + "-", "z"], "x" * 34 + "y" * 34 + "z"),
        (["decode a frame split over many", "small packets"], None),
        (["codec/decode/frames/many_packets/", "small"], "codec/decode/frames/many_packets/small"),
        (
            ["the sorting of one very long std::", "list"],
            "the sorting of one very long std::list",
        ),
        (
            ["frames that are sent out back-to-", "back"],
            "frames that are sent out back-to-back",
        ),
    ],
)
def test_a_name_that_catch2_wrapped_is_whole_again(lines, name):
    assert (name or " ".join(lines)) in read(catch2(*lines))


def test_a_space_that_wrapping_hides_does_not_part_the_sides():
    name = "multiply matrices of size 1024,2048 by blocks"
    _, rows = compared(catch2("multiply matrices of size 1024,", "2048 by blocks"), in_xml(name))
    assert rows[name].outcome == "unchanged"


@pytest.mark.parametrize("cut", [f"{LONG[:40]}...", f"...{LONG[-40:]}"])
def test_a_name_that_a_console_cut_is_matched_where_only_one_fits(cut):
    head = {LONG: [noisy(2)], "other": [noisy(3)]}
    base = plain(**{cut: [noisy(1)], "other": [noisy(4)]})
    assert compared(base, plain(**head))[1][LONG].outcome == "unchanged"
    head[f"{LONG[:45]}2{LONG[-45:]}"] = [noisy(5)]
    assert compared(base, plain(**head))[1][cut].outcome == "removed"


@pytest.mark.parametrize("error", ["", "boom", "errno: -2,code: ENOENT", "name: Error,message: a"])
def test_a_benchmark_that_threw_fails_and_was_not_removed(error):
    line = "{} x 1,000 ops/sec ±1.00% (5 runs sampled)\n".format
    head = f"{line('sum')}note: starting\nio: read: {error}\n"
    report, rows = compared(line("sum") + line("io: read"), head)
    assert (report.verdict, rows["io: read"].status) == ("fail", "error")
    assert error in rows["io: read"].message and "note" not in rows


def test_samples_that_are_the_bases_own_were_not_measured():
    report, rows = compared(plain(a=[noisy(1)], b=[noisy(2)]), plain(a=[noisy(3)], b=[noisy(2)]))
    assert (rows["a"].outcome, rows["b"].outcome) == ("unchanged", "incomparable")
    assert "not measured" in report.reason and "no regressions" not in report.reason


def test_the_bases_runs_at_the_start_of_a_file_do_not_dilute_the_heads():
    old = [noisy(seed) for seed in range(12)]
    new = [[1.5 * value for value in noisy(seed)] for seed in range(20, 28)]
    row = compared(plain(a=old), plain(a=old + new))[1]["a"]
    assert (row.outcome, row.rounds) == ("regressed", 8)


def test_counts_and_rounded_times_may_repeat():
    counts = json.dumps({"benchmarks": [{"name": "a", "unit": "B", "runs": [noisy(1)]}]})
    ticks = plain(a=[[41.667 * n for n in range(240, 250)]])
    for text in (counts, ticks, plain(a=[[0.25, 0.26, 0.25, 0.27, 0.24]])):
        assert compared(text, text)[1]["a"].change == 0

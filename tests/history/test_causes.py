import pytest

from bench_action.devices.opencl import source
from bench_action.devices.opencl.outline import outline
from bench_action.profiles.counts import in_worker as counts
from bench_action.results.model import Counts, Launch, Location, Outline
from bench_action.verdict.judge import judge
from tests.support import evidence_of, measured, noisy_runs, with_base, with_head

PROGRAM = """\
#include "tile.h"
__kernel void first(__global float *x)
{
    x[0] = TILE;
}

__kernel __attribute__((reqd_work_group_size(8, 1, 1)))
void second(__global float *x)
{
    if (x[1]) { x[1] = 2; }
    x[2] = 3;
}
"""
HEADER = "#pragma once\n\n#define TILE 16\n"


def launch(kernel="second", time=100, **fields):
    usual = {"source": Location(file="k.cl", line=8), "program": "same", "global_size": [64]}
    return Launch(kernel=kernel, times=[time], **usual | fields)


def row(base, head, level=200, programs=({}, {}), **fields):
    evidence = evidence_of(
        [measured("k", noisy_runs(100), launches=base, **fields)],
        [measured("k", noisy_runs(level, seed=1), launches=head, **fields)],
    )
    evidence = with_base(evidence, programs=programs[0])
    evidence = with_head(evidence, programs=programs[1])
    return judge(evidence).benchmarks[0]


def test_resources_geometry_and_options_that_differ_are_named_and_no_others():
    base = launch(registers=64, spill_bytes=0, local_bytes=512, options=["-D", "TILE=16", "-w"])
    head = launch(
        registers=128, spill_bytes=1040, local_bytes=512, private_bytes=8,
        options=["-DTILE=8", "-w"], local_size=[8], count=2,
    )  # fmt: skip
    assert row([base], [head]).causes == [
        "second: registers 64 → 128; register spills 0 → 1,040 bytes; local size automatic → 8; "
        "launches in a run 1 → 2.",
        "Build options of k.cl: -DTILE=16 → -DTILE=8.",
    ]


def test_the_launch_that_took_the_extra_time_comes_first():
    base = [launch("first", 60), launch("second", 40)]
    slower = row(base, [launch("first", 70), launch("second", 130)]).causes
    assert slower[0] == "second accounts for 90% of the extra time: 40.0 ns → 130 ns."
    assert row(base, [launch("first", 60)], level=60).causes == [
        "second accounts for all of the time saved: 40.0 ns → not launched.",
        "second is no longer launched with global size 64.",
    ]


def test_no_cause_is_offered_where_none_was_seen():
    assert row([launch()], [launch(registers=9)], level=100).causes == []
    assert row([], []).causes == []
    assert row([launch()], [launch()]).causes == [
        "The programs and launch sizes are the same on both sides."
    ]


@pytest.mark.parametrize(
    ("old", "new", "places", "words"),
    [
        ("x[2] = 3", "x[2] = 4", [("k.cl", 11)], ""),
        ("    if (x[1]) { x[1] = 2; }\n", "", [("k.cl", 10)], ""),
        ("TILE 16", "TILE 32", [("tile.h", 3)], ""),
        ("x[0] = TILE", "x[0] = 0", [], "only other kernels changed"),
        ("x[2] = 3", "/* three\n */ x[2]=3", [], "only comments or layout changed"),
    ],
)
def test_the_changed_line_is_found_through_headers_and_comments(tmp_path, old, new, places, words):
    def outlines(edit):
        (tmp_path / "k.cl").write_text(edit(PROGRAM))
        (tmp_path / "tile.h").write_text(edit(HEADER))
        found = outline(source.read(tmp_path / "k.cl", tmp_path))
        return {file: Outline(**fields) for file, fields in found.items()}

    programs = {"a": outlines(str)}, {"b": outlines(lambda text: text.replace(old, new))}
    found = row([launch(program="a")], [launch(program="b")], programs=programs)
    assert [(place.file, place.line) for place in found.changed_sources] == places
    assert words in " ".join(found.causes) and bool(words) == bool(found.causes)


def test_equal_counts_are_said_to_be_equal():
    same = Counts(size={"n": "64"}, kernels=["second"], values={"instructions": 1200})
    assert row([launch()], [launch()], level=100, counts=same).causes == [
        "Oclgrind's counts at n=64: the same on both sides, 1,200 instructions."
    ]


def test_oclgrinds_tables_are_summed_in_any_locale():
    table = (
        "Instructions executed for kernel 'k':\n"
        "       1,024 - load global (4,096 bytes)\n"
        "       2.048 - call _Z6vload4mPU3AS3Kf()\n"
        "          16 - call _Z13vstore_half_rtefmPU3AS1Dh()\n"
        "           8 - call _Z7barrierj()\n\n"
    )
    assert counts.totals(f"5 - printed by a kernel\n{table}{table}") == {
        "instructions": 6192,
        "global loads": 2048,
        "local loads": 4096,
        "global stores": 32,
        "barriers": 16,
    }


def test_a_changed_scalar_is_named_unless_the_signature_changed_too():
    base = launch(scalars={"steps": "8", "scale": "0.5"})
    same, other = ({"steps": "80", name: "0.5"} for name in ("scale", "shift"))
    assert row([base], [launch(scalars=same)]).causes == ["second: argument steps from 8 to 80."]
    assert "argument steps" not in str(row([base], [launch(scalars=other)]).causes)

"""Scripts are listed side by side, and what one does is never taken for another's."""

import os
import signal
import sys
import tempfile
from pathlib import Path

import pytest

from bench_action.checks.recorded import run as recorded
from bench_action.checks.recorded.sides import Sides
from bench_action.paths import cache_dir
from bench_action.processes.lock import lock_dir
from bench_action.processes.pool import Pool
from bench_action.processes.worker import Worker
from bench_action.report import render
from bench_action.results import storage
from bench_action.results.model import Results
from bench_action.run.loop import gather, listing
from bench_action.schedule.request import Request
from bench_action.sources.functions import scripts
from bench_action.verdict.judge import judge
from bench_action.worker import preloading
from tests.sources.test_stored_reach import LIB, gate, own_cache, quick, skipped  # noqa: F401
from tests.support import cli
from tests.variants.test_lending_existing import cases, library  # noqa: F401

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs inotify")

MEET = """\
import os, pathlib, time
place = pathlib.Path({place!r})
with open(place / __file__[-4], 'a') as log:
    print(os.getcwd(), file=log)
while len(list(place.iterdir())) < 2:
    time.sleep(0.01)
"""
"""Two scripts get past this only if they run at once."""


@pytest.fixture
def project(library, monkeypatch):  # noqa: F811
    monkeypatch.setattr(scripts, "_LEAST_WAIT_S", 0)
    monkeypatch.setattr(scripts, "_MEMORY_FOR_EACH", 1)
    monkeypatch.setattr(scripts, "cpu_allowance", lambda: [0, 1])
    library.write("lib.py", LIB)
    library.write("bench.toml", 'suite = "script:perf"')
    return library


@pytest.fixture
def place(tmp_path):
    (tmp_path / "met").mkdir()
    return tmp_path / "met"


def test_scripts_run_at_once_in_their_own_checkouts_and_each_has_its_own_reach(project, place):
    meet, setup = MEET.format(place=str(place)), "echo 1 > built"
    project.write("bench.toml", f'suite = "script:perf"\nsetup = "{setup}"')
    project.write("data.txt", "1")
    project.write("test/test_a.py", "")
    project.write("perf/a.py", meet + cases("script", one="lib.edited()"))
    reads = "open('data' + '.txt'), open('built')\n"
    project.write("perf/b.py", meet + reads + cases("script", two="lib.other()"))
    project.commit()
    assert [b.id for b in listing(Request(project.path)).benchmarks] == [
        "perf/a.py::one",
        "perf/b.py::two",
    ]
    (first,), (second,) = ((place / name).read_text().splitlines() for name in "ab")
    assert first != second
    project.edit("lib.py", "return 1", "return 2 - 1")
    assert skipped(gate(project)) == {"perf/b.py::two"}
    project.git("checkout", ".")
    project.write("data.txt", "2")
    assert skipped(gate(project)) == {"perf/a.py::one"}
    project.git("checkout", ".")
    project.write("test/test_b.py", "")
    assert len(skipped(gate(project))) == 2


@pytest.mark.parametrize("end", ["raise", "raise SystemExit(0)"])
def test_a_script_that_ends_beside_another_is_listed_again_alone(project, place, tmp_path, end):
    lock = f"import fcntl\nlock = open({str(tmp_path / 'lock')!r}, 'w')\n"
    lock += "try:\n    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)\n"
    lock += f"except OSError:\n    {end}\nfinally:\n    exec({MEET.format(place=str(place))!r})\n"
    for name in "ab":
        project.write(f"perf/{name}.py", lock + cases("script", one="lib.other()"))
    project.commit()
    assert [b.message for b in listing(Request(project.path)).benchmarks] == [None, None]
    assert sorted(len((place / name).read_text().splitlines()) for name in "ab") == [1, 2]
    project.edit("lib.py", "return 1", "return 2 - 1")
    assert skipped(gate(project)) == {"perf/a.py::one", "perf/b.py::one"}


def test_a_script_that_fails_on_main_is_run_only_for_the_changes_that_reach_it(project):
    project.write("perf/a.py", cases("script", one="lib.other()"))
    project.write("ext.c", "1")
    project.write("perf/b.py", "from lib import gone\n" + cases("script", two="lib.edited()"))
    project.write("perf/c.py", "raise ValueError('no good')\n" + cases("script", three="0"))
    project.commit()
    listed = cli("list", cwd=project.path)
    assert listed.returncode == 2
    assert "perf/b.py: cannot be loaded" in listed.stderr
    assert "perf/c.py: cannot be loaded: ValueError: no good" in listed.stderr

    project.edit("lib.py", "return 0", "return 1 - 1")
    report = gate(project)
    rows = {row.id: row for row in report.benchmarks}
    assert (report.verdict, skipped(report)) == ("pass", {"perf/b.py", "perf/c.py"})
    assert (rows["perf/c.py"].status, rows["perf/c.py"].outcome) == ("unavailable", "incomparable")
    assert "on the base it fails: ValueError: no good" in render(report, "github-summary")
    assert "2 unavailable" in report.reason and "not run" not in report.reason

    project.write("ext.c", "2")
    assert not skipped(gate(project))
    project.write("ext.c", "1")

    project.edit("lib.py", "return 1\n", "return 2 - 1\n")
    report = gate(project)
    assert (report.verdict, skipped(report)) == ("pass", {"perf/c.py"})
    (row,) = (row for row in report.benchmarks if row.id == "perf/b.py")
    assert row.message.startswith("it fails, as it does on the base: ImportError")
    assert row.message.endswith("(lib.py)") and row.outcome == "incomparable"
    assert "2 unavailable" in report.reason


@pytest.mark.parametrize("change", ["message", "place", "its own file", "the base works", "named"])
def test_a_fault_from_main_is_excused_only_where_the_change_has_no_part(project, tmp_path, change):
    rule = """[[verify]]\nexpr = 'bench("perf/b.py::two") > 0'""" * (change == "named")
    project.write("bench.toml", f'suite = "script:perf"\n{rule}')
    project.write("perf/a.py", cases("script", one="0"))
    is_over = f"os.path.exists({str(tmp_path / 'over')!r})"
    check = "import lib, os\nassert lib.edited() < 3, 0\n"
    check += f"assert lib.edited() == 1 and {is_over}, lib.other()\n"
    project.write("perf/b.py", check + cases("script", two="0"))
    project.commit()
    listing(Request(project.path))
    project.edit("lib.py", "return 1\n", "return 3\n" if change == "place" else "return 2\n")
    if change == "message":
        project.edit("lib.py", "return 0", "return 5")
    elif change == "its own file":
        project.edit("perf/b.py", "== 1", "== 2")
    elif change == "the base works":
        (tmp_path / "over").touch()
    assert gate(project).verdict == "fail"


def test_a_fault_that_no_neighbour_causes_is_not_tried_again(project, place):
    meet = MEET.format(place=str(place))
    project.write("perf/a.py", meet + "import no_such_module\n" + cases("script", one="0"))
    project.write("perf/b.py", meet + "no_such_name\n" + cases("script", two="0"))
    project.commit()
    assert len(listing(Request(project.path)).reach) == 2
    assert [len((place / name).read_text().splitlines()) for name in "ab"] == [1, 1]


def test_a_script_that_takes_no_timings_is_not_run_for_what_its_children_import(project):
    child = "import subprocess, sys\nsubprocess.run([sys.executable, '-c', 'import lib'])\n"
    project.write("perf/a.py", child + "# do_bench()")
    project.write("perf/b.py", child + cases("script", two="0"))
    project.commit()
    listing(Request(project.path))
    project.edit("lib.py", "return 1", "return 2 - 1")
    assert skipped(gate(project)) == {"perf/a.py"}


def test_a_script_that_is_short_of_memory_waits_for_another_to_end(project, place, tmp_path):
    meet, failed = MEET.format(place=str(place)), tmp_path / "failed"
    large = f"while not os.path.exists({str(failed)!r}):\n    time.sleep(0.01)\n"
    short = f"if not os.path.exists({str(failed)!r}):\n    open({str(failed)!r}, 'w')\n"
    short += "    raise MemoryError\n"
    project.write("perf/a.py", meet + large + cases("script", one="0"))
    project.write("perf/b.py", meet + short + cases("script", two="0"))
    project.commit()
    assert [b.id for b in listing(Request(project.path)).benchmarks] == [
        "perf/a.py::one",
        "perf/b.py::two",
    ]
    places = (place / "b").read_text().splitlines()
    assert len(places) == 2 and set(places).isdisjoint((place / "a").read_text().splitlines())


def test_a_stopped_listing_keeps_the_scripts_that_ended_out_of_turn(project, place):
    meet = MEET.format(place=str(place))
    stop = f"if os.path.exists({str(place / 'c')!r}):\n    os.kill({os.getpid()}, 2)\n"
    project.write("perf/a.py", meet + "time.sleep(600)\n" + cases("script", one="0"))
    project.write("perf/b.py", meet + cases("script", two="lib.other()"))
    project.write("perf/c.py", meet + stop + "time.sleep(600)\n" + cases("script", three="0"))
    project.commit()
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    with pytest.raises(KeyboardInterrupt):
        listing(Request(project.path))
    (file,) = (cache_dir() / "reach").iterdir()
    assert [record.file for record in storage.load(Results, file).reach] == ["perf/b.py"]


JIT = """\
import subprocess

class JITFunction:
    def _do_compile(self, seconds):
        return subprocess.run(["sleep", str(seconds)])
"""
COMPILES = """\
from triton.runtime.jit import JITFunction
from triton.testing import do_bench
from bench_action.worker.existing import slow_kernels

def launch(seconds):
    return JITFunction()._do_compile(seconds) is not None

n = launch(0)
slow_kernels._PATIENCE_S = {patience}
n += launch({seconds})
for i in range(n): do_bench(lambda: 0)
"""


def test_only_list_leaves_slow_kernels_out_and_not_where_the_script_then_fails(project, tmp_path):
    (tmp_path / "installed/triton/runtime").mkdir()
    (tmp_path / "installed/triton/runtime/jit.py").write_text(JIT)
    project.write("perf/a.py", COMPILES.format(patience=0.5, seconds=600))
    project.write("perf/b.py", COMPILES.format(patience=0, seconds=0) + "assert n == 2")
    project.commit()
    assert [b.group for b in listing(Request(project.path)).benchmarks] == ["a", "b", "b"]
    project.write("perf/a.py", COMPILES.format(patience=0, seconds=0))
    assert [b.group for b in gather(quick(project))[0].head.benchmarks] == ["a", "a", "b", "b"]


def test_scripts_are_listed_under_the_devices_lock(project):
    lock = f"filelock.FileLock({str(lock_dir() / 'cpu.lock')!r})"
    tries = f"import filelock\n{lock}.acquire(blocking=False)\n"
    project.write("perf/a.py", tries + cases("script", one="0"))
    project.commit()
    (record,) = listing(Request(project.path, device="cpu")).benchmarks
    assert record.message.startswith("Timeout")


def test_an_expression_about_a_failing_scripts_timing_has_it_run(project, tmp_path):
    rule = """[[verify]]\nexpr = 'bench("perf/b.py::two") > 0'"""
    project.write("bench.toml", f'suite = "script:perf"\n{rule}')
    project.write("perf/a.py", cases("script", one="0"))
    project.write("perf/b.py", f"open({str(tmp_path / 'data')!r})\n" + cases("script", two="0"))
    project.commit()
    listing(Request(project.path))
    (tmp_path / "data").touch()
    project.edit("lib.py", "return 1", "return 2 - 1")
    report = gate(project)
    assert (skipped(report), report.verify[0].passed) == ({"perf/a.py::one"}, True)


def test_a_listing_needs_no_device_and_runs_a_script_that_crashes_once(project, place):
    project.write("perf/a.py", cases("script", one="0"))
    project.commit()
    project.write(
        "lib.py", f"import os\nos.mkdir({str(place)!r} + f'/{{os.getpid()}}')\nos.abort()"
    )
    (record,) = listing(Request(project.path, device="no such device")).benchmarks
    assert "crashed" in record.message and len(list(place.iterdir())) == 1


@pytest.mark.parametrize("library_imports", ["os", "lib"])
def test_calls_are_recorded_in_processes_that_began_early(
    project, tmp_path, monkeypatch, library_imports
):
    """On a GPU, the script's own process would write the log of what it has imported."""
    seen = tmp_path / "imported by"
    helper = f"import os, {library_imports}\nprint(os.getpid(), file=open({str(seen)!r}, 'a'))"
    (tmp_path / "installed/helper.py").write_text(helper)

    def start_early(sides, entries, original=Sides.start_early):
        for variant in (entry.variant for entry in entries):
            log = preloading.log_file(sides.folder.parent, variant.name, variant.project.root)
            log.write_text('{"files": {}, "modules": ["helper"], "variables": {}}')
        original(sides, entries)

    monkeypatch.setattr(Sides, "start_early", start_early)
    monkeypatch.setattr(recorded, "cpu_allowance", lambda: range(8))
    project.write("bench.toml", 'suite = "script:perf"\npython_path = ["."]')
    project.write("lib.py", "def twice(x):\n    return 2 * x\n")
    project.write("perf/a.py", "import numpy\n" + cases("script", one="lib.twice(numpy.ones(4))"))
    project.commit()
    project.edit("lib.py", "2 *", "3 *")
    report = judge(*gather(Request(project.path, against="main", rounds=1, samples=1)))
    assert "differs from the base in `lib.twice`" in render(report, "github-summary")
    assert len(seen.read_text().split()) >= 2


def test_the_template_that_starts_after_listing_is_the_one_that_the_rounds_use(project):
    project.write("perf/a.py", cases("script", one="lib.other()"))
    project.commit()
    templates = []

    def start(variant, settings, under):
        templates.extend([settings.preloaded] if settings.forks and variant.name == "head" else [])
        return Worker(variant.isolation, settings, under)

    def make_pool(device):
        return Pool(Path(tempfile.mkdtemp(dir=project.path.parent)), device, start=start)

    gather(quick(project, against="main"), make_pool=make_pool)
    assert ["triton" in preloaded for preloaded in templates] == [False, True]

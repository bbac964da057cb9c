"""Tests that use the fixture of pytest-benchmark or pytest-codspeed, run as they are."""

import pytest

from bench_action.run.loop import listing
from bench_action.schedule.request import Request
from bench_action.selection import Selection
from tests.support import GROSS, Repo

LIBRARY = """\
REPEATS = 1


def total(n):
    for _ in range(REPEATS):
        found = sum(range(n))
    return found
"""
CONFTEST = """\
import pytest


@pytest.fixture
def size():
    yield 100


@pytest.fixture
def benchmark(benchmark):
    benchmark.extra_info["wrapped"] = True
    return benchmark


def pytest_benchmark_update_json(config, benchmarks, output_json):
    pass
"""
TESTS = """\
import asyncio
import os
import unittest

import numpy as np
import pytest

import library


@pytest.mark.benchmark(group="sums")
@pytest.mark.parametrize("more", [0, 1])
def test_total(benchmark, size, more):
    assert benchmark(library.total, size + more) == 4950 + 100 * more


def test_pedantic(benchmark):
    calls = []

    def pop(items):
        calls.append(items.pop())

    benchmark.pedantic(pop, setup=lambda: (([1],), {}), rounds=3)
    assert len(calls) == 3


def test_inside_a_with_block(benchmark):
    with np.errstate(divide="ignore"):
        assert benchmark(lambda: np.geterr()["divide"]) == "ignore"


def test_as_a_decorator(codspeed_benchmark):
    @codspeed_benchmark
    def result():
        return os.urandom(8)


@pytest.mark.benchmark
def test_whole(size):
    library.total(size)


@pytest.mark.benchmark
class TestAsync(unittest.IsolatedAsyncioTestCase):
    async def test_whole(self):
        await asyncio.sleep(0)


@pytest.mark.parametrize("path", [__file__])
def test_lazy_results_reach_the_test_unread(benchmark, path):
    assert benchmark.extra_info["wrapped"]
    assert list(benchmark.pedantic(lambda: (n for n in range(3)))) == [0, 1, 2]


def test_coroutine(benchmark):
    assert asyncio.run(benchmark(asyncio.sleep, 0, "done")) == "done"


@pytest.mark.skip(reason="not today")
def test_skipped(benchmark):
    benchmark(int)


def test_no_benchmark():
    raise SystemError("this must not run")
"""
FILE = "tests/test_speed.py"


def project(repo):
    repo.write("library.py", LIBRARY)
    repo.write("tests/conftest.py", CONFTEST)
    repo.write(FILE, TESTS)
    repo.commit()
    return repo


@pytest.mark.parametrize(
    "options", ["--benchmark-skip -n 2 -m slow", "-p no:benchmark -p no:codspeed --strict-markers"]
)
def test_each_benchmark_runs_whatever_the_projects_options_and_plugins(tmp_path, options):
    repo = project(Repo.create(tmp_path / "dépôt"))
    repo.write("pytest.ini", f"[pytest]\naddopts = {options}\n")
    repo.commit()

    status, _, rows = repo.run("pytest:tests", "--rounds", "1")

    assert status == 0
    assert {id.removeprefix(f"{FILE}::"): row["status"] for id, row in rows.items()} == {
        "test_total[0]": "unchecked",
        "test_total[1]": "unchecked",
        "test_pedantic": "unchecked",
        "test_inside_a_with_block": "unchecked",
        "test_as_a_decorator": "unchecked",
        "test_whole": "unchecked",
        "TestAsync::test_whole": "unchecked",
        f"test_lazy_results_reach_the_test_unread[{FILE}]": "unchecked",
        "test_coroutine": "unchecked",
        "test_skipped": "unavailable",
    }
    assert rows[f"{FILE}::test_total[0]"]["group"] == "sums"
    assert repo.git("status", "--porcelain") == ""


def test_each_case_is_timed_its_own_way_or_refused_by_name(repo):
    tests = """
    import asyncio, gc, itertools, pytest, time

    @pytest.mark.benchmark(timer=itertools.count(step=7).__next__)
    def test_timer(benchmark):
        benchmark.pedantic(int)

    def test_used_up(benchmark):
        jobs = [0.002]
        benchmark.pedantic(lambda: jobs and time.sleep(jobs.pop()))

    def test_awaited(benchmark):
        benchmark(asyncio.sleep, 0.002).close()

    @pytest.mark.benchmark(repeat=2)
    def test_mark(benchmark):
        benchmark(int)

    def test_attribute(benchmark):
        benchmark.calibrate()
    """
    repo.write(FILE, tests)
    repo.write(
        "tests/test_gpu.py", "import pytest\npytest.importorskip('absent')\n# mark.benchmark"
    )

    _, _, rows = repo.run("pytest:tests", "--rounds", "1")

    rows = {id.removeprefix(f"{FILE}::"): row for id, row in rows.items()}
    assert rows["test_timer"]["head"]["min"] == 7e9
    assert min(rows[id]["head"]["min"] for id in ("test_used_up", "test_awaited")) > 1e6
    assert "has no option `repeat`" in rows["test_mark"]["message"]
    assert "does not support `calibrate`" in rows["test_attribute"]["message"]
    assert rows["tests/test_gpu.py"]["status"] == "unavailable"
    assert "could not import 'absent'" in rows["tests/test_gpu.py"]["message"]


def listed(repo, **files):
    for name, text in files.items():
        repo.write(f"tests/{name.replace('__', '/')}.py", text)
    records = listing(Request(repo.path, ["pytest:tests"])).benchmarks
    return sorted(record.id.removeprefix("tests/").partition(".")[0] for record in records)


def test_pytest_says_which_files_hold_tests(repo):
    timed, broken = "def test_it(timed):\n    timed(int)\n", "import absent  # mark.benchmark\n"
    conftest = """
    import multiprocessing, pytest

    multiprocessing.set_start_method("spawn")  # which may be done only once
    collect_ignore_glob = ["*_windows.py"]
    timed = pytest.fixture(name="timed")(lambda benchmark: benchmark)
    """
    direct = "def test_it(benchmark):\n    benchmark(int)\n"
    repo.write("pytest.ini", "[pytest]\naddopts = --ignore=tests/test_old.py --doctest-modules\n")
    repo.write("test_outside.py", direct)
    ignored = dict.fromkeys(("test_windows", "test_old", "build__test_a", "helper"), broken)
    assert listed(repo, conftest=conftest, test_a=timed, bench_b=direct, **ignored) == [
        "bench_b",
        "test_a",
    ]

    repo.write("pytest.ini", "[pytest]\npython_files = check_*.py\n")
    assert listed(repo, check_c=timed) == ["check_c"]


def test_filters_and_shards_pick_single_cases(repo):
    def chosen(**how):
        return [
            record.id for record in listing(Request(repo.path, ["pytest:tests"], **how)).benchmarks
        ]

    project(repo)
    assert chosen(selection=Selection(["*total[1]"])) == [f"{FILE}::test_total[1]"]
    totals = Selection(["*total*"])
    halves = sorted(chosen(selection=totals, shard=(index, 2)) for index in (1, 2))
    assert halves == [[f"{FILE}::test_total[0]"], [f"{FILE}::test_total[1]"]]


def test_a_slowdown_fails_and_a_value_that_varies_is_not_compared(repo):
    repo.load_no_pytest_plugins()
    project(repo).edit("library.py", "REPEATS = 1", "REPEATS = 40")
    chosen = ("--filter", "*py::test_whole", "--filter", "*decorator")

    status, report, rows = repo.run("pytest:tests", "--against", "main", *GROSS, *chosen)

    assert status == 1
    assert [id for id, row in rows.items() if row["fails"]] == [f"{FILE}::test_whole"]
    assert "differs from the base" not in str(report["warnings"])


@pytest.mark.parametrize(
    "wrong",
    ["found + 1", "found + (next(CALLS) > 20)"],
    ids=["from the start", "after many calls"],
)
def test_a_failed_assertion_is_a_wrong_result(repo, wrong):
    repo.load_no_pytest_plugins()
    project(repo).edit("library.py", "return found", f"return {wrong}")
    repo.edit("library.py", "REPEATS = 1", "REPEATS, CALLS = 1, iter(range(10**12))")

    status, _, rows = repo.run("pytest:tests", "--against", "main", "--filter", "*total?0*")

    (row,) = rows.values()
    assert (status, row["status"]) == (1, "failed")
    assert "assert 4951 == " in row["message"]


@pytest.mark.parametrize("file", [FILE, "tests/conftest.py"])
def test_what_cannot_be_collected_never_passes(repo, file):
    project(repo).edit(file, "import pytest", "import pytest, not_installed")

    done = repo.cli("run", "pytest:tests", "--against", "main")

    assert done.returncode != 0
    assert "No module named 'not_installed'" in done.stdout + done.stderr

"""Suites that use all of a tool's features give the same cases and calls under it and under us."""

import collections
import itertools
import re
import subprocess
import sys

import pytest

RECORDER = """\
import gc, os, threading


def note(case, event):
    with open(LOG, "a") as file:
        print(case, event, sep="\\t", file=file)


def call(case):
    thread = "main" if threading.current_thread() is threading.main_thread() else "other"
    note(case, f"call:gc={gc.isenabled()},{thread}")
    return 1
"""

ASV = """\
import os
import time

from asv_runner.benchmarks import mark

from recorder import call, note


class Logged:
    warmup_time, repeat, sample_time = 0, 2, 0.0001

    def setup(self, *given):
        note(self.name(given), "setup")

    def teardown(self, *given):
        note(self.name(given), "teardown")

    def name(self, given):
        return f"{type(self).__name__}{given}"


class Plain(Logged):
    def time_it(self):
        call("Plain()")


class Numbered(Logged):
    number = 3

    def time_it(self):
        call("Numbered()")


class Grid(Logged):
    params, param_names = ([1, 2], ["a"]), ["n", "letter"]

    def setup(self, n, letter):
        super().setup(n, letter)
        if n == 2:
            raise NotImplementedError

    def TimeIt(self, n, letter):
        call(self.name((n, letter)))


class Cached(Logged):
    def setup_cache(self):
        note("cache", "made")
        return 6

    def time_it(self, six):
        call(self.name((six,)))


class OwnTimer(Logged):
    timer = staticmethod(lambda: note("OwnTimer()", "tick") or time.process_time())

    def time_it(self):
        call("OwnTimer()")


class Tracked(Logged):
    def track_it(self):
        names = ("ASV", "ASV_PROJECT", "ASV_CONF_DIR", "ASV_COMMIT", "FROM_MATRIX")
        note("Tracked()", " ".join(os.environ[name] for name in names) + str(os.listdir()))
        return call("Tracked()")


class Peak(Logged):
    def peakmem_it(self):
        call("Peak()")


class Raw(Logged):
    def timeraw_it(self):
        return "pass"


@mark.skip_for_params([(2,)])
@mark.parameterize({"n": [1, 2]})
@mark.benchmark(warmup_time=0, repeat=1, number=2, timeout=100)
def time_decorated(n):
    call(f"decorated{n}")


@mark.skip_benchmark
def time_skipped():
    call("skipped")


@mark.benchmark(warmup_time=0, repeat=1, number=1)
def time_cold():
    call("cold")


def renamed():
    return call("renamed")


renamed.benchmark_name = "other.track_name"
"""
ASV_RUNNER = """\
import itertools, json, os, tempfile
from asv_runner import discovery, run, setup_cache

root = os.path.abspath("benchmarks")
discovery._discover((root, "../found.json"))
for case in json.load(open("../found.json")):
    for index, values in enumerate(itertools.product(*case["params"])):
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            if "setup_cache_key" in case:
                setup_cache._setup_cache((root, case["name"], "{}"))
            run._run((root, f"{case['name']}-{index}", "{}", "None", "result.json"))
            is_skipped = open("result.json").read() == "NaN"
        print("CASE", case["name"] + (f"({', '.join(values)})" if values else ""), is_skipped)
"""

CONFTEST = """\
import pytest

from recorder import note


@pytest.fixture(autouse=True)
def logged(request):
    note(request.node.name, "begin")
    yield
    note(request.node.name, "end")


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def wrapped(benchmark):
    return benchmark
"""
HOOKS = """
def pytest_benchmark_update_machine_info(config, machine_info):
    machine_info["owner"] = "us"
"""
BOTH = """\
import asyncio
import concurrent.futures
import time
import unittest

import pytest

from recorder import call, note


@pytest.fixture
def work(request):
    yield lambda *_, **__: call(request.node.name)


@pytest.mark.parametrize("n", [1, 2])
def test_plain(benchmark, work, n):
    benchmark.extra_info["n"] = n
    assert benchmark(work, n, key=n) == 1
    note(f"test_plain[{n}]", "after")


def test_wrapped(wrapped, work):
    wrapped(work)


def test_in_a_thread(benchmark, work):
    with concurrent.futures.ThreadPoolExecutor() as pool:
        assert pool.submit(benchmark, work).result() == 1


@pytest.mark.asyncio
async def test_in_a_loop(benchmark, work):
    await asyncio.sleep(0)
    benchmark(work)


def test_pedantic_once(benchmark, work):
    items = [1]
    benchmark.pedantic(lambda: work(items and items.pop()))
    note("test_pedantic_once", "after")


def test_pedantic_rounds(benchmark, work):
    def setup():
        note("test_pedantic_rounds", "setup")
        return (1,), {"key": 2}

    def teardown(first, key):
        note("test_pedantic_rounds", "teardown")

    assert benchmark.pedantic(work, setup=setup, teardown=teardown, rounds=2, warmup_rounds=1)


def test_pedantic_iterations(benchmark, work):
    def teardown(first):
        note("test_pedantic_iterations", "teardown")

    benchmark.pedantic(work, args=(1,), teardown=teardown, rounds=2, iterations=3)
"""
OF_PYTEST_BENCHMARK = """

class Index:
    def score(self, name):
        return call(name)


def test_weave(benchmark):
    benchmark.weave(Index.score, lazy=True)
    assert Index().score("test_weave") == 1


def test_weave_fixture(benchmark_weave):
    benchmark_weave(Index.score, lazy=True)
    assert Index().score("test_weave_fixture") == 1


def test_by_request(request, work):
    request.getfixturevalue("benchmark")(work)


@pytest.mark.benchmark(disable_gc=True, timer=time.process_time, min_rounds=3, group="marked")
def test_pedantic_marked(benchmark, work):
    benchmark.pedantic(work, rounds=2)


@pytest.mark.benchmark(min_rounds=3, warmup=False)
def test_stats(benchmark, work):
    benchmark(work)
    stats = benchmark.stats
    assert stats["rounds"] >= 3 and stats.group is None and stats.get("name") == "test_stats"
    for field in FIELDS:
        assert stats.as_dict()["stats"][field] == getattr(stats.stats, field) == stats[field]
"""
OF_CODSPEED = """

def test_own_fixture(codspeed_benchmark, work):
    codspeed_benchmark(work)


@pytest.mark.benchmark(max_time=0.01)
def test_marked(work):
    work()


@pytest.mark.benchmark
@pytest.mark.anyio
async def test_anyio(work):
    await asyncio.sleep(0)
    work()


@pytest.mark.codspeed_benchmark
@pytest.mark.asyncio
async def test_asyncio(work):
    await asyncio.sleep(0)
    work()


@pytest.mark.benchmark
class TestUnit(unittest.TestCase):
    def setUp(self):
        note("test_unit", "setUp")

    def test_unit(self):
        call("test_unit")
"""


class Log:
    """What a suite did, by case."""

    def __init__(self, repo):
        self._file = repo.path.parent / "log"
        repo.write("recorder.py", RECORDER.replace("LOG", repr(str(self._file))))
        repo.write(".gitignore", "__pycache__/\n.*/\n")

    def take(self):
        events = collections.defaultdict(list)
        for line in self._file.read_text().splitlines():
            case, event = line.split("\t")
            events[case].append(event)
        self._file.unlink()
        return events


def folded(events):
    """With each repeated stretch only once: the number of calls is ours to choose."""
    text, before = "".join(f"<{event}>" for event, _ in itertools.groupby(events)), None
    while text != before:
        text, before = re.sub(r"((?:<[^>]*>){1,8}?)\1+", r"\1", text), text
    return text


def python(repo, *arguments, **env):
    # Under xdist, pytest-benchmark would turn itself off.
    command = [
        "env",
        "-u",
        "PYTEST_XDIST_WORKER",
        *map("=".join, env.items()),
        sys.executable,
        *arguments,
    ]
    done = subprocess.run(command, cwd=repo.path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_asv_sets_up_before_every_call_and_so_do_we(repo):
    log = Log(repo)
    repo.write("benchmarks/__init__.py", "")
    repo.write("benchmarks/suite.py", ASV)
    repo.write("benchmarks/data/no_package.py", "raise SystemError")
    matrix = '"matrix": {"env_nobuild": {"FROM_MATRIX": ["1", "2"]}}'
    repo.write("asv.conf.json", f'{{"project": "demo", // a comment\n{matrix},}}')
    variables = {"ASV": "true", "ASV_PROJECT": "demo", "ASV_CONF_DIR": str(repo.path)}
    variables |= {"ASV_COMMIT": repo.commit(), "FROM_MATRIX": "1", "PYTHONPATH": str(repo.path)}
    cases = re.findall(r"^CASE (.*) (\w+)$", python(repo, "-c", ASV_RUNNER, **variables), re.M)
    theirs = log.take()

    status, _, rows = repo.run("asv:benchmarks", "--rounds", "1")
    ours = log.take()

    assert status == 0
    assert {id: str(row["status"] == "unavailable") for id, row in rows.items()} == dict(cases)
    assert len(cases) == 13 and ours["cache"] == ["made"]
    assert len(ours["cold"]) == len(theirs["cold"]) == 1
    del ours["OwnTimer()"][1:4]  # our first call is not timed
    assert {c: folded(e) for c, e in ours.items()} == {c: folded(e) for c, e in theirs.items()}
    for case in ("Plain()", "Numbered()", "Grid(1, 'a')", "Cached(6,)"):
        once = ["setup", "call:gc=False,main", "teardown"]
        assert ours[case] == once * (len(ours[case]) // 3) != once


def runs_of(events):
    """Each run of a test, from its fixtures' set-up to their tear-down."""
    return [run.split() for run in " ".join(events).split("begin ")[1:]]


@pytest.mark.parametrize(
    ("more", "hooks", "options", "quickly"),
    [
        (OF_PYTEST_BENCHMARK, HOOKS, "-p no:codspeed", "--benchmark-max-time=0.001"),
        (OF_CODSPEED, "", "--codspeed", "--codspeed-warmup-time=0 --codspeed-max-rounds=1"),
    ],
    ids=["pytest-benchmark", "pytest-codspeed"],
)
def test_pytests_plugins_make_the_calls_that_we_do(repo, more, hooks, options, quickly):
    from pytest_benchmark.stats import Stats

    log = Log(repo)
    repo.write("pytest.ini", f"[pytest]\npythonpath = .\naddopts = {options} {quickly}\n")
    repo.write("tests/conftest.py", CONFTEST + hooks)
    repo.write("tests/test_all.py", BOTH + more.replace("FIELDS", repr(Stats.fields)))
    repo.commit()
    passed = re.findall(r"^PASSED (\S+)", python(repo, "-m", "pytest", "-rA", "tests"), re.M)
    theirs = log.take()

    status, _, rows = repo.run("pytest:tests", "--rounds", "1", "--samples", "8")
    ours = log.take()

    assert {id: row["message"] for id, row in rows.items() if not row["head"]} == {}
    assert status == 0 and sorted(rows) == sorted(passed) and ours.keys() == theirs.keys()
    for case, events in ours.items():
        (expected,), runs = runs_of(theirs[case]), runs_of(events)
        if "pedantic" in case:  # the last one is ended wherever the timing has got to
            assert runs[:-1] == [expected] * (len(runs) - 1) and len(runs) > 2, case
        else:
            assert set(map(folded, runs)) == {folded(expected)}, case

"""Suites written for asv, run as they are."""

import re

import pytest

from tests.support import Repo, refused

LIBRARY = """\
REPEATS = 1
SIZE = 1000


def total(n):
    for _ in range(REPEATS):
        found = sum(range(n))
    return found


def answer():
    return [1, 2.5, "three"]
"""
SUITE = """\
import os

from asv_runner.benchmarks.mark import SkipNotImplemented, skip_for_params

import library


class Totals:
    params = ([100, 200], ["a"])
    param_names = ["n", "letter"]

    def setup(self, n, letter):
        if n == 200:
            raise NotImplementedError
        self.n = n

    def time_total(self, n, letter):
        library.total(self.n)


class Fresh:
    number = 1

    def setup(self):
        self.items = [1]

    def teardown(self):
        self.items = None

    def time_pop(self):
        self.items.pop()


class Cached:
    def setup_cache(self):
        with open("made.txt", "x") as file:
            file.write("7")
        return 6

    def track_product(self, six):
        return six * int(open("made.txt").read())

    track_product.unit = "things"


def track_size():
    return library.SIZE


def peakmem_buffer():
    return len(b"x" * library.SIZE * 10_000)


def time_answer():
    return library.answer()


def time_unwanted():
    raise SkipNotImplemented("not here")


@skip_for_params([(1,)])
def time_some(n):
    pass


time_some.params = [1, 2]


def timeraw_start():
    return "import library"
"""


def project(repo):
    repo.write("src/library/__init__.py", LIBRARY)
    repo.write("benchmarks/__init__.py", "")
    repo.write(".gitignore", "__pycache__/\n")
    repo.write("benchmarks/suite.py", SUITE)
    repo.commit()
    return repo


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    repo = project(Repo.create(tmp_path_factory.mktemp("asv") / "repo"))
    status, _, rows = repo.run("asv:benchmarks", "--rounds", "1")
    assert status == 0
    assert repo.git("status", "--porcelain") == ""
    return rows


def test_each_case_has_the_name_that_asv_gives_it(rows):
    skipped = {id for id, row in rows.items() if row["status"] == "unavailable"}

    assert skipped == {
        "suite.Totals.time_total(200, 'a')",
        "suite.time_unwanted",
        "suite.time_some(1)",
    }
    assert rows.keys() - skipped == {
        "suite.Totals.time_total(100, 'a')",
        "suite.Fresh.time_pop",
        "suite.Cached.track_product",
        "suite.track_size",
        "suite.peakmem_buffer",
        "suite.time_answer",
        "suite.time_some(2)",
        "suite.timeraw_start",
    }
    assert {rows[id]["status"] for id in rows.keys() - skipped} == {"unchecked"}


def test_values_are_reported_in_their_units(rows):
    product, peak = rows["suite.Cached.track_product"], rows["suite.peakmem_buffer"]

    assert (product["head"]["median"], product["unit"]) == (42, "things")
    assert peak["unit"] == "B" and peak["head"]["median"] > 10_000_000


def test_time_memory_and_tracked_values_and_another_result_gate(repo):
    project(repo).edit("src/library/__init__.py", "1\nSIZE = 1000", "40\nSIZE = 9000")
    repo.edit("src/library/__init__.py", "2.5", "2.6")
    wanted = ("*total(100*", "*size", "*peakmem*", "*product", "*answer")

    status, report, rows = repo.run(
        "asv:benchmarks", "--against", "main", *(f"--filter={glob}" for glob in wanted)
    )

    assert status == 1
    assert {id for id, row in rows.items() if row["fails"]} == {
        "suite.Totals.time_total(100, 'a')",
        "suite.track_size",
        "suite.peakmem_buffer",
        "suite.time_answer",
    }
    [change] = report["policy"]
    assert change["subject"] == "suite.time_answer" and re.search(r"2\.6.*2\.5", change["text"])


def test_a_suite_that_cannot_be_imported_never_passes(repo):
    project(repo).edit("benchmarks/suite.py", "import os", "import not_installed")

    done = repo.cli("run", "asv:benchmarks", "--against", "main")

    assert done.returncode != 0
    assert "No module named 'not_installed'" in done.stdout + done.stderr


def test_a_folder_without_cases_is_refused(repo):
    repo.write("benchmarks/helpers.py", "LIMIT = 1\n")

    refused(repo.cli("run", "asv:benchmarks"), "benchmark")
    refused(repo.cli("run", "asv:elsewhere"), "elsewhere")

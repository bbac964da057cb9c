"""Past a limit comes a refusal, in a process whose memory and CPU time are capped."""

import gzip
import json
import subprocess
import sys

import pytest

from bench_action import limits
from bench_action.errors import UserError
from tests.importers.support import SAMPLES, plain, read

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="caps are Linux's")

CAPPED = """
import pathlib, resource, sys
resource.setrlimit(resource.RLIMIT_AS, (1200 << 20, 1200 << 20))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
from bench_action.errors import UserError
from bench_action import importers
for name in sys.argv[1:]:
    try:
        print(len(importers.load(pathlib.Path(name)).benchmarks), "read")
    except UserError as error:
        print(error)
"""
OURS = '{"format": "bench-action/results", "format_version": 1, "benchmarks": [%s]}'


def capped(*paths):
    command = [sys.executable, "-c", CAPPED, *paths]
    done = subprocess.run(command, capture_output=True, text=True, env={"OMP_NUM_THREADS": "1"})
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def packed(path, opening, part, megabytes, closing=""):
    """gzip's members follow each other, so a huge file is cheap to make."""
    block = gzip.compress((part * ((1 << 20) // len(part))).encode(), 1)
    path.write_bytes(
        gzip.compress(opening.encode()) + block * megabytes + gzip.compress(closing.encode())
    )
    return path


def test_size_and_unpacked_size(tmp_path):
    with (tmp_path / "sparse").open("wb") as file:
        file.truncate(8 << 30)
    for line in capped(tmp_path / "sparse", packed(tmp_path / "packed", "", "0", 4096)):
        assert "over the limit of 256 MiB" in line


def test_nesting_and_counts(tmp_path):
    start, our_start = '{"benchmarks": [', OURS.partition("%s")[0]
    cases = [
        ('{"a": ', "[", 2, "", "limit of 200 levels"),
        ('{"a": ' + "[" * 300, " ", 1, "]" * 300 + "}", "limit of 200 levels"),
        ('{"a": ', "1", 2, "}", "digits"),
        ('{"a": [', "[],", 30, "0]}", "JSON lists"),
        ('{"a": [', "{},", 8, "0]}", "JSON objects"),
        ('{"a": [', "1,", 50, "0]}", "JSON values"),
        (start + '{"name": "a", "runs": [[', '"x",', 8, "1]]}]}", "valid number"),
        (our_start + '{"id": "a", "runs": [[', '"x",', 8, "1]]}]}", "valid number"),
        (start, '{"name": "a", "runs": []},', 3, "{}]}", "limit of 100,000"),
        (our_start, '{"id": "a"},', 2, "{}]}", "limit of 100,000"),
    ]
    paths = [packed(tmp_path / str(index), *case[:-1]) for index, case in enumerate(cases)]
    for case, line in zip(cases, capped(*paths), strict=True):
        assert case[-1] in line


def test_a_small_file_cannot_ask_for_billions_of_benchmarks(tmp_path):
    result = {"result": None, "params": [list("0123456789")] * 12}
    (tmp_path / "asv").write_text(json.dumps({"commit_hash": "a", "results": {"time_a": result}}))
    assert "100,000 benchmarks" in capped(tmp_path / "asv")[0]


def test_long_and_repetitive_lines_take_linear_time(tmp_path):
    samples = [text for name, text in SAMPLES.items() if name.endswith(".txt") or name == "luau"]
    parts = (" ", "1 ", "a ", '\\"', "1,", "test a ... ", " x 1", "time: [", "-" * 79 + "\n", "\n")
    paths = []
    for index, part in enumerate(parts):
        paths.append(path := tmp_path / str(index))
        path.write_text("".join(samples) + "a" + part * (200_000 // len(part)) + "\n", "utf-8")
    assert len(capped(*paths)) == len(parts)


def test_the_limits_on_benchmarks_samples_and_names(monkeypatch):
    monkeypatch.setattr(limits, "BENCHMARKS", 3)
    monkeypatch.setattr(limits, "SAMPLES", 5)
    assert len(read(plain(a=[[1, 2, 3]], b=[[1]], c=[[1]]))) == 3
    for text, cause in {
        plain(a=[[1]], b=[[1]], c=[[1]], d=[[1]]): "3 benchmarks",
        "".join(f"Benchmark{name} 1 1 ns/op\n" for name in "ABCD"): "3 benchmarks",
        plain(a=[[1, 2, 3], [4, 5, 6]]): "5 samples",
        OURS % '{"id": "a", "runs": [[1, 2, 3], [4, 5, 6]]}': "5 samples",
        plain(**{"a" * 2001: [[1]]}): "2,000 characters",
    }.items():
        with pytest.raises(UserError, match=f"over the limit of {cause}"):
            read(text)

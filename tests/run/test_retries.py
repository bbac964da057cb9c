"""One lost process loses no benchmark. A side's starts are counted in a file of its own."""

import pytest

SUITE = """\
import ctypes, os, pathlib
from bench_action import Case, benchmark

SIDE = pathlib.Path("side").read_text()


@benchmark(samples=1, threshold=1e6)
def job(b):
    with open(pathlib.Path(os.environ["BENCH_LOG"], SIDE), "a") as log:
        start = log.tell() + log.write("x")
    if SIDE == {side!r} and start in {starts}:
        {fault}
    return Case(run=lambda: None, check=False)
"""
SCRIPT = """\
printf x >> "$BENCH_LOG/$(cat side)"
case "$(cat side) $(wc -c < "$BENCH_LOG/$(cat side)")" in "{side} "{starts}) {fault};; esac
echo BenchmarkA 1 100 ns/op
"""
FAULTS = {
    "kill": ("os.kill(os.getpid(), 9)", "kill -9 $$"),
    "crash": ("ctypes.string_at(0)", "kill -SEGV $$"),
}


@pytest.mark.parametrize("kind", ["function", "command"])
@pytest.mark.parametrize(
    ("side", "fault", "starts", "rounds", "words"),
    [
        ("base", "crash", [2], 3, "run again after a fault on the base"),
        ("head", "kill", [1], 3, "run again after a fault on the head"),
        ("base", "kill", [3, 4, 5], 2, "judged on the rounds so far (2)"),
        ("head", "crash", [2], 0, None),
        ("head", "kill", [1, 3, 5], 0, None),
    ],
)
def test_a_lost_process(repo, tmp_path, kind, side, fault, starts, rounds, words):
    in_python, in_shell = FAULTS[fault]
    if kind == "function":
        repo.write("kernels/bench_a.py", SUITE.format(side=side, starts=starts, fault=in_python))
    else:
        digits = f"[{''.join(map(str, starts))}]"
        repo.write("job.sh", SCRIPT.format(side=side, starts=digits, fault=in_shell))
        repo.write("bench.toml", '[[command]]\nid = "job"\nrun = "sh job.sh | cat"')
    repo.write("side", "base")
    repo.commit()
    repo.write("side", "head")
    flags = ("--against", "main", "--rounds", 3, "--samples", 1, "--measure-all")
    status, report, rows = repo.run(*flags, env={"BENCH_LOG": str(tmp_path)})
    [row] = rows.values()
    if words is None:
        assert (status, row["status"]) == (1, "error")
    else:
        assert (status, row["rounds"], len(row["base"]["medians"])) == (0, rounds, rounds)
        assert any(words in warning for warning in report["warnings"]), report["warnings"]


def test_a_build_that_is_killed_once_runs_again(repo):
    build = "test -e begun || { touch begun; kill -9 $$; }"
    run = "echo BenchmarkA 1 100 ns/op"
    repo.write("bench.toml", f'[[command]]\nid = "job"\nbuild = "{build}"\nrun = "{run}"')
    repo.commit()
    status, _, rows = repo.run("--against", "main", "--rounds", 1, "--samples", 1)
    assert (status, rows["job/BenchmarkA"]["change"]) == (0, 0)

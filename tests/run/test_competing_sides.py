"""Sides that want one lock take turns with whole processes, and neither is blamed."""

import pytest

SUITE = """\
import fcntl, os, lib

def take():
    fcntl.flock(os.open(os.environ["BENCH_LOCK"], os.O_CREAT), fcntl.LOCK_EX | fcntl.LOCK_NB)

{}

def track_cost():
    return lib.cost
"""


@pytest.mark.parametrize("when", ["setup = take", "take()"], ids=["in set-up", "on import"])
def test_both_are_measured(repo, tmp_path, when):
    repo.write("bench.toml", 'suite = "asv:perf"\npython_path = "."')
    once = "import functools\ntake = functools.cache(take)\n"
    repo.write("perf/a.py", SUITE.format(once + when))
    repo.write("lib.py", "cost = 100")
    repo.commit()
    repo.edit("lib.py", "100", "400")
    variables = {"BENCH_LOCK": str(tmp_path / "lock")}
    _, report, rows = repo.run("--against", "main", "--rounds", 2, env=variables)
    assert (rows["a.track_cost"]["change"], rows["a.track_cost"]["rounds"]) == (3, 2)
    assert any("took turns with whole processes" in text for text in report["warnings"])


NEEDS_ALL = """\
import fcntl, os

def take_all_memory(held=[]):
    try:
        if not held:
            lock = os.open(os.environ["BENCH_LOCK"], os.O_CREAT)
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            held.append(True)
    except OSError:
        raise MemoryError from None

"""


def test_sides_that_take_turns_still_prove_the_same_work(saxpy, tmp_path):
    file = next(saxpy.path.glob("kernels/**/bench_*.py"))
    text = file.read_text().replace("    x, y =", "    take_all_memory()\n    x, y =")
    file.write_text(NEEDS_ALL + text)
    saxpy.commit()
    status, report, rows = saxpy.run("--against", "main", env={"BENCH_LOCK": str(tmp_path / "l")})
    assert (status, rows["saxpy"]["identical"], rows["saxpy"]["rounds"]) == (0, True, 1)
    assert any("took turns with whole processes" in text for text in report["warnings"])

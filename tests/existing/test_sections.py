"""A later round passes over the calls of a script that only decided timings need."""

import pytest

from bench_action.worker.existing import timers
from bench_action.worker.existing.script import Script

SCRIPT = """\
import dataclasses, os

@dataclasses.dataclass
class Size:
    n: int

SHARED = {shared}

def made(provider):
    def bench(size, scale=2):
        os.set_up.append(size.n)
        {statement}
        return Size(os.do_bench(lambda: provider * scale))
    return bench

bench = made("ours")
assert all(bench(Size(n)).n > 0 for n in range(5))
"""


@pytest.fixture
def set_up_for(tmp_path, monkeypatch):
    """The sizes that are set up on the way to the fourth timing."""

    def intercept(_, on_timing):
        do_bench = lambda work: on_timing(timers.Timing(work, "work"))  # noqa: E731
        monkeypatch.setattr("os.do_bench", do_bench, raising=False)

    monkeypatch.setattr(timers, "intercept", intercept)
    monkeypatch.setattr("os.set_up", sizes := [], raising=False)
    monkeypatch.setattr("sys.argv", [])
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "")

    def run(shared="1", statement="SHARED", is_later_round=True):
        (file := tmp_path / "speed.py").write_text(
            SCRIPT.format(shared=shared, statement=statement)
        )
        script = Script(tmp_path / "scratch")
        definitions = script.load(file, tmp_path)
        script.is_later_round = is_later_round
        sizes.clear()
        try:
            definitions[3].function(None)
        finally:
            script.close()
        return sizes

    return run


def test_calls_that_stand_alone_are_passed_over_once_the_function_is_known(set_up_for):
    assert set_up_for(shared="{'sizes': [Size(1)]}") == [0, 3]


@pytest.mark.parametrize(
    "terms",
    [
        {"is_later_round": False},
        {"shared": "bytearray(8)"},
        {"shared": "[]", "statement": "SHARED.append(size.n)"},
        {"statement": "global SHARED; SHARED += 1"},
    ],
    ids=["first round", "an array", "a list that grows", "a counter"],
)
def test_calls_that_a_later_timing_may_need_are_made(set_up_for, terms):
    assert set_up_for(**terms) == [0, 1, 2, 3]

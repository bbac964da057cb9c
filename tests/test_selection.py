import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench_action import selection
from bench_action.selection import Selection
from tests.support import measured

SUITE = [
    measured("matmul", [], group="blas", tags=["ci"]),
    measured("dot[1]", [], group="blas", tags=["slow"], opt_in=True),
    measured("fft", [], group="fft", tags=["ci", "slow"]),
]


@pytest.mark.parametrize(
    ("flags", "ids"),
    [
        ({}, ["matmul", "fft"]),
        ({"skip_tags": ["slow"]}, ["matmul"]),
        ({"groups": ["blas"]}, ["matmul", "dot[1]"]),
        ({"filters": ["dot[1]", "f*"]}, ["dot[1]", "fft"]),
        ({"groups": ["blas"], "tags": ["slow"]}, ["dot[1]"]),
    ],
)
def test_any_flag_selects_from_the_whole_suite(flags, ids):
    assert [b.id for b in SUITE if Selection(**flags).takes(b)] == ids


@given(st.dictionaries(st.text(max_size=3), st.floats(0.01, 10), min_size=1), st.integers(1, 6))
def test_shards_split_a_suite_evenly_by_cost(costs, count):
    shards = [selection.shard(costs, costs, index + 1, count) for index in range(count)]
    assert sorted(id for shard in shards for id in shard) == sorted(costs)
    loads = [sum(costs[id] for id in shard) for shard in shards]
    assert max(loads) - min(loads) <= max(costs.values()) + 1e-9


def test_a_flag_beats_the_environment(saxpy):
    def size(*flags):
        row = saxpy.run("--rounds", 1, *flags, env={"BENCH_SET_SAXPY__N": "128"})[2]["saxpy"]
        return row["label"]["shape"]

    assert (size(), size("--set", "sax*.n=256")) == ("128", "256")

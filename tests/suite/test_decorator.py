import pytest

from bench_action import Case, benchmark
from bench_action.suite.decorator import DEFINITIONS


def definitions(**arguments):
    def work(b, n=4, shape=(2, 3)):
        return Case(run=None)

    return getattr(benchmark(**arguments)(work), DEFINITIONS)


def test_every_argument_is_optional():
    [found] = definitions()
    assert (found.id, found.severity, found.timer, found.cache) == (
        "work",
        "critical",
        "device",
        "warm",
    )


def test_a_sweep_gives_one_benchmark_for_each_combination():
    found = definitions(sweep={"n": [1, 2], "shape": [(4, 5)]}, group="of_{n}")
    assert [(d.id, d.group) for d in found] == [("work_1_4x5", "of_1"), ("work_2_4x5", "of_2")]


@pytest.mark.parametrize("threshold", [5, 5.0, "5%"])
def test_a_threshold_can_be_spelt_in_three_ways(threshold):
    assert definitions(threshold=threshold)[0].threshold == 5


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"severity": "critcal"}, "Did you mean 'critical'"),
        ({"id": "w_{shap}"}, "Did you mean 'shape'"),
        ({"threshold": -1}, "not a percentage"),
        ({"samples": 0}, "above 0"),
        ({"sweep": {"n": []}}, "at least one value"),
    ],
)
def test_a_mistake_is_explained(arguments, words):
    with pytest.raises(ValueError, match=words):
        definitions(**arguments)


def test_a_case_that_calls_its_kernel_too_early_is_told_so():
    with pytest.raises(TypeError, match="reference=lambda"):
        Case(run=None, reference=1.0)

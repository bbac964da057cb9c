import pytest

from bench_action.history.trends import timelines
from tests.history.runs import entries, series
from tests.support import CPU, GPU

NEW_DRIVER = CPU.model_copy(update={"driver": "7.1"})
NEW_CPU = CPU.model_copy(update={"name": "Other CPU"})


def trend(history):
    [timeline] = timelines({"": history})
    [found] = timeline.benchmarks
    return found


def work(name):
    return {"work": {"saxpy": name}}


@pytest.mark.parametrize(
    ("before", "after", "cause", "evidence"),
    [
        (work("a"), work("b"), "code", "device work changed"),
        ({}, {}, "code", "the driver are the same"),
        (work("a"), work("a") | {"device": NEW_DRIVER}, "driver", "from 3.1 to 7.1"),
        (work("a"), work("b") | {"device": NEW_DRIVER}, "driver or code", "in the same run"),
        (work("a"), work("b") | {"device": NEW_CPU}, "hardware", "Other CPU"),
        (work("a"), work("a"), "machine", "identical"),
        ({"control": 50}, {"control": 61}, "machine", "control kernel moved +22.0%"),
        ({"control": 50}, {"control": 51}, "code", "the same"),
        ({"device": None}, {"device": None}, "unknown", "does not say"),
    ],
)
def test_a_step_is_put_down_to_what_changed_with_it(before, after, cause, evidence):
    found = trend(entries(series(100, 120), fields=lambda run: before if run < 20 else after))
    [change] = found.changes
    assert (change.run, change.cause, change.worse) == (20, cause, True)
    assert evidence in change.evidence
    assert found.direction == "worse" and change.change == pytest.approx(0.2, abs=0.02)


def test_a_new_driver_takes_no_blame_for_a_sharp_step_one_run_later():
    def fields(run):
        return work("a" if run < 20 else "b") | {"device": CPU if run < 19 else NEW_DRIVER}

    assert [(c.run, c.cause) for c in trend(entries(series(100, 120), fields=fields)).changes] == [
        (20, "code")
    ]


def test_a_step_blurred_by_noise_is_placed_at_the_new_driver():
    values = series(100, 110, spread=0.02)
    values[20] = 103
    found = trend(entries(values, fields=lambda run: {"device": CPU if run < 20 else NEW_DRIVER}))
    assert [(change.run, change.cause) for change in found.changes] == [(20, "driver")]


def test_runners_that_alternate_are_not_change_points():
    values = [value * (1.5 if run % 3 else 1) for run, value in enumerate(series(100, 100))]
    history = entries(values, fields=lambda run: {"device": NEW_CPU if run % 3 else CPU})
    found = timelines({"": history})
    assert [timeline.devices for timeline in found] == [[NEW_CPU], [CPU]]
    assert [timeline.benchmarks[0].direction for timeline in found] == ["steady", "steady"]


def test_a_gpu_does_not_continue_a_cpus_timeline():
    history = entries(series(100, 1), fields=lambda run: {"device": CPU if run < 20 else GPU})
    assert len(timelines({"": history})) == 2


def test_ten_runs_of_two_percent_are_a_slide():
    found = trend(entries([100 * 1.02**run for run in range(11)]))
    assert found.direction == "worse" and found.change == pytest.approx(1.02**10 - 1)


def test_less_throughput_is_worse():
    rate = {"units": {"saxpy": "MB/s"}, "higher": ["saxpy"]}
    found = trend(entries(series(100, 80), fields=lambda run: rate))
    assert (found.direction, found.unit, found.changes[0].worse) == ("worse", "MB/s", True)


def test_runs_in_another_unit_are_gaps():
    found = trend(
        entries(series(9, 100), fields=lambda run: {"units": {"saxpy": "B"} if run < 20 else {}})
    )
    assert found.direction == "steady" and found.values[:20] == [None] * 20


def test_a_jump_in_the_newest_run_is_noted_but_not_yet_a_change():
    found = trend(entries([*series(100), 200]))
    assert found.changes == [] and "too recent" in found.note


def test_a_short_history_is_not_called_steady():
    found = trend(entries([100, 100, 200]))
    assert (found.direction, found.change) == ("too few runs", 1.0)


def test_an_overhead_has_a_trend_where_it_moved_or_is_asked_for():
    def overheads(run):
        return {"overheads": {"saxpy": {"host": 2e4, "memory": 32 if run < 20 else 48}}}

    history = entries(series(100, 100), fields=overheads)
    own, memory = timelines({"": history})[0].benchmarks
    assert (own.direction, memory.id, memory.unit) == ("steady", "saxpy:memory", "MiB")
    assert [(change.run, change.change) for change in memory.changes] == [(20, 0.5)]
    [host] = timelines({"": history}, "saxpy:host".__eq__)[0].benchmarks
    assert (host.level, host.direction) == (2e4, "steady")

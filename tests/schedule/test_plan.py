"""The planner, on scripted facts."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bench_action.errors import UserError
from bench_action.policy import Pin, Policy
from bench_action.processes.worker import Crash, Fault, Killed
from bench_action.schedule import facts, jobs, stopped
from bench_action.selection import Selection
from bench_action.stats import looks
from bench_action.verdict.judge import judge
from tests.schedule.scripted import Script, side
from tests.support import GPU

IDS = ["first", "second", "third"]


def slower(id, factor=2, only_if_shared=False):
    def time(variant, own, run, was_shared):
        is_slow = (variant, own) == ("head", id) and (was_shared or not only_if_shared)
        return 100 * factor if is_slow else 100

    return time


def test_unchanged_code_stops_at_the_first_look_and_needs_no_fresh_process():
    played = Script(IDS).play()
    assert played.report.verdict == "pass"
    assert [played.processes(id) for id in IDS] == [{"shared": looks.FIRST_LOOK}] * 3
    kinds = list(dict.fromkeys(type(job) for job in played.jobs))
    assert kinds == [jobs.Discover, jobs.Identify, jobs.Round, jobs.CheckResults, jobs.Explain]


def test_a_slowdown_is_screened_in_shared_processes_and_convicted_in_fresh_ones():
    played = Script(IDS, slower("second")).play()
    convicting = looks.first_to_detect(3).rounds
    assert (played.rows["second"].outcome, played.rows["second"].rounds) == (
        "regressed",
        convicting,
    )
    assert played.processes("second") == {"shared": 1, "fresh": convicting}
    assert len(played.log.runs("main", "second")) == 1 + convicting  # nothing was taken back


@pytest.mark.parametrize("device", [None, GPU])
def test_what_a_neighbour_causes_is_cleared_in_fresh_processes(device):
    script = Script(IDS, slower("third", only_if_shared=True))
    script.device = device or script.device
    assert script.play().rows["third"].outcome == "unchanged"


def test_on_a_gpu_one_fresh_round_that_agrees_confirms_the_others():
    played = Script(IDS, slower("second"), device=GPU).play()
    assert played.rows["second"].outcome == "regressed"
    assert played.processes("second")["fresh"] == 1


def test_a_given_number_of_rounds_holds_for_what_is_confirmed_too():
    played = Script(IDS, slower("third")).play(rounds=4)
    assert [row.rounds for row in played.rows.values()] == [4, 4, 4]
    assert played.processes("third") == {"shared": 1, "fresh": 4}


def test_no_budget_cuts_the_rounds_that_can_convict():
    played = Script(IDS, slower("third", 1.2), cost=100).play(time_budget=1)
    assert played.rows["third"].outcome == "regressed"


@pytest.mark.parametrize("loser", ["base", "head"])
def test_sides_that_compete_take_turns_with_whole_processes(loser):
    def time(variant, id, run, was_shared):
        if (variant, id) == (loser, "second") and run.task.processes != "serial":
            return Fault("error", "the port is in use")
        return 100

    played = Script(IDS, time).play()
    assert played.rows["second"].outcome == "unchanged"
    assert played.processes("second") == {"shared": 1, "serial": looks.FIRST_LOOK}


def test_a_base_is_called_broken_only_once_it_has_failed_alone():
    played = Script(["a"], lambda v, *_: Fault("error", "no") if v == "base" else 100).play()
    tries = [run.task.processes for run in played.runs if "base" in run.task.offers]
    assert (tries, played.rows["a"].outcome) == (["shared", "serial"], "incomparable")


def test_the_heads_crash_stands_and_its_first_kills_do_not():
    def once(fault):
        faults = [fault]
        return lambda variant, *_: faults.pop() if variant == "head" and faults else 100

    assert Script(["a"], once(Crash("error", "SIGSEGV"))).play().report.verdict == "fail"
    assert Script(["a"], once(Killed("error", "SIGKILL"))).play().report.verdict == "pass"


def test_only_the_benchmark_that_is_lost_moves_to_the_next_variant():
    def time(variant, id, *_):
        return Fault("error", "not built") if (variant, id) == ("base", "second") else 100

    sides = {"main": {"head": side("head"), "base": side("base", "base+1", "base+2")}}
    played = Script(IDS, time, sides).play()
    last = {run.origin: run.task.offers["base"].variant.name for run in played.runs}
    assert last == {"first": "base", "second": "base+1", "third": "base"}
    asked = [job.variant.name for job in played.jobs if isinstance(job, jobs.Discover)]
    assert (asked, played.rows["second"].outcome) == (["head", "base", "base+1"], "unchanged")


def test_drift_shares_the_rounds_and_the_head_of_the_main_comparison():
    head = side("head")
    sides = {
        "main": {"head": head, "base": side("base")},
        "drift": {"head": head, "base": side("pin")},
    }
    levels = {"pin": 100, "base": 130, "head": 130}
    played = Script(["a"], lambda v, *_: levels[v], sides, Policy(pin=Pin(ref="v1"))).play()
    assert [played.rows["a"].outcome, played.report.drift.benchmarks[0].outcome] == [
        "unchanged",
        "regressed",
    ]
    assert sum(isinstance(job, jobs.Discover) for job in played.jobs) == 3
    rounds = [job for job in played.jobs if isinstance(job, jobs.Round)]
    assert {"main", "drift"} in [{run.comparison for run in job.runs} for job in rounds]


def test_a_run_that_is_stopped_after_any_fact_names_what_is_left_and_does_not_pass():
    played, facts_so_far = Script(IDS, slower("second")), []
    answer = played._answer
    played._answer = lambda job: (facts_so_far.append(f) or f for f in answer(job))
    played.play()
    log, left = facts.Log(), []
    for fact in facts_so_far[:-1]:
        log.add(fact)
        report = judge(stopped.evidence(log, played.goal), played.policy)
        assert (report.verdict, report.policy) == ("fail", [])
        left.append(report.unfinished)
    assert (left[0], left[-1]) == (sorted(IDS), []) and ["second"] in left


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.sampled_from([0, 0.02, 0.2]), st.sampled_from([None, 1, 6]))
def test_whatever_faults_arise_it_ends_and_accounts_for_each_benchmark(seed, rate, rounds):
    rng = random.Random(seed)

    def time(*_):
        if rng.random() < rate:
            return rng.choice([Fault, Crash, Killed])(rng.choice(["error", "unavailable"]), "fault")
        return rng.choice([100, 100, 100, 300])

    sides = {"main": {"head": side("head"), "base": side("base", "base+1")}}
    played = Script([*IDS, "sound"], lambda *a: 100 if a[1] == "sound" else time(), sides, cost=5)
    evidence = played.play(rounds=rounds).evidence
    assert list(played.rows) == [*IDS, "sound"]
    for base, head in zip(evidence.base.benchmarks, evidence.head.benchmarks, strict=True):
        if base.is_sound and head.is_sound:
            assert len(base.runs) == len(head.runs) > 0
        assert head.is_sound or played.rows[head.id].status != "passed"


@pytest.mark.parametrize("victim", ["base", "head"])
def test_sides_that_do_not_fit_in_memory_together_are_still_compared(victim):
    def time(variant, id, run, was_shared):
        if variant == victim and run.task.processes != "serial":
            return Killed("error", "SIGKILL")
        return 300 if variant == "head" else 100

    assert Script(["a"], time).play().rows["a"].outcome == "regressed"


def test_benchmarks_that_the_base_cannot_run_take_few_rounds_however_many_they_are():
    ids = [f"b{number}" for number in range(20)]
    played = Script(ids, lambda v, *_: Fault("error", "no") if v == "base" else 100).play()
    assert len(played.runs) == 4 * len(ids)


@pytest.mark.parametrize("shard", [None, (1, 2), (2, 2)])
def test_a_filter_that_selects_nothing_is_named_beside_those_that_do(shard):
    played = Script(IDS).play(selection=Selection(["first", "secnod", "thi*"]), shard=shard)
    assert played.report.warnings == [
        "--filter secnod selects no benchmark. Did you mean 'second'?"
    ]


@pytest.mark.parametrize("text", ["NameError: no name 'x'", "a.cl:3 does not build: expected ';'"])
def test_a_fault_that_is_the_codes_own_earns_no_other_try(text):
    fault = Fault("error", text)
    played = Script(IDS, lambda v, id, *_: fault if (v, id) == ("head", "first") else 100).play()
    assert played.processes("first") == {"shared": 1}


NO_MEMORY = Fault("error", "OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB")


@pytest.mark.parametrize("is_late", [False, True])
def test_sides_that_both_run_out_of_memory_take_turns_from_then_on(is_late):
    def time(variant, id, run, was_shared):
        if run.task.processes != "serial" and not (is_late and run.is_first):
            return NO_MEMORY
        return 300 if variant == "head" else 100

    played = Script(["a"], time, device=GPU).play()
    assert played.rows["a"].outcome == "regressed"
    assert played.processes("a")["shared"] == 1 + is_late


def test_only_a_head_that_runs_out_of_memory_alone_is_blamed_for_it():
    played = Script(IDS, lambda v, id, *_: NO_MEMORY if (v, id) == ("head", "first") else 100)
    assert played.play().report.verdict == "fail" and played.processes("first")["serial"]
    with pytest.raises(UserError, match="too little memory for first, on the base too"):
        Script(IDS, lambda _, id, *__: NO_MEMORY if id == "first" else 100).play()


@pytest.mark.parametrize(("factor", "forks"), [(1.1, False), (2, True)])
def test_a_small_change_in_the_hosts_time_is_confirmed_without_a_template(factor, forks):
    played = Script(IDS, slower("second", factor), device=GPU, has_host_time=True).play()
    assert played.rows["second"].outcome == "regressed"
    rounds = (job for job in played.jobs if isinstance(job, jobs.Round))
    fresh = [r.keeps_templates for r in rounds if r.runs[0].task.processes == "fresh"]
    assert fresh == ([True] if forks else [False] * played.rows["second"].rounds)

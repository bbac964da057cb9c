"""Who gets the time, on a scripted clock."""

from bench_action.schedule.budget import RoundRequest, Spent, affordable

LOOKS = [8, 13, 18, 25, 35, 49, 69, 97]


def play(decided_at, suspects=(), budget=None, cost=1.0, has_failed=False):
    """How many rounds each benchmark gets, given the round at which each would be decided."""
    taken, active = dict.fromkeys(decided_at, 1), set(decided_at)
    now = on_obligatory = 0.0
    for look in LOOKS:
        undecided = (id for id in sorted(active) if taken[id] < decided_at[id])
        requests = [
            RoundRequest(id, look - taken[id], cost, look <= 13, id in suspects) for id in undecided
        ]
        chosen = affordable(requests, Spent(now, on_obligatory), budget, lambda: has_failed)
        active = {request.origin for request in chosen}
        taken |= dict.fromkeys(active, look)
        now += sum(request.rounds * request.cost for request in chosen)
        on_obligatory = now if look <= 13 else on_obligatory
    return taken, now


def test_each_benchmark_stops_when_decided_and_the_rest_get_the_time():
    taken, seconds = play({"quick": 8, "slower": 13, "never": 999}, budget=60)
    assert taken == {"quick": 8, "slower": 13, "never": 35}
    assert seconds <= 60


def test_where_the_time_does_not_do_for_all_it_goes_to_as_many_as_it_can():
    taken, seconds = play(dict.fromkeys("abc", 18), budget=50)
    assert sorted(taken.values()) == [13, 18, 18] and seconds <= 50


def test_no_budget_is_too_small_for_the_rounds_that_can_decide():
    assert play({"never": 999}, budget=0.001)[0] == {"never": 13}


def test_a_suspect_gets_overtime_and_still_ends():
    taken, seconds = play({"suspect": 999, "other": 999}, suspects=["suspect"], budget=25)
    assert taken == {"suspect": 49, "other": 13}
    assert seconds <= 75


def test_a_large_suites_default_budget_grows_with_it():
    taken, _ = play({**{str(i): 8 for i in range(499)}, "hard": 25}, cost=0.1)
    assert taken["hard"] == 25


def test_once_the_run_has_failed_only_suspects_get_that_time():
    suite = {**{str(i): 8 for i in range(499)}, "hard": 25, "suspect": 25}
    taken, _ = play(suite, ["suspect"], cost=0.1, has_failed=True)
    assert (taken["hard"], taken["suspect"]) == (13, 25)

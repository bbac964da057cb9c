"""Plans rounds: each benchmark's first, and then stages from one look to the next."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from bench_action.schedule import budget, confirmation, placement, retries, stopping
from bench_action.schedule.budget import Spent, Wish
from bench_action.schedule.facts import Found, Log, Measured, RoundEnded
from bench_action.schedule.goal import Name
from bench_action.schedule.jobs import Round, Run, Stage
from bench_action.schedule.records import History
from bench_action.schedule.view import COMPARISONS, View
from bench_action.sources.functions.discovery import with_settings
from bench_action.sources.model import FirstRound, Processes, Task
from bench_action.units import plural
from bench_action.verdict import gate, rows
from bench_action.verdict.comparison import Comparison
from bench_action.verdict.verify import Verifier

_EARLY_ROUND = 3  # suspects are also picked after this one, while few rounds would be lost


def first(view: View, name: Name) -> list[Round]:
    """For all that have not had one where they are now placed, or get another try."""
    goal, runs = view.goal, []
    due = [h for h in view.histories(name).values() if placement.runnable(h.placed)]
    due = [history for history in due if not history.standing]
    needed = Verifier(view.comparison(name)).needed() if due and name == "main" else set()
    stored = defaultdict(list)
    for record in (
        view.comparison(name).base.values() if due and "base" not in goal.sides[name] else ()
    ):
        stored[record.origin].append(record)
    for history in due:
        offers = {
            s: with_settings(o, goal.settings)
            for s, o in placement.runnable(history.placed).items()
        }
        timed = ("head",) if history.origin in needed else ()
        if goal.request.measure_all or (name == "main" and goal.measures_all):
            timed = ("base", "head")  # type: ignore[assignment]
        task = Task(
            offers,
            view.policy(name),
            FirstRound(stored[history.origin], timed),
            (history.runs and retries.next_try(history.runs)) or "shared",
            goal.request.samples,
            goal.request.extra_work,
        )
        runs.append(Run(name, history.origin, task))
    count = plural(len(runs), "benchmark")
    titles = {
        "drift": f"Measuring drift since {goal.pin_name}",
        "earlier": f"Checking the base's version of {count} on the head's code",
    }
    return [Round(runs, title=titles.get(name, f"Checking {count}"))] if runs else []


def rest_of_stage(log: Log) -> list[Round]:
    """The next round of a stage that has begun. It needs no look at the samples."""
    runs, outcomes = [], []
    for history in log.histories():
        last = history[-1]
        task, stage = last.run.task, last.run.stage
        if stage and (processes := retries.next_try(history)):
            run = replace(last.run, task=replace(task, processes=processes))
        elif stage and stage.left > 1 and all(map(last.is_sound, task.offers)):
            task, stage = (
                replace(task, start=last.outcome.state),
                replace(stage, left=stage.left - 1),
            )
            run = replace(last.run, task=task, stage=stage)
        else:
            continue
        runs.append(run)
        outcomes.append(last)
    return _round(runs, outcomes)


def next_stage(view: View) -> list[Round]:
    """Looks at each comparison, and takes what is undecided to its next look."""
    names = [name for name in COMPARISONS if view.log.has_runs(name)]
    runs = [run for name in names for run in _stage(view, name)]
    stages = [run.stage for run in runs if run.stage]
    lasts = [view.histories(run.comparison)[run.origin].standing[-1] for run in runs]
    count = plural(sum(len(stage.ids) for stage in stages), "benchmark")
    rounds = plural(max((stage.left for stage in stages), default=0), "more round")
    return _round(runs, lasts, f"{rounds} of {count}")


def _round(runs: list[Run], lasts: Sequence[Measured], title: str | None = None) -> list[Round]:
    """Those that need a fresh process go first: the others can then share the last one's."""
    ordered = sorted(runs, key=lambda run: run.task.processes == "shared")
    may_fork = all(last.outcome.may_fork for last in lasts)
    return [Round(ordered, may_fork, title)] if runs else []


def _stage(view: View, name: Name) -> Iterator[Run]:
    comparison, terms = view.comparison(name), view.terms(name)
    verifier = Verifier(comparison) if name == "main" else None
    histories = {o: h for o, h in view.histories(name).items() if h.standing and not h.is_given_up}
    stages = [run.run.stage for h in histories.values() if (run := h.runs[-1]).run.stage]
    number = max((stage.number for stage in stages if stage), default=0)
    latest = {id for stage in stages if stage and stage.number == number for id in stage.ids}
    timed = {id: r for id, r in comparison.head.items() if r.runs and r.origin in histories}
    undecided = stopping.undecided(
        comparison, terms, [id for id in timed if id in latest or not number], verifier
    )
    screened = [id for id in timed if id in histories and _is_only_screened(histories[id])]
    suspects = confirmation.suspects(comparison, screened, verifier)

    ids: dict[str, list[str]] = defaultdict(list)
    for id in (id for id in timed if id in undecided or id in suspects):
        ids[timed[id].origin].append(id)
    wishes, modes = [], {}
    for origin, own in ids.items():
        history, done = histories[origin], min(len(timed[id].runs) for id in own)
        modes[origin] = "fresh" if origin in suspects else _processes(history)
        looks = terms.looks
        if origin in suspects:
            done = sum(not run.outcome.was_shared for run in history.counted())
        elif terms.is_sequential and origin in screened:
            looks = [_EARLY_ROUND, *looks]
        if origin in suspects and confirmation.is_on_a_gpu(history.standing[0]):
            looks = [done + 1]
        if until := next((rounds for rounds in looks if rounds > done), None):
            # A change that was seen in shared processes gets as many rounds again.
            shared = sum(run.run.task.processes == "shared" for run in history.standing)
            is_obligatory = until <= max(
                terms.obligatory, shared if modes[origin] == "fresh" else 0
            )
            cost, is_suspect = history.standing[-1].outcome.cost, any(map(undecided.get, own))
            wishes.append(Wish(origin, until - done, cost, is_obligatory, is_suspect))

    goal = view.goal
    seconds = goal.request.time_budget or (goal.base or goal.head).project.config.time_budget
    chosen = budget.granted(wishes, _spent(view, name), seconds, lambda: _has_failed(comparison))
    for wish in sorted(chosen, key={wish: place for place, wish in enumerate(wishes)}.__getitem__):
        history, own = histories[wish.origin], ids[wish.origin]
        task, bases = history.standing[0].run.task, comparison.base
        is_paired = "base" in task.offers and any(id in bases and bases[id].runs for id in own)
        offers = {side: o for side, o in task.offers.items() if side == "head" or is_paired}
        state = history.standing[-1].outcome.state
        task = replace(task, offers=offers, start=state, processes=modes[wish.origin])
        stage = Stage(number + 1, terms, frozenset(own), wish.rounds, wish.is_obligatory)
        yield Run(name, wish.origin, task, stage)


def _is_only_screened(history: History) -> bool:
    is_shared = all(run.run.task.processes == "shared" for run in history.standing)
    return is_shared and any(run.outcome.was_shared for run in history.counted())


def _processes(history: History) -> Processes:
    """As in its last round, unless they cured nothing or have served their purpose."""
    if history.standing[0].outcome.faults or confirmation.is_confirmed(history.standing):
        return "shared"
    return history.standing[-1].run.task.processes


def _spent(view: View, name: Name) -> Spent:
    total = on_obligatory = sum(fact.seconds for fact in view.log.all(Found))
    for fact in (fact for fact in view.log.all(Measured) if fact.run.comparison == name):
        total += fact.seconds
        if fact.run.stage is None or fact.run.stage.is_obligatory:
            on_obligatory += fact.seconds
    ended = view.log.last(RoundEnded)
    return Spent(total, on_obligatory, ended.overhead if ended else 0.0)


def _has_failed(comparison: Comparison) -> bool:
    found = (rows.row(comparison, pair) for pair in comparison.pairs.values())
    return any(gate.ruled(row, comparison.policy).fails for row in found)

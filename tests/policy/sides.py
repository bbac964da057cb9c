"""Judges two sides' times by two configs, as a paired run would."""

import tomllib

from bench_action.config import Config
from bench_action.policy import Allowance, Policy
from bench_action.results import renames
from bench_action.verdict.judge import judge
from tests.support import evidence_of, measured, noisy_runs

WRONG = "wrong"


def side(times, seed):
    return [
        measured(id, [], status="failed") if t == WRONG else measured(id, noisy_runs(t, seed=seed))
        for id, t in times.items()
    ]


def gathered(base, head, old="", new=None, only=(), **flags):
    """`old` and `new` are the sides' configs. `base` is ids, each of which took 100."""
    configs = [Config(**tomllib.loads(text)) for text in (old, old if new is None else new)]
    flags = Policy(accept_only=list(map(Allowance.parse, only)), **flags)
    policy = Policy.resolve(*configs, flags)
    evidence = evidence_of(side(dict.fromkeys(base, 100), 0), side(head, 1))
    return evidence.but(
        base=renames.base_with_new_ids(policy.renames, evidence.base, evidence.head)
    ), policy


def judged(*arguments, **options):
    return judge(*gathered(*arguments, **options))


def failing(report):
    drifted = report.drift.benchmarks if report.drift else []
    found = [row.id for row in (*report.benchmarks, *drifted) if row.fails]
    found += [change.subject for change in report.policy if change.fails]
    return found + [check.expr for check in report.verify if check.fails]


def verify(*expressions):
    return "".join(f"[[verify]]\nexpr = '{text}'\n" for text in expressions)

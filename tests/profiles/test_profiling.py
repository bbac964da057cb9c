import json

import numpy as np
import pytest

from bench_action.profiles.gains import gains
from bench_action.profiles.python import definitions
from bench_action.profiles.tree import flames
from bench_action.profiles.turns import Turns
from bench_action.report import html, markdown
from bench_action.results.model import CallProfile, Function, Gain, Location
from bench_action.verdict import shards
from bench_action.verdict.judge import judge
from bench_action.verdict.model import Report
from tests.support import Repo, evidence_of, measured, noisy_runs

LIBRARY = """\
import time

STEPS = 20


def steady():
    return sum(i * i for i in range(100))


def ordered(values):
    steady()
    return sorted(values[:10])[0]


class Tree:
    def walk(self, depth):
        total = sum([i for i in range(2)])
        return depth and self.walk(depth - 1) + total * 0


def leaf():
    total = 0
    for i in range(200):
        total += i
    return 0


def often():
    return max(leaf() for _ in range(1))


def counted():
    total = 0
    for i in range(STEPS):
        total += i
    return 0


def old_name(values):
    first, last = values[0], values[-1]
    for _ in range(5):
        first, last = last, first
    return min(first, last) * 0


def grows():
    return steady() * 0


def has(values):
    return -1 in values[:2]


def fragile():
    time.sleep(0.0001)
    return 0
"""
SUITE = """\
import os, sys, time
from bench_action import Case, benchmark
import library

VALUES = [(i * 7919) % 5000 for i in range(5000)]

def fragile():
    if sys.getprofile():
        os._exit(3)
    return library.fragile()

WORK = {
    "ordered": lambda: library.ordered(VALUES),
    "walk": lambda: library.Tree().walk(30),
    "often": library.often,
    "counted": library.counted,
    "renamed": lambda: library.old_name(VALUES),
    "grows": library.grows,
    "tail": lambda: library.has(VALUES) + library.steady() * 0,
    "fragile": fragile,
}

@benchmark(id="{name}", sweep={"name": list(WORK)}, samples=3, vary=False)
def work(b, name):
    reset = (lambda: time.sleep(0.0005)) if name == "ordered" else None
    return Case(run=WORK[name], reset=reset, reference=lambda: 0)
"""
EDITS = {
    "values[:10]": "values",
    "range(2)": "range(400)",
    "range(1))": "range(40))",
    "STEPS = 20": "STEPS = 2000",
    "old_name": "new_name",
    "range(5)": "range(3000)",
    "return steady() * 0": "return steady() * added()\n\n\ndef added():\n    return 7**30000 * 0",
    "values[:2]": "values * 10",
    "0.0001": "0.01",
    "def leaf():": 'def leaf():\n    """Only words."""',
}


@pytest.fixture(scope="module")
def slowed(tmp_path_factory):
    repo = Repo.create(tmp_path_factory.mktemp("profiling") / "repo")
    repo.write("library.py", LIBRARY)
    repo.write("kernels/bench_work.py", SUITE)
    repo.commit()
    for old, new in EDITS.items():
        repo.edit("library.py", old, new)
    repo.edit("kernels/bench_work.py", "old_name", "new_name")
    repo.commit()
    return repo


@pytest.fixture(scope="module")
def report(slowed):
    return Report.model_validate(slowed.run("--against", "HEAD~")[1])


def row_of(report, id):
    return next(row for row in report.benchmarks if row.id == id)


@pytest.mark.parametrize(
    ("id", "name", "words"),
    [
        ("ordered", "ordered", "mostly in `sorted`. The change edits it."),
        ("walk", "Tree.walk", "The change edits it."),
        ("often", "leaf", "edits `often` (`library.py:29`), which leads to it"),
        ("counted", "counted", "edits `STEPS` (`library.py:3`), which it uses"),
        ("renamed", "new_name", "edits it, and renames it from `old_name`"),
        ("tail", "has", "The change edits it."),
        ("grows", "added", "The change adds it."),
    ],
)
def test_the_function_that_gained_the_time_is_named(report, id, name, words):
    cause = row_of(report, id).causes[0]
    assert cause.startswith(f"`{name}` (`library.py:") and words in cause


def test_a_profile_that_crashes_costs_only_itself(report):
    row = row_of(report, "fragile")
    assert (row.outcome, row.status, row.profile) == ("regressed", "passed", None)


def test_recursion_is_one_box_and_a_reset_is_none(report):
    names = [flame.function.name for flame in row_of(report, "walk").profile.flames]
    assert names.count("Tree.walk") == 1
    assert "time.sleep" not in row_of(report, "ordered").profile.model_dump_json()


def test_the_comment_links_the_function_and_the_page_draws_it(report):
    comment = markdown.render(
        report, markdown.WorkflowInfo(source_url="https://example.com/blob/1")
    )
    assert "`ordered` ([`library.py:10`](https://example.com/blob/1/library.py#L10))" in comment
    assert 'class="more most"><title>Tree.walk (changed), library.py:16: ' in html.render(report)


def test_a_bisection_names_it_too(slowed):
    done = slowed.cli("bisect", "--good", "HEAD~", "--filter", "ordered", "--format", "json")
    assert json.loads(done.stdout)["causes"][0].startswith("`ordered` (`library.py:10`)")


def function(name, state="same"):
    return Function(name=name, state=state, source=Location(file="a.py"))


def turns(base, head, seed=0, noise=0.02):
    rng = np.random.default_rng(seed)

    def noisy(times):
        return [{c: ns * rng.lognormal(0, noise) for c, ns in times.items()} for _ in range(12)]

    return Turns(noisy(base), noisy(head))


def blamed(base, head, change, seed=0, noise=0.02):
    both = (turns(base, head, seed + offset, noise) for offset in (0, 100))
    return [gain.function for gain in gains(*both, change)]


TOP, SLOW, BIG = function("top", "changed"), function("slow", "changed"), function("big")


@pytest.mark.parametrize("is_extracted", [True, False])
def test_code_that_only_moved_between_a_function_and_its_caller_gains_nothing(is_extracted):
    whole = {(TOP,): 900}
    split = {(TOP,): 100, (TOP, function("part", "new" if is_extracted else "removed")): 800}
    base, head = (whole, split) if is_extracted else (split, whole)
    assert blamed(base | {(TOP, SLOW): 100}, head | {(TOP, SLOW): 400}, 0.3) == [SLOW]


def test_a_process_that_is_a_little_slower_in_everything_blames_no_bystander():
    base, head = {(BIG,): 950, (SLOW,): 50}, {(BIG,): 980, (SLOW,): 150}
    assert blamed(base, head, 0.1, noise=0.002) == [SLOW]


def test_calls_that_only_the_hook_makes_dear_or_hides_do_not_mislead():
    timed = turns({(TOP,): 500, (SLOW,): 500}, {(TOP,): 510, (SLOW,): 700})
    hooked = turns({(TOP,): 600, (SLOW,): 900}, {(TOP,): 1200, (SLOW,): 880})
    assert [gain.function for gain in gains(timed, hooked, 0.2)] == [SLOW]


def test_a_last_operation_is_not_blamed_on_the_caller():
    timed = turns({(TOP,): 500}, {(TOP,): 900})
    hooked = turns({(TOP,): 450, (TOP, SLOW): 100}, {(TOP,): 450, (TOP, SLOW): 500})
    assert [gain.function for gain in gains(timed, hooked, 0.8)] == [SLOW]


def test_nothing_is_said_where_the_profiles_differ_by_noise():
    times = {(function(f"f{i}"),): 100 for i in range(10)}
    assert not any(blamed(times, times, 0.08, seed, noise=0.2) for seed in range(50))


def test_functions_are_followed_through_moves_and_namesakes(tmp_path):
    def read(name, text):
        (tmp_path / name).write_text(text)
        return definitions.read(tmp_path / name, name)[1:]

    base = read("a.py", "def _(x): return 1\ndef moved(x): return x\ndef gone(): import os")
    head = read("a.py", "def _(y): pass\ndef _(x):\n  return 1  # same")
    head += read("b.py", "class C:\n  def moved(x): return x")
    assert definitions.paired(base, head) == {head[1]: base[0], head[2]: base[1]}
    assert not read("c.py", "def (")


def test_a_profile_outlasts_shards_and_its_names_stay_text():
    odd = "`<img src=x>` @all [a](b)\n::error::"
    named = Function(name=odd, state="new", source=Location(file=odd))
    profile = CallProfile(
        gains=[Gain(function=named, share=1, callee=odd)],
        flames=flames(*[turns({(named,): 5}, {(named,): 50})] * 2),
    )
    parts = [
        evidence_of([measured(id, noisy_runs(100))], [measured(id, noisy_runs(200), profile=kept)])
        for id, kept in (("a", None), ("b", profile))
    ]
    parts = [type(part).model_validate_json(part.model_dump_json()) for part in parts]
    report = judge(shards.joined(parts), parts=parts)
    assert row_of(report, "b").profile == profile
    page, comment = html.render(report), markdown.render(report)
    assert "<img" not in page and "Flame graph of the head" in page
    assert "\n::" not in comment and "`'<img src=x>' @all [a](b) ::error::`" in comment


def test_a_function_that_an_edited_callee_slows_leads_to_that_callee(repo):
    library = "def keys():\n    return KEYS\ndef find():\n    return -1 in keys()\n"
    repo.write("library.py", f"KEYS = set(range(9000))\nORDERED = sorted(KEYS)\n{library}")
    repo.write("bench.toml", 'suite = ["asv:perf"]')
    repo.write("perf/__init__.py", "")
    repo.write("perf/speed.py", "import library\ndef time_find():\n    library.find()\n")
    repo.commit()
    repo.edit("library.py", "return KEYS", "return ORDERED")
    [cause] = repo.run("--against", "main", "--samples", 3)[2]["speed.time_find"]["causes"]
    assert cause.startswith("`find` (")
    assert cause.endswith("The change edits `keys` (`library.py:3`), which it calls.")

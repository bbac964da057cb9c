"""A base that reads the working tree is stopped, and an editor that does is not mistaken for it."""

import json
from pathlib import Path

import pytest

from bench_action.errors import UserError
from bench_action.run.foreign_files import opened_by
from bench_action.run.loop import gather
from bench_action.schedule.request import Request

OURS, THEIRS = Path("ours"), Path("theirs")
CALLS_CAT = """\
import subprocess
from bench_action import Case, benchmark

subprocess.run("cat {link} > /dev/null", shell=True)

@benchmark(samples=1)
def job(b):
    return Case(run=lambda: None, check=False)
"""


@pytest.mark.parametrize(
    ("by_action", "meanwhile", "blamed"),
    [
        ({OURS}, [], {OURS}),
        ({OURS}, [{THEIRS}] * 9, {OURS}),
        (set(), [{THEIRS}], set()),
        (set(), [{THEIRS}] * 2, set()),
        (set(), [{THEIRS}] * 9, set()),
    ],
)
def test_only_what_comes_and_goes_with_the_action_is_blamed(by_action, meanwhile, blamed):
    others, events = iter(meanwhile), set()

    def step(own):
        events.update(own, next(others, ()))

    def opened():
        found = set(events)
        events.clear()
        return found

    assert opened_by(lambda: step(by_action), opened, lambda _: step(())) == blamed


def gate(repo):
    repo.write("cost", "100")
    repo.commit()
    repo.write("cost", "400")
    return gather(Request(cwd=repo.path, against="main", rounds=1, samples=1))


def configure(repo, run):
    text = json.dumps(f"{run}; echo BenchmarkA 1 1 ns/op")
    repo.write("bench.toml", f'[[command]]\nid = "job"\nrun = {text}')


@pytest.mark.parametrize("way", ["command", "import"])
def test_a_base_that_reads_a_changed_file_through_any_program_is_stopped(repo, tmp_path, way):
    (link := tmp_path / "link").symlink_to(repo.path / "cost")
    if way == "command":
        repo.write("job.sh", f"cat {link} > /dev/null")
        configure(repo, "sh job.sh")
    else:
        repo.write("kernels/bench_a.py", CALLS_CAT.format(link=link))
    with pytest.raises(UserError, match=r"job: .*cost is not this side's own"):
        gate(repo)


def test_a_file_that_is_opened_once_during_a_run_is_not_held_against_it(repo, tmp_path):
    (link := tmp_path / "link").symlink_to(repo.path / "cost")
    repo.write("job.sh", f"test -e {link} || exit 0; cat {link} > /dev/null; rm {link}")
    configure(repo, "sh job.sh")
    evidence, _ = gate(repo)
    assert not link.exists()
    assert evidence.base.benchmarks[0].runs

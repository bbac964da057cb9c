"""Today's benchmarks run on older code. Commands print set numbers; functions are only checked."""

import json

import pytest

from bench_action import config
from bench_action.errors import UserError
from bench_action.policy import Policy
from bench_action.run.loop import gather
from bench_action.schedule.request import Request
from bench_action.verdict.judge import judge

HEADER = "from bench_action import Case, benchmark\n"


def function(name, value="lib.value", expected=1, first="import lib"):
    return (
        f"\n@benchmark(samples=1, vary=False)\ndef {name}(b):\n    {first}\n"
        f"    return Case(run=lambda: {value}, reference=lambda: {expected})\n"
    )


def command(run, id="job", **more):
    keys = {"id": id, "run": run} | more
    return "[[command]]\n" + "".join(f"{key} = {json.dumps(v)}\n" for key, v in keys.items())


def gate(repo, accept=False):
    request = Request(repo.path, against="main", rounds=1, samples=1, flags=Policy(accept=accept))
    report = judge(*gather(request))
    return report, {row.id: row for row in report.benchmarks}


def is_compared(row):
    return bool(row.base and row.head)


@pytest.fixture
def library(repo):
    """The working tree edits a library and keeps its value."""
    repo.write("lib.py", "value = 1\n")
    repo.commit()
    repo.write("lib.py", "value = 1\nnewer = 2\n")
    return repo


def test_a_whole_new_suite_runs_on_the_base_and_what_cannot_stays_new(library):
    wrong = function("wrong", "getattr(lib, 'newer', 0)", 2)
    crashes = function("crashes", first="import lib, os; hasattr(lib, 'newer') or os.abort()")
    library.write("kernels/bench_a.py", HEADER + crashes + wrong + function("runs"))
    library.write("kernels/bench_b.py", HEADER + "from lib import newer\n" + function("unloaded"))
    report, rows = gate(library)
    assert is_compared(rows["runs"]) and "on the base's code" in rows["runs"].note
    for id in ("wrong", "crashes", "unloaded"):
        assert (rows[id].outcome, rows[id].base_status, rows[id].fails) == ("new", None, False)
    assert "cannot import name 'newer'" in rows["unloaded"].note
    assert (report.verdict, report.policy) == ("pass", []) and "3 new" in report.reason


def test_the_base_keeps_its_own_files_beside_a_new_benchmark_in_them(repo, tmp_path):
    log = f"import lib; print(ID, VERSION, lib.version, file=open({str(tmp_path / 'log')!r}, 'a'))"
    old, new = (function(id, first=log.replace("ID", repr(id))) for id in ("old", "new"))
    repo.write("lib.py", "value, version = 1, 'base'")
    repo.write("bench.toml", 'threshold = "1000000%"')  # one sample of each side is noise
    repo.write("kernels/bench_a.py", f"{HEADER}VERSION = 'base'\n{old}")
    repo.commit()
    repo.edit("lib.py", "base", "head")
    repo.write("kernels/bench_a.py", f"{HEADER}VERSION = 'head'\n{old}{new}")
    report, rows = gate(repo)
    seen = set((tmp_path / "log").read_text().splitlines())
    own = {"old base base", "old head head", "new head base", "new head head"}
    assert seen == own | {"old base head"}
    assert "own file changed" in rows["old"].note and "base's code" in rows["new"].note
    assert any("own file changed for old" in warning for warning in report.warnings)


def test_helpers_and_data_are_lent_and_code_beside_a_benchmark_is_not(repo):
    repo.write("lib.py", "value = 1")
    repo.write("kernels/impl.py", "value = 0")
    repo.write("kernels/bench_own.py", HEADER + function("own"))
    repo.commit()
    repo.write("lib.py", "value = 1  # edited")
    repo.write("kernels/impl.py", "value = 1")
    repo.write("kernels/helper.py", "from lib import value")
    repo.write("kernels/data/n.txt", "")
    helped = function("helped", "helper.value", first="import helper; open('kernels/data/n.txt')")
    repo.write(
        "kernels/bench_a.py", HEADER + helped + function("beside", "impl.value", 1, "import impl")
    )
    repo.add_saxpy()
    _, rows = gate(repo)
    assert is_compared(rows["helped"])
    assert [rows[id].outcome for id in ("beside", "saxpy")] == ["new", "new"]


def test_an_edited_helper_is_lent_where_the_bases_will_not_do(repo):
    repo.write("bench.toml", 'suite = "benchmarks"')
    repo.write("lib.py", "value = 1")
    repo.write("benchmarks/helper.py", "")
    repo.write("benchmarks/bench_own.py", HEADER + function("own"))
    repo.commit()
    repo.write("lib.py", "value = 1  # edited")
    repo.write("benchmarks/helper.py", "size = 3")
    repo.write("benchmarks/bench_a.py", HEADER + "from helper import size\n" + function("new"))
    assert is_compared(gate(repo)[1]["new"])


@pytest.mark.parametrize("then", ["src/numpy_like", "numpy_like", None])
def test_an_uncommitted_config_leads_to_the_commits_own_package(repo, tmp_path, monkeypatch, then):
    (tmp_path / "installed").mkdir()
    (tmp_path / "installed/numpy_like.py").write_text("value = 1\nis_installed = True")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "installed"), prepend=":")
    if then:
        repo.write(f"{then}/__init__.py", "value = 1")
    repo.commit()
    repo.git("rm", "-rq", "--ignore-unmatch", ".")
    repo.write("src/numpy_like/__init__.py", "value = 1  # edited")
    repo.write("bench.toml", 'suite = "perf"\npython_path = "src"')
    first = "import numpy_like as lib; assert not hasattr(lib, 'is_installed')"
    repo.write("perf/bench_a.py", HEADER + function("job", first=first))
    row = gate(repo)[1]["job"]
    assert is_compared(row) if then else "this commit has no module" in row.note


@pytest.mark.parametrize("before", [None, "threshold = 5"])
def test_a_set_up_is_lent_to_a_base_that_needs_it(repo, before):
    repo.write("template", "value = 1")
    repo.write("kernels/bench_a.py", HEADER + function("job"))
    if before:
        repo.write("bench.toml", before)
    repo.commit()
    repo.write("template", "value = 1  # edited")
    repo.write("bench.toml", 'setup = "cp template lib.py"')
    assert is_compared(gate(repo)[1]["job"])


def test_a_new_set_up_is_part_of_the_change_where_the_base_does_without(repo):
    repo.write("cost", "100")
    repo.write("bench.toml", job := command("echo BenchmarkA 1 $(cat cost) ns/op"))
    repo.commit()
    repo.write("bench.toml", f'setup = "echo 400 > cost"\n{job}')
    assert gate(repo)[1]["job/BenchmarkA"].change == pytest.approx(3)


def test_a_lent_set_up_that_fails_costs_the_bases_own_benchmarks_nothing(repo):
    repo.write("lib.py", "value = 1")
    repo.write("kernels/bench_a.py", HEADER + function("job"))
    repo.commit()
    repo.write("lib.py", "value = 1  # edited")
    repo.write("build.sh", "")
    repo.write("bench.toml", 'setup = "sh build.sh"')
    assert is_compared(gate(repo)[1]["job"])


def test_a_new_command_is_judged_by_its_own_rule_or_stays_new(repo):
    repo.write("cost", "100")
    repo.write("bench.toml", old := command("echo BenchmarkA 1 5 ns/op"))
    repo.commit()
    repo.write("cost", "400")
    repo.write("new.sh", "echo BenchmarkA 1 5 ns/op")
    lenient = command("echo BenchmarkA 1 $(cat cost) ns/op", "lent", threshold=900)
    repo.write("bench.toml", old + lenient + command("sh new.sh", "unfit"))
    report, rows = gate(repo)
    assert (rows["lent/BenchmarkA"].change, rows["lent/BenchmarkA"].threshold) == (
        pytest.approx(3),
        900,
    )
    assert rows["unfit/BenchmarkA"].outcome == "new"
    assert (report.verdict, report.policy) == ("pass", [])


@pytest.fixture
def scripts(repo):
    """Each file under benches/ prints benchmarks. The working tree's code costs four times more."""
    repo.write("cost", "100")
    repo.write("benches/a.sh", "# The first\n# of them\necho BenchmarkA 1 $(cat cost) ns/op\n")
    run = "cat benches/*.sh | sh -e"
    repo.write("bench.toml", command(run, benchmark_files=["**/*.sh"]) + command(run, "own"))
    repo.commit()
    repo.write("cost", "400")
    return repo


def test_the_heads_benchmark_files_run_on_both_sides_of_that_command_alone(scripts):
    scripts.edit("benches/a.sh", "$(cat cost)", "$(cat cost)0")
    scripts.write("benches/b.sh", "echo BenchmarkB 1 $(cat cost) ns/op\n")
    _, rows = gate(scripts)
    changes = {id: row.change and round(row.change) for id, row in rows.items()}
    lent = {"job/BenchmarkA": 3, "job/BenchmarkB": 3}
    assert changes == lent | {"own/BenchmarkA": 39, "own/BenchmarkB": None}
    assert "base's code" in rows["job/BenchmarkB"].note


def test_a_renamed_benchmark_file_does_not_run_twice(scripts):
    (scripts.path / "benches/a.sh").rename(scripts.path / "benches/z.sh")
    assert gate(scripts)[1]["job/BenchmarkA"].base.samples == 1


def test_benchmark_files_that_the_base_cannot_run_give_way_to_its_own(scripts):
    scripts.write("newer", "")
    scripts.write("benches/b.sh", "cat newer; echo BenchmarkB 1 5 ns/op\n")
    report, rows = gate(scripts)
    assert (
        rows["job/BenchmarkA"].change == pytest.approx(3)
        and rows["job/BenchmarkB"].outcome == "new"
    )
    assert any("the base ran its own" in warning for warning in report.warnings)


def test_a_change_cannot_name_its_code_as_benchmark_files(scripts):
    scripts.edit("bench.toml", "**/*.sh", "**")
    assert gate(scripts)[1]["job/BenchmarkA"].change == pytest.approx(3)
    assert gate(scripts, accept=True)[1]["job/BenchmarkA"].change == 0


@pytest.mark.parametrize("pattern", ["", "/etc/*", "../*.go"])
def test_benchmark_files_outside_the_repository_are_refused(repo, pattern):
    repo.write("bench.toml", command("true", benchmark_files=pattern))
    with pytest.raises(UserError, match=r"bench\.toml.*benchmark_files"):
        config.load(repo.path / "bench.toml")


def test_bisect_and_drift_work_on_history_that_has_no_benchmarks(repo):
    commits = []
    for cost in (100, 100, 150, 150):
        repo.write("cost", str(cost))
        commits.append(repo.commit())
    repo.write("bench.sh", "echo BenchmarkA 1 $(cat cost) ns/op")
    job = command("sh bench.sh", benchmark_files="bench.sh")
    repo.write("bench.toml", f'{job}[drift]\nref = "{commits[0]}"')
    done = repo.cli("bisect", "--good", commits[0], "--samples", 1, "--format", "json")
    assert json.loads(done.stdout)["culprit"]["hash"] == commits[2], done.stderr
    assert [row.change for row in gate(repo)[0].drift.benchmarks] == [pytest.approx(0.5)]


def test_bisect_does_not_blame_the_commit_that_edited_a_lent_benchmark(repo):
    repo.write("cost", "100")
    good = repo.commit()
    repo.write("bench.toml", command("sh bench.sh", benchmark_files="bench.sh"))
    repo.write("bench.sh", "echo BenchmarkA 1 $(cat cost)0 ns/op")
    repo.commit("Add a benchmark")
    repo.write("cost", "150")
    culprit = repo.commit()
    repo.edit("bench.sh", ")0", ")")
    repo.commit("Shrink the benchmark")
    done = repo.cli("bisect", "--good", good, "--samples", 1, "--format", "json")
    assert json.loads(done.stdout)["culprit"]["hash"] == culprit, done.stderr

"""`[[command]]`s, as real processes. Most print set numbers, so no verdict rests on a clock."""

import json
import os
import sys
from pathlib import Path

import pytest

from bench_action import config
from bench_action.devices.machine import allowed_cpus
from bench_action.errors import UserError
from bench_action.policy import Policy
from bench_action.results import storage
from bench_action.run.loop import gather, listing
from bench_action.schedule.request import Request
from bench_action.selection import Selection
from bench_action.verdict.judge import judge
from tests.support import refused

GO = """\
pkg: example.com/parser
BenchmarkSmall-2  1000  100 ns/op  16 B/op
BenchmarkLarge-2  1000  900 ns/op  16 B/op
PASS
"""
PARSER = """\
[[command]]
id = "parser"
build = "cp results.txt built.txt"
run = "cat built.txt"
"""
IDS = [f"parser/Benchmark{size}{metric}" for size in ("Small", "Large") for metric in ("", ":B/op")]
SMALL, _, LARGE, _ = IDS


@pytest.fixture
def parser(repo):
    repo.write("results.txt", GO)
    repo.write("bench.toml", PARSER)
    repo.write(".gitignore", "built.txt\n")
    repo.commit()
    return repo


def command(repo, run, more=""):
    repo.write("bench.toml", f'[[command]]\nid = "job"\nrun = {json.dumps(run)}\n{more}')


def add(repo, text):
    repo.write("bench.toml", (repo.path / "bench.toml").read_text() + text)


def gathered(repo, filters=(), accept=False, **fields):
    fields = {"samples": 1, "rounds": 1, "selection": Selection(filters=filters)} | fields
    return gather(Request(cwd=repo.path, flags=Policy(accept=accept), **fields))


def evidence(repo, filters=(), **fields):
    return gathered(repo, filters, **fields)[0]


def gate(repo, filters=(), **fields):
    report = judge(*gathered(repo, filters, **fields))
    return report, {row.id: row for row in report.benchmarks}


def test_each_side_is_built_once_and_a_slowdown_is_caught(parser, tmp_path):
    parser.edit("bench.toml", "cp results", f"pwd >> {tmp_path}/builds; cp results")
    parser.commit()
    parser.edit("results.txt", "900 ns", "990 ns")
    status, report, rows = parser.run("--against", "main", "--samples", 1)
    assert status == 1
    assert {id: row["outcome"] for id, row in rows.items()} == dict.fromkeys(IDS, "unchanged") | {
        LARGE: "regressed"
    }
    assert rows[LARGE]["change"] == pytest.approx(0.1)
    assert rows[LARGE]["source"] == {"file": "bench.toml", "line": 1}
    assert rows[SMALL]["rounds"] < rows[LARGE]["rounds"]
    assert report["device"]["runtime"] is None
    builds = (tmp_path / "builds").read_text().splitlines()
    assert len(builds) == len(set(builds)) == 2


def test_the_sides_take_turns_and_never_overlap(repo, tmp_path):
    log = tmp_path / "log"
    command(repo, f"echo $(cat side) in >> {log}; sleep 0.01; echo $(cat side) out >> {log}")
    repo.write("side", "base")
    repo.commit()
    repo.write("side", "head")
    found = evidence(repo, against="main", samples=2, rounds=2, measure_all=True)
    lines = [line.split() for line in log.read_text().splitlines()]
    assert [way for _, way in lines] == ["in", "out"] * 10
    order = [side for side, _ in lines[4::2]]  # after a warm-up of each
    for one, two, three, four in (order[:4], order[4:]):
        assert one == four != two == three
    assert [len(run) for run in found.base.by_id()["job"].runs] == [2, 2]


def test_other_output_is_timed_with_the_commands_own_peak_memory(repo):
    command(repo, f"{sys.executable} -S -c \"print('[INFO] done', len(b'x' * (100 << 20)))\"")
    add(repo, '[[command]]\nid = "tiny"\nrun = "sleep 0.02"\n')
    report, rows = gate(repo)
    assert list(rows) == ["job", "job:memory", "tiny", "tiny:memory"]
    assert rows["tiny"].head.median >= 20e6
    assert 100 << 20 < rows["job:memory"].head.median < 200 << 20
    assert rows["tiny:memory"].head.median < 20 << 20
    assert rows["job:memory"].severity == "warning"
    assert [warning.partition(" was timed")[0] for warning in report.warnings] == [
        f"{id} printed no results in a known format, so the whole command" for id in ("job", "tiny")
    ]


def test_a_command_that_asks_to_be_timed_whole_gets_no_warning(repo):
    command(repo, "true", "timed = true")
    assert gate(repo)[0].warnings == []


def test_a_commands_counts_gate_from_zero(repo):
    command(repo, "cat results.txt")
    repo.write("results.txt", "BenchmarkA 9 5 ns/op 0 allocs/op\nBenchmarkB\tno result\n")
    repo.commit()
    repo.edit("results.txt", "0 allocs", "1 allocs")
    report, rows = gate(repo, against="HEAD")
    assert [id for id, row in rows.items() if row.fails] == ["job/BenchmarkA:allocs/op"]
    assert "job: No usable value, so not compared: BenchmarkB." in report.warnings


@pytest.mark.parametrize(
    ("run", "more", "words"),
    [
        ("echo cause >&2; exit 3", "", "exited with status 3"),
        ("echo cause; false | cat", "", "exited with status 1"),
        ("echo cause; false\ntrue", "", "exited with status 1"),
        ("echo cause; kill -SEGV $$", "", "killed by SIGSEGV"),
        ("echo cause; ./absent", "", "status 127"),
        ("true", 'build = "echo cause; false"', "its build `echo cause; false` exited"),
        ('echo cause; echo \'[{"name": "a", "value": null}]\'', "", "no usable value"),
        ("echo cause", 'output = "stale.txt"', "did not write stale.txt"),
        ("echo cause | tee out.txt", 'output = "out.txt"', "out.txt: is in an unknown format"),
        ('echo cause; echo \'{"benchmarks": [{"name": "a", "runs": [[1\'', "", "timed = true"),
    ],
)
def test_a_failing_command_is_an_error(repo, run, more, words):
    repo.write("stale.txt", GO)
    command(repo, run, more)
    report, rows = gate(repo)
    assert (report.verdict, rows["job"].status, rows["job"].head) == ("fail", "error", None)
    assert words in rows["job"].message
    assert "cause" in rows["job"].log


def test_a_hang_ends_with_all_that_it_started(repo):
    os.mkfifo(repo.path / "alive")
    reader = os.open(repo.path / "alive", os.O_RDONLY | os.O_NONBLOCK)
    command(repo, "sleep 600 > alive & wait", "timeout = 0.5")
    assert "did not end in 0.5 s" in gate(repo)[1]["job"].message
    os.set_blocking(reader, True)
    assert os.read(reader, 1) == b""  # no writer is left
    os.close(reader)


@pytest.mark.parametrize(
    ("run", "words"),
    [
        ("cat built.txt; exit 1", "status 1"),
        ("true", "printed no results"),
        ("test ! -e once; touch once; cat built.txt", "status 1"),
    ],
)
def test_a_broken_head_is_neither_faster_nor_deleted(parser, run, words):
    parser.edit("bench.toml", "cat built.txt", run)
    report, rows = gate(parser, against="main", rounds=2)
    assert (report.verdict, report.policy, list(rows)) == ("fail", [], IDS)
    assert all(row.status == "error" and words in row.message for row in rows.values())


def test_a_repair_can_land(parser):
    parser.edit("bench.toml", "cp results", "false; cp results")
    parser.commit()
    parser.write("bench.toml", PARSER)
    report, rows = gate(parser, against="main")
    assert report.verdict == "pass"
    assert {row.outcome for row in rows.values()} == {"incomparable"}


def test_a_benchmark_that_stops_being_reported_is_an_error(parser):
    parser.edit("bench.toml", "cat built.txt", "cat built.txt; sed -i /Large/d built.txt")
    rows = gate(parser, rounds=2)[1]
    assert (rows[SMALL].status, rows[LARGE].status) == ("unchecked", "error")


@pytest.mark.parametrize("output", ["out", "out/new.txt"])
def test_only_the_files_that_a_run_wrote_are_read(repo, output):
    repo.write("results.txt", GO)
    repo.write("out/old.txt", GO.replace("Small", "Gone"))
    command(repo, "cp results.txt out/new.txt", f'output = "{output}"')
    found = evidence(repo, rounds=2).head.by_id()
    assert list(found) == [id.replace("parser", "job") for id in IDS]
    assert found["job/BenchmarkSmall"].runs == [[100], [100]]


def test_a_harness_whose_results_went_unread_is_pointed_out(repo):
    command(repo, "echo --benchmark")
    assert "name that as `output`" in gate(repo)[0].warnings[0]
    repo.write("results.txt", GO)
    command(repo, "cat results.txt # --benchmark", "timed = true")
    report, rows = gate(repo)
    assert (list(rows), report.warnings) == (["job", "job:memory"], [])


def test_a_namesake_in_a_new_go_package_renames_nothing(parser):
    parser.write("results.txt", GO + "pkg: example.com/lexer\nBenchmarkSmall-2 1000 5 ns/op\n")
    report, rows = gate(parser, against="main")
    assert (rows[f"{SMALL} (example.com/parser)"].change, report.policy) == (0, [])


def test_a_unit_that_follows_the_size_of_the_number_is_converted(parser):
    parser.write("results.txt", "name,value,unit\ncopy,990,MB/s\n")
    parser.commit()
    parser.write("results.txt", "name,value,unit\ncopy,1.089,GB/s\n")
    report, rows = gate(parser, against="main")
    assert (rows["parser/copy"].change, report.policy) == (pytest.approx(0.1), [])


def test_no_token_or_step_file_reaches_a_build_or_a_run(repo, monkeypatch):
    secrets = ["GITHUB_TOKEN", "GITHUB_OUTPUT", "GITHUB_ENV", "GITHUB_PATH", "GITHUB_STEP_SUMMARY"]
    secrets += ["INPUT_GITHUB-TOKEN", "ACTIONS_RUNTIME_TOKEN", "GH_TOKEN", "RUNNER_TEMP"]
    for name in secrets:
        monkeypatch.setenv(name, "hush")
    monkeypatch.setenv("DATA_SET", "large")
    command(repo, "env > run.txt", 'build = "env > build.txt"')
    repo.write("bench.toml", 'env = ["*"]\n' + (repo.path / "bench.toml").read_text())
    gate(repo)
    for name in ("run.txt", "build.txt"):
        seen = (repo.path / name).read_text()
        assert "DATA_SET=large" in seen and "hush" not in seen


def test_the_base_runs_its_own_program_from_the_path(repo, monkeypatch):
    repo.write("bin/report", "#!/bin/sh\necho BenchmarkA 1 100 ns/op\n")
    (repo.path / "bin/report").chmod(0o755)
    command(repo, "report")
    repo.commit()
    repo.edit("bin/report", "100", "300")
    monkeypatch.setenv("PATH", f"{repo.path / 'bin'}:{os.environ['PATH']}")
    assert gate(repo, against="main")[1]["job/BenchmarkA"].change == pytest.approx(2)


def test_list_shows_commands_without_building_them(parser):
    parser.write("kernels/matmul.cu", "// not a suite")
    assert [record.id for record in listing(Request(cwd=parser.path)).benchmarks] == ["parser"]
    assert not (parser.path / "built.txt").exists()


@pytest.mark.parametrize(
    ("pattern", "ids"),
    [("pars*", IDS), (LARGE, [LARGE]), ("*/*Small*", IDS[:2]), ("other:memory", ["other:memory"])],
)
def test_a_filter_picks_commands_or_reaches_into_them(parser, pattern, ids):
    add(parser, '[[command]]\nid = "other"\nrun = "true"\n')
    parser.commit()
    report, rows = gate(parser, [pattern], against="main")
    assert (list(rows), report.policy) == (ids, [])


def test_a_filter_that_finds_nothing_inside_is_refused(parser):
    refused(parser.cli("run", "--filter", "parser/BenchmarkLarg"), f"Did you mean '{LARGE}'")


def test_expressions_and_tables_name_a_commands_benchmarks(parser):
    add(
        parser, f'[[command]]\nid = "other"\nrun = "true"\n[benchmarks."{LARGE}"]\nthreshold = 20\n'
    )
    add(parser, f"[[verify]]\nexpr = 'bench(\"{LARGE}\") < 500'\n")
    add(parser, "[[verify]]\nexpr = 'other_max < 60 * s'\n")
    report, rows = gate(parser)
    assert [check.passed for check in report.verify] == [False, True]
    assert (rows[SMALL].threshold, rows[LARGE].threshold) == (5, 20)
    assert [check.passed for check in gate(parser, ["other"])[0].verify] == [None, True]
    assert [check.passed for check in gate(parser, [SMALL])[0].verify] == [None, None]
    for place in ('bench("', 'benchmarks."'):
        parser.edit("bench.toml", place + LARGE, f"{place}{LARGE}r")
        with pytest.raises(UserError, match=f"Did you mean '{LARGE}'"):
            gate(parser)
        parser.edit("bench.toml", f"{LARGE}r", LARGE)


@pytest.mark.parametrize(
    ("file", "old", "new", "words"),
    [
        ("results.txt", "BenchmarkLarge", "Large", "was deleted"),
        ("bench.toml", PARSER, "", "was deleted"),
        ("bench.toml", 'tags = "quick"\n#', "#", "is no longer selected"),
        ("bench.toml", '"sleep 0"', '"true"', "its command went from `sleep 0` to `true`"),
    ],
)
def test_escaping_the_gate_is_a_policy_change(parser, file, old, new, words):
    other = '[[command]]\nid = "other"\nrun = "sleep 0"\ntags = "quick"\n'
    parser.write("bench.toml", f'default_tag = "quick"\n{other}{PARSER}tags = "quick"\n#')
    parser.commit()
    parser.edit(file, old, new or "[[command]]\nid = 'x'\nrun = 'true'\n")
    report, _ = gate(parser, against="main")
    assert report.verdict == "fail"
    assert all(words in change.text for change in report.policy) and report.policy


def test_a_table_for_the_command_applies_to_all_its_benchmarks(parser):
    add(parser, "[benchmarks.parser]\nsamples = 3\nseverity = 'info'\n")
    measured, policy = gathered(parser, samples=None)
    found = policy.head.written_into(measured.head).benchmarks
    assert [(b.severity, len(b.runs[0])) for b in found] == [("info", 3)] * 4


def test_the_bases_threshold_applies(parser):
    add(parser, "threshold = 900\n")
    assert gate(parser, against="main", rounds=2)[1][LARGE].threshold == 5


def test_a_baseline_gates_commands_and_shards_keep_them_whole(parser, tmp_path):
    add(parser, PARSER.replace("parser", "twin"))
    path = tmp_path / "baseline.json"
    storage.save(evidence(parser, rounds=8).head, path)
    parser.edit("results.txt", "900 ns", "2700 ns")
    seen = []
    for index in (1, 2):
        found = evidence(parser, baselines=[path], shard=(index, 2), rounds=8)
        report = judge(found)
        seen += [row.id for row in report.benchmarks]
        assert [row.outcome for row in report.benchmarks].count("regressed") == 1
        assert (len(report.benchmarks), report.policy, found.family) == (4, [], 8)
    assert sorted(seen) == sorted([*IDS, *(id.replace("parser", "twin") for id in IDS)])
    report, rows = gate(parser, [SMALL], baselines=[path])
    assert (list(rows), report.policy) == ([SMALL], [])
    parser.edit("results.txt", "BenchmarkLarge", "Large")
    assert {change.text for change in gate(parser, baselines=[path])[0].policy} == {"was deleted"}


def test_commands_run_beside_a_suite_unless_one_is_named(parser):
    source = (
        "from bench_action import *\n@benchmark\ndef plain(b): return Case(run=int, check=False)"
    )
    parser.write("kernels/bench_plain.py", source)
    assert list(gate(parser)[1]) == ["plain", *IDS]
    report, rows = gate(parser, suites=["kernels"])
    assert (list(rows), report.warnings) == (
        ["plain"],
        ["A suite was named, so no [[command]] was run."],
    )
    parser.edit("bench.toml", '"parser"', '"plain"')
    with pytest.raises(UserError, match="both define 'plain'"):
        gate(parser)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (PARSER * 2, "2 commands have the id 'parser'"),
        (PARSER.replace("cat built.txt", " "), "is blank"),
        (PARSER.replace("cat ", "\\u0000"), "NUL"),
        (f'{PARSER}timed = true\noutput = "a"', "Drop `timed` or `output`"),
        (f'{PARSER}ouput = "a"', "Did you mean 'output'"),
    ],
)
def test_a_command_that_cannot_run_is_refused(tmp_path: Path, text, words):
    (tmp_path / "bench.toml").write_text(text)
    with pytest.raises(UserError, match=words):
        config.load(tmp_path / "bench.toml")


@pytest.mark.skipif(sys.platform != "linux" or len(allowed_cpus()) < 2, reason="needs two CPUs")
@pytest.mark.parametrize(("base", "head"), [("", "cpus = 1"), ("cpus = 1", ""), ("cpus = 999", "")])
def test_both_sides_get_the_cores_that_the_base_asks_for(repo, tmp_path, base, head):
    log = tmp_path / "cores"
    run = f"{sys.executable} -S -c 'import os; print(sorted(os.sched_getaffinity(0)))' >>{log}"
    command(repo, run, base)
    repo.commit()
    command(repo, run, head)
    evidence(repo, against="main", rounds=4, measure_all=True)
    seen = [json.loads(line) for line in log.read_text().splitlines()]
    assert len(seen) == 10 and seen[::2] == seen[1::2]
    assert {len(cores) for cores in seen} == {1 if base == "cpus = 1" else len(allowed_cpus())}


def test_a_command_in_which_nothing_gates_is_refused_with_the_line_that_mends_it(repo):
    command(repo, """echo '[{"name": "gain", "unit": "x", "value": 3}]'""")
    with pytest.raises(UserError, match="output of 'job' can fail the gate") as refusal:
        judge(*gathered(repo))
    add(repo, str(refusal.value).partition("\n")[2].replace("lower", "higher"))
    (row,) = judge(*gathered(repo)).benchmarks
    assert (row.id, row.better, row.severity) == ("job/gain", "higher", "critical")


def test_a_filter_that_selects_none_of_a_commands_results_is_named(parser):
    warnings = evidence(parser, ["parser/*Small", "parser/*Huge"]).warnings
    assert [text.partition(".")[0] for text in warnings] == [
        "--filter parser/*Huge selects no benchmark"
    ]


def test_what_only_the_head_prints_on_standard_error_is_shown(parser):
    parser.edit("bench.toml", "cat built.txt", "cat built.txt; sh say.sh >&2")
    parser.write("say.sh", "echo took $$ ms in $PWD\n")
    parser.commit()
    parser.write("say.sh", "echo took $$ ms in $PWD; echo 'self-check `FAILED`'\n")
    report, _ = gate(parser, against="main")
    told = "Only on the head, parser prints this on standard error: `self-check 'FAILED'`."
    assert report.verdict == "pass" and told in report.warnings

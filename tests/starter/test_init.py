import json
import shutil

import pytest
import yaml

from bench_action import config
from tests.support import ROOT, cli, refused

WORKFLOW = ".github/workflows/bench.yml"
GO = 'package p\n\nimport "testing"\n\nfunc BenchmarkSum(b *testing.B) {}\n'
CMAKE = "target_link_libraries(speed PRIVATE core benchmark::benchmark_main)\n"


def init(repo, *flags):
    done = repo.cli("init", *flags)
    assert done.returncode == 0, done.stderr
    return done.stdout


def contents(folder):
    files = (p for p in folder.rglob("*") if p.is_file() and ".git" not in p.parts)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def workflow(repo, name=WORKFLOW):
    return yaml.safe_load((repo.path / name).read_text())


def test_an_empty_folder_gets_a_suite_that_passes(tmp_path):
    assert "git init" in cli("init", cwd=tmp_path).stdout
    report = json.loads(cli("run", "--rounds", "1", "--format", "json", cwd=tmp_path).stdout)
    assert [row["status"] for row in report["benchmarks"]] == ["passed", "passed"]
    assert [rule["expr"] for rule in report["verify"]] == ["saxpy_1048576 < 50 * ms"]


@pytest.mark.parametrize(("flags", "name"), [((), "hosted-cpu.yml"), (["--gpu"], "gpu-runner.yml")])
def test_the_workflow_is_the_example(repo, flags, name):
    init(repo, *flags)
    assert workflow(repo) == yaml.safe_load((ROOT / "examples" / name).read_text())


def test_a_second_run_changes_nothing(repo):
    init(repo)
    repo.edit("kernels/saxpy.cl", "a * x[i]", "x[i] * a")
    before = contents(repo.path)
    assert "Wrote" not in init(repo)
    assert contents(repo.path) == before


def test_files_in_the_way_are_left_alone(repo):
    repo.write("kernels/saxpy.cl", "// mine\n")
    repo.write(WORKFLOW, "name: Mine\n")
    before = contents(repo.path)
    init(repo)
    assert before.items() < contents(repo.path).items()
    assert 'b.opencl("saxpy2.cl")' in (repo.path / "kernels/bench_saxpy2.py").read_text()
    assert workflow(repo, ".github/workflows/bench2.yml")["name"] == "Benchmarks"


def test_it_writes_at_the_root_and_for_the_default_branch(repo):
    repo.git("switch", "-qc", 'lïne/"1"')
    repo.write("src/deep/file", "")
    assert cli("init", cwd=repo.path / "src/deep").returncode == 0
    assert workflow(repo)[True]["push"]["branches"] == ['lïne/"1"']


def test_a_suite_that_is_there_takes_the_examples_place(repo):
    repo.add_saxpy()
    shutil.move(repo.path / "kernels", repo.path / 'my "perf"')
    assert 'Found benchmarks in my "perf"' in init(repo)
    assert config.load(repo.path / "bench.toml").suite == ['my "perf"']
    assert not (repo.path / "kernels").exists()
    assert "does not run kernels" in init(repo, "--example")


@pytest.mark.parametrize(
    ("files", "id", "words"),
    [
        ({"go.mod": "module m", "p/sum_test.go": GO}, "go", "go test"),
        ({"a b/go.mod": "module m", "a b/sum_test.go": GO}, "go_a_b", "cd './a b' && go test"),
        ({"Cargo.toml": "", "c/Cargo.toml": 'criterion = "0.5"'}, "criterion", "cargo bench"),
        ({"perf/CMakeLists.txt": CMAKE}, "speed", "build-bench/perf/speed"),
    ],
)
def test_other_tools_benchmarks_become_commands(repo, files, id, words):
    for name, text in files.items():
        repo.write(name, text)
        repo.write(f"vendor/{name}", text)
    init(repo, "--no-trial")
    [command] = config.load(repo.path / "bench.toml").command
    assert command.id == id and words in command.run
    assert workflow(repo)["jobs"]["bench"]["steps"][-1]["with"] == {"container": False}


def test_what_needs_a_hand_is_pointed_out(repo):
    repo.write("pom.xml", "<groupId>org.openjdk.jmh</groupId>")
    repo.write(".github/workflows/old.yml", "- uses: benchmark-action/github-action-benchmark@v1")
    said = init(repo)
    assert "pom.xml has JMH benchmarks" in said and "old.yml uses github-action-benchmark" in said


@pytest.mark.parametrize(
    ("name", "words"), [(".github", "cannot be written"), ("bench.toml", "TOML")]
)
def test_nothing_is_written_when_not_all_can_be(repo, name, words):
    repo.write(name, "in the way")
    refused(repo.cli("init"), name, words)
    assert list(contents(repo.path)) == [name]

"""`init` ends with a gate that works on the benchmarks that a project has."""

import tomllib

import pytest

from bench_action.errors import UserError
from bench_action.starter import drafts, packages
from bench_action.starter.detect import detect
from bench_action.starter.forecast import Forecast
from tests.starter.test_init import init, workflow
from tests.support import cli

PYPROJECT = '[project]\nname = "{}"\nversion = "1.2"\ndependencies = {}\n'
ASV = "import lib\n\ndef track_size():\n    return lib.SIZE\n"
TEST = "import lib\n\ndef test_size(benchmark):\n    benchmark(lambda: lib.SIZE)\n"
SCRIPT = "import triton\n{}\ntriton.testing.do_bench(print)\n"


def written(folder):
    found = detect(folder)
    texts = drafts.draft(found, drafts.Choices(with_example=False, on_gpu=found.uses_gpu))
    return tomllib.loads(texts[folder / "bench.toml"]), found


def write(repo, files):
    for name, text in files.items():
        repo.write(name, text)


def test_a_monorepos_package_gets_a_verdict_with_no_edit(repo):
    files = {
        "libs/a/pyproject.toml": PYPROJECT.format("lib", '["sibling", "numpy>=1"]'),
        "libs/a/src/lib/__init__.py": "from sibling import SIZE",
        "libs/a/asv.conf.json": '{ // as asv writes it\n"benchmark_dir": "perf",\n}',
        "libs/a/perf/sizes.py": ASV,
        "libs/a/README.md": "",
        "libs/b/pyproject.toml": PYPROJECT.format("sibling", "[]"),
        "libs/b/sibling/__init__.py": "SIZE = 1",
    }
    write(repo, files)
    package = repo.path / "libs/a"
    said = cli("init", cwd=package).stdout
    assert "The trial ran 1 of 1 benchmark" in said and "A verdict that measures" in said
    job = workflow(repo, ".github/workflows/bench-libs-a.yml")["jobs"]["bench-libs-a"]
    inputs = job["steps"][-1]["with"]
    assert (inputs["working-directory"], inputs["requirements"]) == ("libs/a", "numpy>=1\n")
    repo.commit()

    repo.write("libs/a/README.md", "Better.")
    assert "Only ignored files" in cli("run", "--against", "main", cwd=package).stdout
    repo.edit("libs/b/sibling/__init__.py", "1", "3")
    done = cli("run", "--against", "main", cwd=package)
    assert done.returncode == 1 and "sizes.track_size regressed" in done.stdout


@pytest.mark.parametrize("flag", ["--trial", "--no-trial"])
def test_with_unit_tests_alone_there_is_no_advice_to_measure(repo, flag):
    repo.write("tests/test_a.py", "import numpy")
    said = init(repo, flag)
    assert "1. Commit these files" in said and "Measure" not in said


def test_a_trial_that_fails_says_why_and_what_to_install(repo):
    write(repo, {"pyproject.toml": PYPROJECT.format("lib", '["no-such-thing"]')})
    write(repo, {"lib/__init__.py": "import no_such_thing", "perf/test_a.py": TEST})
    said = init(repo)
    assert "The trial failed" in said and "No module named 'no_such_thing'" in said
    assert "install" in said and "no-such-thing" in said and "A verdict" not in said


@pytest.mark.parametrize(
    ("files", "suites"),
    [
        ({"t/benchmarks/test_a.py": TEST, "t/test_b.py": ""}, ["pytest:t/benchmarks"]),
        ({"t/test_a.py": TEST, "t/test_b.py": ""}, ["pytest:t/test_a.py"]),
        ({"asv/asv.conf.json": "\ufeff{}\r\n", "asv/benchmarks/a.py": ASV}, ["asv:asv/benchmarks"]),
        ({"lib/tests/ops/test_a.py": "import numpy", "test_b.py": ""}, ["tests:lib/tests"]),
        ({"bench/a.py": SCRIPT.format(""), "src/lib/tune.py": SCRIPT}, ["script:bench"]),
    ],
)
def test_each_kind_of_suite_is_found(repo, files, suites):
    write(repo, files)
    assert written(repo.path)[0]["suite"] == suites


@pytest.mark.parametrize(("count", "is_large"), [(9, False), (10, True)])
def test_main_only_stores_the_reach_of_many_scripts(repo, count, is_large):
    write(repo, {f"bench/s{number}.py": SCRIPT.format("") for number in range(count)})
    done = cli("init", "--no-trial", cwd=repo.path)
    is_written = "mode: reach" in (repo.path / ".github/workflows/bench.yml").read_text()
    assert is_written == ("bench-action list" in done.stdout) == is_large


def test_scripts_that_cannot_run_are_left_out_and_no_package_is_guessed(repo):
    files = {
        "setup.py": 'KINDS = ["cuda", "cpu"]\nsetup(name="lib", install_requires=["triton>=3"])',
        "bench/fine.py": SCRIPT.format(""),
        "bench/unknown.py": SCRIPT.format("import cuda"),
        "bench/asks.py": SCRIPT.format("parser.add_argument('model')"),
    }
    write(repo, files)
    config, found = written(repo.path)
    assert config["suite"] == ["script:bench/fine.py"] and found.uses_gpu
    assert sorted(found.unrunnable.values()) == ["needs arguments", "needs cuda"]
    assert found.needs.lines == ["triton>=3"]


@pytest.mark.parametrize(
    ("more", "check", "is_left_out"),
    [
        ("", "if not args.an_op", True),
        ("", "if args.an_op is None", True),
        (", default='add'", "if not args.an_op", False),
        ("", "if args.an_op", False),
        ("", "if args.profile:\n  if not args.an_op", False),
    ],
)
def test_a_script_that_demands_an_option_by_hand_is_left_out(repo, more, check, is_left_out):
    main = f"def main():\n parser.add_argument('--an-op'{more})\n {check}: parser.error('')"
    write(repo, {"bench/fine.py": SCRIPT.format(""), "bench/asks.py": SCRIPT.format(main)})
    assert list(written(repo.path)[1].unrunnable) == ["script:bench/asks.py"] * is_left_out


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pyproject.toml", PYPROJECT.format("lib", '["attrs>=2,<3"]')),
        ("pyproject.toml", '[tool.poetry.dependencies]\npython = "^3.9"\nattrs = "^2"'),
        ("setup.cfg", "[options]\ninstall_requires =\n  attrs>=2,<3\n"),
        ("setup.py", "NEEDS = ['attrs>=2,<3']\nsetup(install_requires=NEEDS)\nraise SystemExit"),
        ("requirements.txt", "\ufeff# ours\r\nattrs>=2,<3  # why\r\n"),
    ],
)
def test_dependencies_are_read_wherever_they_are_declared(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert list(map(str, packages.read(tmp_path).required)) == ["attrs<3,>=2"]


def test_poetrys_markers_extras_and_paths_are_kept(tmp_path):
    (tmp_path / "own").mkdir()
    (tmp_path / "own/setup.py").touch()
    (tmp_path / "pyproject.toml").write_text(
        """[tool.poetry.dependencies]
        python = "~3.11"
        a = { version = "^0.2.1", extras = ["fast"] }
        b = [{ version = "1.*", python = "<3.9" }, { version = "*", python = ">=3.9" }]
        c = { version = "1", optional = true }
        own = { path = "own" }"""
    )
    package = packages.read(tmp_path)
    assert str(package.python) == "<3.12,>=3.11"
    assert list(map(str, package.required)) == [
        "a[fast]<0.3.0,>=0.2.1",
        'b==1.*; python_version < "3.9"',
        'b; python_version >= "3.9"',
        f"own @ {(tmp_path / 'own').as_uri()}",
    ]


@pytest.mark.parametrize("entry", ['"^^1"', "{ version = 1 }", "{ path = 1 }", "{ git = 1 }"])
def test_a_poetry_dependency_that_cannot_be_read_is_named(tmp_path, entry):
    (tmp_path / "pyproject.toml").write_text(f"[tool.poetry.dependencies]\na = {entry}")
    with pytest.raises(UserError, match=r"pyproject\.toml"):
        packages.read(tmp_path)


@pytest.mark.parametrize("name", ["pyproject.toml", "asv.conf.json"])
def test_a_broken_manifest_is_named(repo, name):
    write(repo, {name: "[{", "perf/test_a.py": TEST})
    with pytest.raises(UserError, match=name):
        detect(repo.path)


def test_compiled_code_is_built_and_documents_that_a_benchmark_reads_are_not_ignored(repo):
    files = {
        "pyproject.toml": PYPROJECT.format("lib", "[]") + "[tool.maturin]",
        "perf/test_a.py": f"{TEST}open('README.md')",
        "README.md": "",
        "docs/a.txt": "",
    }
    write(repo, files)
    config = written(repo.path)[0]
    assert "pip install" in config["setup"] and config["ignore"] == ["/docs/"]


def test_shards_are_offered_only_where_a_verdict_is_long(repo):
    assert Forecast(start=2, round=1, benchmarks=10).shards == 1
    long = Forecast(start=2, round=200, benchmarks=500)
    assert long.shards > 1 and long.seconds(long.shards)[1] < 900
    init(repo, "--shards", "3", "--no-trial")
    jobs = workflow(repo)["jobs"]
    assert jobs["bench"]["strategy"]["matrix"]["shard"] == [1, 2, 3]
    assert jobs["report"]["needs"] == "bench" and jobs["report"]["if"] == "always()"

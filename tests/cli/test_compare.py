import contextlib
import gc
import json

import pytest
from typer.testing import CliRunner

from bench_action.cli.commands import app
from bench_action.errors import UserError
from bench_action.results import storage
from bench_action.results.model import Results
from tests.importers.support import data_js, plain
from tests.support import CPU, GPU, cli, measured, noisy_runs, refused


@pytest.fixture
def folder(tmp_path):
    """`slow` is 10% slower on the head, under a drift of the machine that both sides share."""
    drift = [1 + 0.05 * ((7 * round) % 13) for round in range(13)]
    for name, slowdown, seed in (("base", 1.0, 0), ("head é", 1.1, 2)):
        same, slow = (
            [
                [v * at for v in run]
                for run, at in zip(noisy_runs(level, seed=s), drift, strict=True)
            ]
            for level, s in ((100, seed), (100 * slowdown, seed + 1))
        )
        (tmp_path / f"{name}.json").write_text(plain(**{"same": same, "slow/n=1": slow}))
    return tmp_path


def compare(folder, *flags, files=("base.json", "head é.json")):
    """In this process, which saves a second of imports for each call."""
    with contextlib.chdir(folder):
        arguments = ["compare", *files, "--format", "json", *flags]
        try:
            done = CliRunner().invoke(app, arguments, catch_exceptions=False)
        finally:
            gc.unfreeze()
            gc.enable()
    report = json.loads(done.stdout)
    return done.exit_code, report, {row["id"]: row["outcome"] for row in report["benchmarks"]}


def test_as_a_user_runs_it(folder):
    done = cli("compare", "base.json", "head é.json", "--paired", cwd=folder)
    assert done.returncode == 1 and "slow/n=1 regressed" in done.stdout
    refused(cli("compare", "base.json", "haed.json", cwd=folder), "haed.json")


def test_pairing_sees_through_drift(folder):
    status, report, outcomes = compare(folder, "--paired")
    assert (status, outcomes) == (1, {"same": "unchanged", "slow/n=1": "regressed"})
    assert report["benchmarks"][1]["change"] == pytest.approx(0.1, abs=0.02)
    assert compare(folder)[::2] == (0, {"same": "inconclusive", "slow/n=1": "inconclusive"})


def test_the_shared_flags(folder):
    assert compare(folder, "--paired", "--threshold", "20%")[0] == 0
    assert compare(folder, "--paired", "--accept")[0] == 0
    assert compare(folder, "--paired", "--filter", "sa*")[::2] == (0, {"same": "unchanged"})
    with pytest.raises(UserError, match="Did you mean 'same'"):
        compare(folder, "--filter", "sam")


def test_a_filter_skips_an_expression_about_all_of_a_family(folder):
    (folder / "bench.toml").write_text("[[verify]]\nexpr = 'max(each(\"s*\")) < 1 * ms'\n")
    assert [check["passed"] for check in compare(folder)[1]["verify"]] == [True]
    assert [check["passed"] for check in compare(folder, "--filter", "sa*")[1]["verify"]] == [None]


def test_bench_toml_gives_thresholds_and_expressions(folder):
    (folder / "bench.toml").write_text(
        '[benchmarks."slow/*"]\nthreshold = "20%"\n'
        "[[verify]]\nexpr = 'bench(\"slow/n=1\").p95 < 1 * us'\n"
        "[[verify]]\nexpr = 'same < 50'\n"
    )
    status, report, outcomes = compare(folder, "--paired")
    assert (status, outcomes["slow/n=1"]) == (1, "unchanged")
    assert [check["passed"] for check in report["verify"]] == [True, False]


def test_an_unknown_name_is_an_error_unless_it_may_be_the_suites(folder):
    rule = "[[verify]]\nexpr = 'sane < 50'\n"
    (folder / "bench.toml").write_text(rule)
    with pytest.raises(UserError, match=r"^bench\.toml: .*Did you mean 'same'"):
        compare(folder)
    (folder / "bench.toml").write_text(f"suite = 'kernels'\n{rule}")
    status, report, _ = compare(folder)
    assert status == 0 and "sane < 50" in report["warnings"][0]


def test_our_own_files(tmp_path):
    sides = {"base": (100, CPU), "head": (300, CPU), "gpu": (1, GPU)}
    for name, (level, device) in sides.items():
        results = Results(benchmarks=[measured("a", noisy_runs(level))], device=device)
        storage.save(results, tmp_path / name)
    assert compare(tmp_path, files=("base", "head"))[::2] == (1, {"a": "regressed"})
    assert compare(tmp_path, files=("gpu", "head"))[::2] == (0, {"a": "incomparable"})


def test_a_history_and_a_direction(tmp_path):
    runs = ([{"name": "a", "value": 100 + i % 2, "unit": "points"}] for i in range(9))
    (tmp_path / "data.js").write_text(data_js(S=("customBiggerIsBetter", *runs)))
    for name, value in (("base", 100), ("head", 80)):
        (tmp_path / name).write_text(f"name,value,unit\na,{value},points\n")
    flags = ("--better", "higher", "--history", "data.js")
    assert compare(tmp_path, *flags, files=("base", "head"))[::2] == (1, {"a": "regressed"})


@pytest.mark.parametrize(
    ("head", "flags", "words"),
    [
        (plain(other=[[1]]), (), "nothing to compare"),
        (plain(), (), "other.json: holds no benchmarks"),
        (plain(same=[[1], [2]]), ("--paired",), "13 runs in the base and 2 in the head"),
        (plain(same=[[1]])[:-3], (), "other.json: is truncated"),
        (plain(same=[[1]]), ("--output", "other.json"), "one of the files compared"),
    ],
)
def test_what_cannot_be_compared_is_refused(folder, head, flags, words):
    (folder / "other.json").write_text(head)
    with pytest.raises(UserError, match=words):
        compare(folder, *flags, files=("base.json", "other.json"))
    assert (folder / "other.json").read_text() == head

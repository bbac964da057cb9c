import csv
import gzip
import io
import json

import pytest
from markdown_it import MarkdownIt
from typer.testing import CliRunner

from bench_action.cli.commands import app
from bench_action.errors import UserError
from bench_action.history.branch import DataBranch
from tests.history.runs import entries, entry, save_baseline, series
from tests.support import GPU, SHARED, cli, needs_shared, refused

AWKWARD = '=a|<b>@c</b>,"d"`'


def history(*arguments):
    done = CliRunner().invoke(app, ["history", *map(str, arguments)], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


def steps(*arguments):
    found = json.loads(history(*arguments, "--format", "json"))["timelines"]
    return [[(c["run"], c["cause"]) for b in t["benchmarks"] for c in b["changes"]] for t in found]


@pytest.fixture
def baseline(tmp_path):
    return save_baseline(entries(series(1000, 1500), AWKWARD), tmp_path / "stored/cpu.json")


def test_the_terminal_names_the_step_and_the_command_that_finds_its_commit(baseline):
    done = cli("history", baseline)
    assert done.returncode == 0, done.stderr
    assert "2026-01-01  0000014  code" in done.stdout and AWKWARD in done.stdout
    assert "bisect --good 0000013aaaaa --bad 0000014aaaaa" in done.stdout


def test_the_summary_keeps_names_as_text_and_links_the_commits(baseline):
    url = "https://github.com/owner/repo"
    text = history(baseline, "--format", "github-summary", "--repository-url", f"{url}.git")
    page = MarkdownIt("commonmark").enable("table").render(text)
    assert page.count("<td") == 6 and "<b>" not in page and "=a|&lt;b&gt;@c" in page
    assert f'href="{url}/compare/0000013' in page


def test_the_csv_has_every_value_and_no_formula(baseline):
    rows = list(csv.DictReader(io.StringIO(history(baseline, "--format", "csv"))))
    assert [float(row["value"]) for row in rows] == pytest.approx(series(1000, 1500), rel=1e-5)
    assert {row["id"] for row in rows} == {f"'{AWKWARD}"}
    assert [(row["commit"][:7], row["cause"]) for row in rows if row["change"]] == [
        ("0000014", "code")
    ]


def test_a_folder_gives_each_device_and_counts_a_copy_once(baseline):
    folder = baseline.parent
    save_baseline(entries(series(5, 5), fields=lambda run: {"device": GPU}), folder / "gpu.json")
    (folder / "copy.json.gz").write_bytes(gzip.compress(baseline.read_bytes()))
    (folder / "notes.json").write_text("{}")
    assert steps(folder) == [[(20, "code")], []]
    assert steps(folder, "--device", "gpu") == steps(folder, "--filter", "sax*") == [[]]
    assert steps(baseline, "--last", "15") == steps(baseline, "--threshold", "60%") == [[]]


def test_a_data_branch_reads_the_same_by_name_and_checked_out(saxpy, monkeypatch, tmp_path):
    for run in entries([100, 101, 100, 200, 201, 199]):
        DataBranch(str(saxpy.path), "bench-data").append("linux", run)
    saxpy.git("worktree", "add", str(tmp_path / "data"), "bench-data")
    monkeypatch.chdir(saxpy.path / "kernels")
    assert steps("bench-data") == steps(tmp_path / "data") == [[(3, "code")]]
    with pytest.raises(UserError, match="holds no runs"):
        history("main")


def test_github_action_benchmarks_pages_are_read_from_their_branch(repo, monkeypatch):
    runs = [
        {
            "commit": {"id": f"{n:040x}"},
            "date": 10**12 + n,
            "benches": [{"name": "fib", "value": v, "unit": "ms"}],
        }
        for n, v in enumerate(series(3, 4))
    ]
    data = json.dumps({"lastUpdate": 1, "entries": {"Suite": runs}})
    repo.write("dev/bench/data.js", f"window.BENCHMARK_DATA = {data}")
    repo.commit()
    monkeypatch.chdir(repo.path)
    assert steps("main") == steps(".") == steps("dev/bench/data.js") == [[(20, "unknown")]]


@needs_shared
def test_a_real_history_of_unchanged_code_has_no_change_points():
    assert steps(SHARED / "peer-results/history/data.js") == [[]]


@pytest.mark.parametrize("format", ["terminal", "github-summary", "json", "html", "csv"])
def test_extreme_values_render(tmp_path, format):
    values = {"zero": 0, "below": -1, "huge": 1e99, "tiny": 5e-324}
    for count in (1, 12):
        runs = [entry(n, values | {"wild": 1e30 if n < 6 else 1e-30}) for n in range(count)]
        stored = save_baseline(runs, tmp_path / "b.json")
        assert "below" in history(stored, "--format", format)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--filter", "nothing"], "selects none"),
        (["--device", "gpu"], "It has Test CPU"),
        (["--repository-url", "javascript:alert(1)"], "must look like"),
    ],
)
def test_a_flag_that_fits_nothing_is_refused(baseline, flags, words):
    with pytest.raises(UserError, match=words):
        history(baseline, *flags)


def test_a_missing_or_damaged_history_is_refused_and_none_is_overwritten(baseline, tmp_path):
    refused(cli("history", "bench-dat", cwd=tmp_path), "bench-dat", "git fetch")
    with pytest.raises(UserError, match="would replace"):
        history(baseline, "--output", baseline)
    baseline.write_text(baseline.read_text()[:900])
    with pytest.raises(UserError, match=r"cpu\.json: is not a whole"):
        history(baseline.parent)

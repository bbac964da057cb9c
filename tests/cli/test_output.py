import io
import json
import re

import pytest

from bench_action.cli.progress import Progress
from tests.report import examples
from tests.support import cli, refused


class Terminal(io.StringIO):
    def isatty(self):
        return True


def play(stream):
    report = examples.compared({"[red]a\x1b[2J": 0.5})
    with Progress(stream) as progress:
        progress.stage("Rounds 2 to 6", 2)
        progress.advance(report.benchmarks[0].id)
        progress.finished(report.benchmarks[0])
    return stream.getvalue()


def test_in_a_log_progress_is_plain_lines(monkeypatch):
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    stage, row = play(io.StringIO()).splitlines()
    assert stage == "Rounds 2 to 6 ..."
    assert re.fullmatch(r"✗ \[red\]a  \S+ \S+ → 1.5\d ms  \+\S+%  regressed", row)


def test_on_a_terminal_there_is_a_bar_and_the_cursor_comes_back(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "100")
    shown = play(Terminal())
    assert "━" in shown and "50%" in shown and "✗ [red]a" in shown
    assert "\x1b[2J" not in shown
    assert shown.rindex("\x1b[?25h") > shown.rindex("\x1b[?25l")


def test_progress_stays_off_standard_output_even_in_an_ascii_locale(saxpy):
    ascii_only = {"PYTHONIOENCODING": "ascii"}
    done = saxpy.cli("run", "--rounds", "1", "--format", "github-summary", env=ascii_only)
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith("### ✅ Benchmarks passed")
    assert "Checking 1 benchmark" in done.stderr and "saxpy" in done.stderr


def test_with_an_output_file_the_verdict_is_still_shown(saxpy):
    saxpy.break_saxpy()
    done = saxpy.cli("run", "--rounds", "1", "--format", "json", "--output", "report.json")
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.endswith("Failed: saxpy gives a wrong result\n")
    assert json.loads((saxpy.path / "report.json").read_text())["verdict"] == "fail"


@pytest.mark.parametrize(
    "command", [["list"], ["calibrate"], ["bisect", "--good", "v1"], ["report"]]
)
def test_an_output_that_cannot_be_written_is_refused_before_any_work(tmp_path, command):
    refused(cli(*command, "--output", ".", cwd=tmp_path), "error: .: cannot be written")


def test_markdown_is_another_name_for_the_comment(tmp_path):
    file = tmp_path / "result.json"
    file.write_text('{"benchmarks": [{"name": "parse", "runs": [[100]]}]}')
    assert "### " in cli("compare", file, file, "--format", "markdown", cwd=tmp_path).stdout

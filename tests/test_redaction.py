import json
import reprlib
import shlex
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench_action import redaction
from bench_action.errors import UserError
from bench_action.history.promotion import promoted
from bench_action.policy import Policy
from bench_action.results import redacted
from bench_action.results.model import Evidence, Launch, Location, Measurement, Results, Workload
from bench_action.variants.environment import child_environment
from bench_action.verdict.judge import judge

SECRET = "hunter2-a'b\"c\\d é/+&-hunter2-0123456789-hunter2"


def passed(monkeypatch, **variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    return child_environment(list(variables))


def side(*ids, commit=None, **fields):
    records = [Measurement(id=id, runs=[[1e6]], status="passed", **fields) for id in ids]
    return Results(benchmarks=records, commit=commit)


@pytest.mark.parametrize(
    "spell",
    [
        *(str, repr, ascii, json.dumps, quote, shlex.quote, reprlib.repr),
        lambda value: repr(value.encode()),
        lambda value: f"{value[:12]}\nnext line",
        lambda value: f"({value[12:-2]})",
        lambda value: f"\n{value[-9:]} was the start of the log's end",
    ],
)
def test_a_passed_value_is_blanked_however_it_is_spelled_or_cut(monkeypatch, spell):
    passed(monkeypatch, API_KEY=SECRET)
    shown = str(UserError(f"refused: {spell(SECRET)}"))
    assert shown.startswith("refused: ")
    assert "***" in shown
    assert "hunter2" not in shown


def test_one_secret_within_what_is_left_of_another_does_not_uncover_the_rest(monkeypatch):
    passed(monkeypatch, ONE="abcdefgh", TWO="12abcdefgh34567890")
    assert redaction.message("'12abcdefgh3...7890', 12abcd...") == "'***...***', ***..."


def test_lines_of_a_value_and_the_password_in_it_are_blanked_by_themselves(monkeypatch):
    passed(monkeypatch, PEM="first-line\n  second-line", DB="pg://ci:pass%20word@db/x")
    assert redaction.message("second-line, pass word, pg") == "***, ***, pg"


@given(st.text("abc123%@:!", min_size=1))
def test_a_password_in_a_url_is_blanked_wherever_it_came_from(password):
    blanked = redaction.whole(f"at https://me:{password}@host/a@b and ssh://git@host")
    assert blanked == redaction.whole(blanked) == "at https://me:***@host/a@b and ssh://git@host"


def test_short_values_paths_the_locale_and_devices_are_shown(monkeypatch, tmp_path):
    values = {"A": "1234567", "LANG": "en_US.UTF-8", "DATA": str(tmp_path)}
    passed(monkeypatch, CUDA_VISIBLE_DEVICES="GPU-12345678", **values)
    text = " ".join([*values.values(), "GPU-12345678"])
    assert redaction.message(text) == text


def test_default_patterns_take_a_tools_variables_and_not_their_namesakes(monkeypatch):
    others = {"GOOGLE_CHAT", "ROCKET_URL", "RUSTFS_ID", "TORCHLIGHT", "CUDA_APIKEY", "NODE_DB_URL"}
    tools = {"GOFLAGS", "GOMAXPROCS", "ROCM_PATH", "RUSTFLAGS", "TORCH_LOGS", "NODE_OPTIONS"}
    for name in others | tools:
        monkeypatch.setenv(name, "authors")
    assert child_environment().keys() & (others | tools) == tools


def test_secrets_in_ids_are_blanked_and_the_ids_still_pair_with_a_baseline(monkeypatch, repo):
    monkeypatch.chdir(repo.path)
    passed(monkeypatch, ONE="hunter2-one", TWO="hunter2-two")
    launch = Launch(
        kernel="k",
        source=Location(file="k.cl"),
        program="0",
        global_size=[1],
        options=["-DKEY=hunter2-one"],
    )
    ids = ("query[hunter2-one]", "query[hunter2-two]", "query[pg://ci:hunter2@db]")
    head = side(*ids, launches=[launch], workload=Workload(params={"key": "hunter2-two"}))
    stored = promoted(Evidence(head=head), Policy(), [], "")

    redaction.forget()
    passed(monkeypatch, ONE="hunter2-one", TWO="hunter2-two")
    evidence = Evidence(head=head, base=stored, mode="baseline", command="run --set k=hunter2-one")
    report = judge(evidence, Policy())

    assert [row.outcome for row in report.benchmarks] == ["unchanged"] * 3
    assert "hunter2" not in stored.model_dump_json() + report.model_dump_json()


def test_an_ordinary_word_in_a_variable_damages_no_id_commit_or_verdict(monkeypatch, repo):
    repo.write("models.txt", "resnet_50")
    commit = repo.commit()
    monkeypatch.chdir(repo.path)
    passed(monkeypatch, OP="attention", MODEL="resnet_50", SHA=commit, LEVEL="critical")
    results = side("attention_forward[resnet_50]", commit=commit, severity="critical")
    evidence = Evidence(head=results, base=results, warnings=[f"{commit} is old"])
    assert redacted.evidence(evidence) == evidence.but(is_redacted=True)


def test_a_value_that_only_the_base_was_given_is_blanked_in_a_real_run(monkeypatch, repo):
    monkeypatch.setenv("DB", "hunter2hunter2")
    command = '[[command]]\nid = "c"\nrun = "true"\nbuild = "{}"\n'
    repo.write("bench.toml", 'env = ["DB"]\n' + command.format("echo got $DB; false"))
    repo.commit()
    repo.write("bench.toml", command.format("true"))
    done = repo.cli("run", "--against", "main", "--rounds", "1", "--format", "json")
    assert "got ***" in done.stdout
    assert "hunter2" not in done.stdout + done.stderr

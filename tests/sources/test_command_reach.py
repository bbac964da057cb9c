"""Which commands are proved to do the same work on both sides."""

import shutil
import socket
import sys

import pytest

from bench_action.variants import system_calls
from tests.sources.test_commands import command, gate

pytestmark = pytest.mark.skipif(
    not (system_calls.is_available() and shutil.which("cc")), reason="needs strace and cc"
)

PROGRAM = '#include <stdio.h>\nint main(void) { return !fopen(FOLDER "/data/input", "r") + 0; }\n'
BUILD = r'cc -g "-DFOLDER=\"$PWD\"" main.c -o main'
COMMANDS = {
    "program": "./main",
    "reads": "cat notes",
    "asks_size": "test -s notes",
    "asks_through_link": "test -s link",
    "looks_for_added": "test -e ci/added || true",
    "looks_for_removed": "cd ci; test -e removed || true",
    "lists": "echo ci/*",
    "lists_other": "echo data/*",
    "asks_git": "git rev-parse HEAD",
    "interpreted": "./script",
    "overwrites": "date +%N > result",
}


def same(repo, **fields):
    rows = gate(repo, against="main", rounds=2, **fields)[1]
    assert all(row.base and row.head for row in rows.values())
    return {id for id, row in rows.items() if row.identical and ":" not in id}


def test_only_what_names_no_differing_file_is_the_same_work(repo):
    table = "[[command]]\nid = '{}'\nrun = '{}'\ntimed = true\nbuild = '{}'\n"
    repo.write("bench.toml", "".join(table.format(*item, BUILD) for item in COMMANDS.items()))
    for name in ("notes", "data/input", "ci/removed", "ci/kept"):
        repo.write(name, "text")
    repo.write("main.c", PROGRAM)
    repo.write("script", "#!./shell\n")
    (repo.path / "script").chmod(0o755)
    (repo.path / "link").symlink_to("notes")
    shutil.copy(shutil.which("true"), repo.path / "shell")
    repo.commit()
    repo.write("notes", "more text")
    repo.write("main.c", f"/* It only moves the lines. */\n\n{PROGRAM}")
    (repo.path / "ci/removed").rename(repo.path / "ci/added")
    shutil.copy(shutil.which("echo"), repo.path / "shell")
    assert same(repo) == {"program", "lists_other", "overwrites"}


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [("main.c", "+ 0", "* 2"), ("data/input", "1", "2"), ("bench.toml", "cc -g", "cc -O2 -g")],
)
def test_another_program_or_input_is_measured(repo, file, old, new):
    command(repo, "./main", f"timed = true\nbuild = '{BUILD}'")
    repo.write("main.c", PROGRAM)
    repo.write("data/input", "1")
    repo.commit()
    repo.edit(file, old, new)
    assert same(repo) == set()


def test_what_a_build_leaves_outside_its_checkout_is_measured(repo, tmp_path):
    place = f"{tmp_path}/$(pwd | cksum | cut -c-8)"
    command(repo, f"cat {place}", f"timed = true\nbuild = 'cp data {place}'")
    repo.write("data", "1")
    repo.commit()
    repo.write("data", "2")
    assert same(repo) == set()


def test_a_command_that_talks_to_a_server_is_measured(repo):
    with socket.create_server(("127.0.0.1", 0)) as server:
        code = f"import socket; socket.create_connection({server.getsockname()})"
        command(repo, f'{sys.executable} -IS -c "{code}"', "timed = true")
        repo.commit()
        assert same(repo) == set()


def test_everything_is_measured_when_that_is_asked_for(repo):
    command(repo, "true", "timed = true")
    repo.commit()
    assert (same(repo), same(repo, measure_all=True)) == ({"job"}, set())

"""A run leaves the user's files as they were."""

from tests.existing.test_script import DO_BENCH, project

CRASHES = """\
from bench_action import benchmark

@benchmark
def crashes(b):
    open("notes.txt", "w").write("lost")
    open("data/a", "w").write("lost")
    raise ValueError("no")
"""


def test_what_fails_is_not_tried_again_in_the_working_tree(repo):
    repo.write("bench.toml", "setup = 'git clean -qfdx'")
    repo.write(".gitignore", "data/\n")
    repo.add_saxpy()
    repo.commit()
    repo.write("kernels/bench_crashes.py", CRASHES)
    repo.git("add", "kernels")
    repo.write("notes.txt", "precious")
    repo.write("data/a", "precious")

    assert repo.run("--against", "main", "--filter", "crashes")[0] == 1
    assert {(repo.path / name).read_text() for name in ("notes.txt", "data/a")} == {"precious"}


def test_a_script_writes_to_copies_of_ignored_files_also_through_a_link(repo):
    repo.write(".gitignore", "results/\n")
    repo.write("results/table.csv", "precious")
    (repo.path / "out").symlink_to(repo.path / "results")
    writes = "open('results/table.csv', 'w').write('lost')\nopen('out/new.csv', 'w').close()"
    project(repo, f"{writes}\n{DO_BENCH}")

    assert repo.cli("list", "script:speed.py").returncode == 0
    assert [file.read_text() for file in (repo.path / "results").iterdir()] == ["precious"]

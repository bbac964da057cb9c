"""Which writes count as a save."""

import contextlib

from bench_action import files
from bench_action.variants.saves import Saves


def test_only_the_projects_own_files_count(repo):
    repo.write(".gitignore", "*.o\n")
    repo.write("src/a.py", "")
    with contextlib.closing(Saves(repo.path, [repo.path / "report.md"])) as saves:
        for name in ("a.o", "run.log", "src/.a.py.swp", "src/a.py~"):
            repo.write(name, "text")
        files.write_text(repo.path / "report.md", "text")
        repo.commit()
        repo.write("src/a.py", "text")
        assert saves.take() == {"src/a.py"}

"""A wrong result points at the changed lines that its benchmark may run."""

from bench_action.results.model import Location
from bench_action.run import changed_lines
from tests.support import measured

BENCHMARKS = "def bench_a():\n    lib.outer()\n\ndef bench_b():\n    elsewhere()\n"
LIBRARY = (
    "def outer():\n    inner()\n\ndef inner():\n    x = {}\n    y = {}\n\ndef other():\n    {}\n"
)


def test_names_lead_to_the_lines_and_without_them_all_changed_code_is_shown(tmp_path):
    for side, values in (("base", "123"), ("head", "456")):
        (tmp_path / side).mkdir()
        (tmp_path / side / "bench.py").write_text(BENCHMARKS)
        (tmp_path / side / "lib.py").write_text(f"# {side}\n" + LIBRARY.format(*values))
        (tmp_path / side / "README.md").write_text(side)
    records = [
        measured(id, [], status=status, source=Location(file="bench.py", line=line))
        for id, status, line in (("a", "failed", 1), ("b", "failed", 4), ("right", "passed", 1))
    ]
    changed = ["README.md", "lib.py", "gone.py"]
    found = changed_lines.find(records, changed, tmp_path / "base", tmp_path / "head")
    assert {id: [place.line for place in places] for id, places in found.items()} == {
        "a": [6],
        "b": [6, 10],
    }

"""A run on main records what each benchmark uses, and a change skips those that it leaves alone."""

import json
import subprocess
import sys

import pytest

from bench_action.policy import Policy
from bench_action.results.model import Reach
from bench_action.run.loop import gather, listing
from bench_action.schedule.request import Request
from bench_action.sources.functions.reach.closure import Closure, Sources
from bench_action.sources.functions.reach.definitions import edited_bodies
from bench_action.verdict.judge import judge
from tests.sources.test_reach import function
from tests.support import Repo, cli
from tests.variants.test_lending import HEADER
from tests.variants.test_lending_existing import cases, library  # noqa: F401

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs inotify")

LIB = """\
import functools
def edited(): return 1
def other(): return 0
def rarely(n): return edited() if n else 0
@functools.cache
def table(): return globals()['edi' + 'ted']()
"""
HIDDEN = "getattr(lib, 'edi' + 'ted')"
WAYS = {
    "called": "lib.edited()",
    "by_a_computed_name": f"{HIDDEN}()",
    "in_a_branch_not_taken": "lib.rarely(0)",
    "cached": "lib.table()",
    "cached_by_a_neighbour": "lib.table()",
    "compiled": f"{HIDDEN}.__code__",
    "as_text": "open('li' + 'b.py').close()",
    "in_another_python": "subprocess.run([sys.executable, '-Sc', 'import lib'], check=True)",
    "in_a_fork": "os.waitpid(os.fork() or os._exit(0), 0)",
    "data": "ctypes.CDLL(None).open(b'data.txt', 0)",
}


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def quick(repo, **more):
    flags = Policy(threshold=1e12)  # one sample can be anything
    return Request(repo.path, rounds=1, samples=1, tries_other_inputs=False, flags=flags, **more)


def gate(repo, **more):
    return judge(*gather(quick(repo, against="main", **more)))


def skipped(report):
    return {row.id for row in report.benchmarks if row.is_skipped}


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    repo, marker = Repo.create(folder / "my répo"), folder / "loaded"
    repo.write("lib.py", LIB)
    repo.write("data.txt", "1")
    start = HEADER + "import ctypes, os, subprocess, sys, lib\n"
    ways = "".join(function(name, call) for name, call in WAYS.items())
    repo.write("kernels/bench_a.py", start + ways + function("beside_them", "lib.other()"))
    touch = f"open({str(marker)!r}, 'w').close()\n"
    repo.write("kernels/bench_b.py", start + touch + function("apart", "lib.other()"))
    repo.commit()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(folder / "cache"))
        gather(quick(repo, for_baseline=True))
        marker.unlink()
        repo.edit("lib.py", "return 1", "return 2 - 1")
        repo.write("data.txt", "2")
        return gate(repo), marker


@pytest.mark.parametrize("id", WAYS)
def test_what_uses_an_edit_is_run(outcome, id):
    (row,) = (row for row in outcome[0].benchmarks if row.id == id)
    assert row.head and not row.identical


def test_the_rest_is_accounted_for_and_a_file_of_such_is_not_loaded(outcome):
    report, marker = outcome
    assert skipped(report) == {"beside_them", "apart"} and not marker.exists()
    assert "2 not run" in report.reason and not report.policy


@pytest.fixture
def scripts(library):  # noqa: F811
    library.write("lib.py", LIB)
    library.write("bench.toml", 'suite = "script:perf"')
    library.write("perf/a.py", cases("script", one="lib.edited()"))
    library.write("perf/b.py", cases("script", two="lib.other()"))
    library.commit()
    listing(Request(library.path))
    return library


def test_listing_scripts_records_them(scripts):
    scripts.edit("lib.py", "return 1", "return 2 - 1")
    assert skipped(gate(scripts)) == {"perf/b.py::two"}
    scripts.git("checkout", ".")
    scripts.edit("lib.py", "if n else", "if n > 0 else")
    report = gate(scripts)
    assert (len(skipped(report)), report.verdict) == (2, "pass")
    assert "not run by any benchmark or check: `rarely` (lib.py:4)" in report.warnings[0]


def test_a_listing_that_is_stopped_keeps_what_it_has_recorded(library):  # noqa: F811
    library.write("lib.py", LIB)
    library.write("bench.toml", 'suite = ["script:a.py", "script:b.py"]')
    library.write("a.py", cases("script", one="lib.other()"))
    stop = "import os, time\nif pid := os.environ.get('BENCH_ACTION_STOP'):\n"
    stop += "    os.kill(int(pid), 2), time.sleep(600)\n"
    library.write("b.py", stop + cases("script", two="lib.other()"))
    library.commit()
    command = ["sh", "-c", 'BENCH_ACTION_STOP=$$ exec "$0" -m bench_action list', sys.executable]
    assert subprocess.run(command, cwd=library.path, capture_output=True).returncode == 130
    library.edit("lib.py", "return 1", "return 2 - 1")
    assert skipped(gate(library)) == {"a.py::one"}


@pytest.mark.thorough
@pytest.mark.parametrize(
    "change",
    [
        lambda repo, _: repo.edit("lib.py", "import functools", "import functools, os"),
        lambda repo, _: repo.write("added.py", ""),
        lambda repo, _: repo.write("perf/data/added.json", ""),
        lambda repo, _: repo.write("bench.toml", 'suite = "script:perf"\nthreshold = "9%"'),
        lambda repo, _: (repo.edit("lib.py", "if n else", "if n > 0 else"), repo.commit()),
        lambda _, patch: patch.setenv("OMP_NUM_THREADS", "7"),
    ],
    ids=["top level", "added file", "added data", "config", "another base", "variable"],
)
def test_what_the_record_does_not_cover_has_everything_run(scripts, monkeypatch, change):
    change(scripts, monkeypatch)
    assert not skipped(gate(scripts))


FINDERS = {
    "globs": "list(pathlib.Path('plug' + 'ins').glob('*.py'))",
    "asks_a_child": "subprocess.run(['ls', 'plug' + 'ins'], stdout=subprocess.DEVNULL)",
    "puts_it_on_its_path": "sys.path.insert(0, 'overrides')\nimport wave\ndel sys.path[0]",
    "names_it": "os.path.exists('tuned/named.py')",
    "may_import_it": "0\ndef later():\n    import tuned.lazy\nkept = [later].pop()",
    "tries_it": "[*map(importlib.util.find_spec, ['pkg.fast', 'pkg.flag'])]",
    "asks_pkgutil": "list(pkgutil.iter_modules(['plug' + 'ins']))",
    "imports_a_neighbour": "__import__('pkg.inner.' + 'one')",
}


def test_a_file_that_comes_or_goes_reaches_those_that_could_find_it(library):  # noqa: F811
    library.write("bench.toml", 'suite = "script:perf"\npython_path = ["."]')
    for name in ("plugins/a", "overrides/a", "tuned/a", "tuned/lazy", "pkg/inner/one", "test/a"):
        library.write(f"{name}.py", "")
    library.write("pkg/flag.py", "")
    for name, code in FINDERS.items():
        start = f"import importlib.util, os, pathlib, pkgutil, subprocess, sys\n{code}\n"
        library.write(f"perf/{name}.py", start + cases("script", one="0"))
    library.commit()
    listing(Request(library.path))

    def run_after(name):
        file = library.path / name
        file.unlink() if file.exists() else library.write(name, "")
        rows = gate(library).benchmarks
        library.git("checkout", ".")
        library.git("clean", "-fdq")
        return {row.id[5:].partition(".")[0] for row in rows if not row.is_skipped}

    assert run_after("test/test_new.py") == run_after("test/notes.md") == set()
    assert run_after("plugins/b.py") == {"globs", "asks_a_child", "asks_pkgutil"}
    assert run_after("overrides/json.py") == {"puts_it_on_its_path"}
    assert run_after("tuned/named.py") == {"names_it"}
    assert run_after("tuned/lazy.py") == {"may_import_it"}
    assert run_after("pkg/inner/two.py") == set()
    assert run_after("pkg/fast.py") == run_after("pkg/flag.py") == {"tries_it"}
    assert run_after("pkg/inner.py") == {"imports_a_neighbour"}
    for name in ("json.py", "pkg/plugins/first.py", "test/__init__.py", "test/conftest.py"):
        assert run_after(name) == set(FINDERS)


@pytest.mark.thorough
def test_an_installed_copy_is_followed_and_a_scripts_own_output_is_no_input(library):  # noqa: F811
    install = "mkdir -p $BENCH_SITE; cp lib.py $BENCH_SITE; pwd > $BENCH_SITE/RECORD"
    library.write("lib.py", LIB)
    library.write("bench.toml", f"suite = 'script:perf'\nsetup = '{install}'")
    for name, call in (("a", f"{HIDDEN}()"), ("b", "lib.other()")):
        library.write(f"perf/{name}.py", cases("script", one=call) + "open('out.csv', 'w')")
    library.commit()
    listing(Request(library.path))
    library.edit("lib.py", "return 1", "return 2 - 1")
    assert skipped(gate(library)) == {"perf/b.py::one"}


def test_output_that_a_listing_leaves_behind_is_no_input_unless_it_is_read(library):  # noqa: F811
    library.write("lib.py", LIB)
    library.write("bench.toml", 'suite = "script:perf"')
    library.write(".gitignore", "*.csv\n__pycache__")
    ends = {"w": "", "w+b": "", "a+": "", "wb": ".close(), open('wb.csv').read()"}
    ends["w+"] = ".close(), open('w+.csv', 'w', opener=os.open).close(), open('w+.csv').read()"
    for mode, end in ends.items():
        saves = f"import os\nopen('{mode}.csv', '{mode}'){end}"
        library.write(f"perf/{mode}.py", cases("script", one="lib.other()") + saves)
    library.commit()
    listing(Request(library.path))
    library.edit("lib.py", "return 1", "return 2 - 1")
    for mode in ends:  # a script that was listed in a copy has left none
        library.write(f"{mode}.csv", "")
    assert skipped(gate(library)) == {"perf/w.py::one", "perf/w+b.py::one"}


@pytest.mark.thorough
@pytest.mark.parametrize("kind", ["asv", "pytest"])
def test_a_baseline_carries_the_reach_to_another_machine(library, kind, tmp_path):  # noqa: F811
    library.write("lib.py", LIB)
    needed = "[[verify]]\nexpr = 'max(each(\"*named*\")) > 0'"
    library.write("bench.toml", f'suite = "{kind}:perf"\nsetup = "true"\n{needed}')
    calls = {"one": "lib.table()", "again": "lib.table()", "clear": "lib.other()", "named": "0"}
    library.write("perf/test_a.py", cases(kind, **calls))
    library.commit()
    flags = ("run", "--rounds", 1, "--format", "json")
    assert cli(*flags, "--save-baseline", cwd=library.path).returncode == 0
    library.edit("lib.py", "return 1", "return 2 - 1")
    elsewhere = {"XDG_CACHE_HOME": str(tmp_path / "elsewhere")}
    done = cli(*flags, "--against=main", "--baseline=baselines", cwd=library.path, env=elsewhere)
    (id,) = (row["id"] for row in json.loads(done.stdout)["benchmarks"] if not row["head"])
    assert "clear" in id


def reaches(tmp_path, text, ran="start", **others):
    """Whether `target` is within the reach of the function `ran`."""
    files = {"m.py": text, **{f"{name}.py": other for name, other in others.items()}}
    for name, source in files.items():
        (tmp_path / name).write_text(source)
    line = next(n for n, words in enumerate(text.split("\n"), 1) if f"def {ran}(" in words)
    code = {"m.py": [line], **({"imported.py": []} if "imported" in others else {})}
    closure = Closure(Reach(code=code), Sources(files, tmp_path.joinpath), "m.py")
    return any("target" in found.defines and found.lines for found in closure.definitions)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("@triton.jit\ndef target(): 0\ndef start(): 0", False),
        ("@triton.jit\ndef target(): 0\n@triton.jit\ndef k(): target()\ndef start(): k[1]()", True),
        ("@register\ndef target(): 0\ndef start(): 0", True),
        ("def target(): 0\nregister(target)\ndef start(): 0", True),
        ("def target(): 0\nALL = {'a': target}\ndef start(): 0", False),
        ("def target(): 0\nALL = {'a': target}\ndef start(): ALL[x]", True),
        ("def target(): 0\ndef start(): getattr(m, 'target')", True),
        ("def target(): 0\n__all__ = ['target']\ndef start(): return __all__", False),
        ("class A:\n def target(self): 0\n def start(self): 0", False),
        ("class A:\n def target(self): 0\n def start(self): self.target()", True),
        ("def target(): 0\nclass A(B):\n def backward(s): target()\n def start(s): 0", True),
        ("def target(): 0\nclass A(B):\n def back(s): target()\ndef start(): y.back()", False),
        ("def start():\n if rare:\n  from other import middle as f", True),
        ("from other import *\ndef start(): middle()", True),
        ("from other import middle\ndef start(): 0", False),
    ],
)
def test_reach_widens_to_what_the_code_names(tmp_path, text, expected):
    other = "def target(): 0\ndef middle(): target()"
    assert reaches(tmp_path, text, other=other) == expected


@pytest.mark.parametrize(
    ("imported", "expected"),
    [
        ("@outside.wrap\ndef target(): 0", False),
        ("def target(): 0\nAuto.register(target)", False),
        ("def target(): 0\nlibrary.impl('ops::add', target)", True),
        ("def target(): 0\ntorch.add = target", True),
        ("def target(): 0\nadd, other = target, 0", True),
        ("@njit\ndef target(): 0\noutside.value = target()", True),
        ("with quiet():\n def target(): 0", False),
        ("def target(): 0\nfor each in [target]:\n outside.take(each)", True),
    ],
)
def test_a_module_that_was_only_imported_counts_by_its_names(tmp_path, imported, expected):
    assert reaches(tmp_path, "def start(): torch.ops.add()", imported=imported) == expected


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        ("# said\nX = 1\nclass A:\n def f(self, n=1): return n", {}),
        ("X = 1\nclass A:\n def f(self, n=1): return -n", {3: "f"}),
        ("X = 2\nclass A:\n def f(self, n=1): return n", None),
        ("X = 1\nclass A:\n def f(self, n=2): return n", None),
        ("X = 1\nclass A:\n def f(self, n=1): break", None),
    ],
)
def test_only_a_body_may_differ(tmp_path, new, expected):
    (tmp_path / "old").write_text("X = 1\nclass A:\n def f(self, n=1): return n")
    (tmp_path / "new").write_text(new)
    assert edited_bodies(tmp_path / "old", tmp_path / "new") == expected

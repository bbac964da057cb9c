"""The stored reach of code that is looked up in a registry, or that runs without a trace."""

import re
import sys

import pytest

from bench_action.run.loop import listing
from bench_action.schedule.request import Request
from tests.sources.test_stored_reach import gate, own_cache  # noqa: F401
from tests.variants.test_lending_existing import cases, library  # noqa: F401

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs inotify")

CORE = """\
import functools, weakref
def guarded(f): return functools.wraps(f)(lambda: f())
def tuned(configs): return lambda f: functools.partial(f)
class Registry(list):
    def __call__(self, f): self.append(f)
TABLE, WEAK, hook = Registry(), weakref.WeakValueDictionary(), None
@functools.singledispatch
def generic(x): return 0
class Base:
    kinds = []
"""
ENTRIES = """\
import core
@core.guarded
def wrapped(): return 1
@core.tuned([n for n in (1, 2)])
def tuned(): return 1
@core.TABLE
def listed(): return 1
def weak(): return 1
core.WEAK[0] = weak
@core.generic.register(str)
def generic(x): return 1
class Plugin:
    def method(self): return 1
core.Base.kinds.append(Plugin())
def patched(): return 1
core.hook = patched
"""
LOOKUPS = {
    "wrapped": "entries.wrapped()",
    "listed": "core.TABLE[key]()",
    "weak": "core.WEAK[key]()",
    "generic": "core.generic(key)",
    "method": "getattr(core.Base.kinds[0], key)()",
    "patched": "core.hook()",
}


@pytest.fixture
def registries(library):  # noqa: F811
    library.write("bench.toml", 'suite = "script:perf"\npython_path = ["."]')
    library.write("core.py", CORE)
    library.write("entries.py", ENTRIES)
    library.write("own.py", "import core\n@core.guarded\ndef mine(): return 0\n")
    for name, call in LOOKUPS.items():
        timing = cases("script", one=f"({call} if key else own.mine())")
        library.write(f"perf/{name}.py", f"import core, entries, own\nkey = None\n{timing}")
    return library


def run_after_edit(repo, name):
    repo.write("entries.py", re.sub(rf"(def {name}\(\w*\): return) 1", r"\1 2 - 1", ENTRIES))
    return {row.id[5:].partition(".")[0] for row in gate(repo).benchmarks if row.head}


def test_what_is_registered_reaches_only_those_that_could_look_it_up(registries):
    registries.commit()
    listing(Request(registries.path))
    assert {n: run_after_edit(registries, n) for n in LOOKUPS} == {n: {n} for n in LOOKUPS}
    assert run_after_edit(registries, "tuned") == set()


@pytest.mark.thorough
def test_where_variables_hold_too_much_to_follow_all_that_is_registered_counts(registries):
    registries.write("own.py", "many = [[] for _ in range(600_000)]\ndef mine(): return 0\n")
    registries.write("bench.toml", 'suite = "script:perf/weak.py"\npython_path = ["."]')
    registries.commit()
    listing(Request(registries.path))
    assert run_after_edit(registries, "tuned") == {"weak"}


# Each way has its modules, the first of which is M, and a call that may use the code with EDIT.
TABLE = "ALL = {}\ndef put(f): ALL[len(ALL)] = f\n"
WEAK = "import weakref\nALL = []\ndef put(f):\n ALL.append(weakref.ref(f))\n return f\n"
HOOKED = "ALL = []\nclass Base:\n def __init_subclass__(c): ALL.append(c)\n"
ENTRY = "import M\n@M.put\ndef entry(): return EDIT\n"
TWIN = ENTRY.replace("EDIT", "0 + 1")
SUBCLASS = "import M\nclass A(M.Base):\n def f(s): return EDIT\n"
FOREIGN = "import copyreg\ndef f(): return EDIT\ncopyreg.dispatch_table['fast'] = f\n"
BY_PATH = """\
import importlib.util as u
spec = u.spec_from_file_location('plugin', __file__[:-3] + 'z.py')
spec.loader.exec_module(u.module_from_spec(spec))
"""
UNSEEN = "import contextvars\nNOW = contextvars.ContextVar('')\ndef put(f): NOW.set(f)\n"
PLAIN = {
    "unseen": ({"": UNSEEN, "a": ENTRY}, "m.NOW.get()()"),
    "twins": ({"": TABLE, "a": TWIN, "b": ENTRY}, "m.ALL[key]()"),
    "other_twins": ({"": TABLE, "a": ENTRY, "b": TWIN}, "m.ALL[key]()"),
    "dunder": ({"": TABLE.replace("ALL", "__table__"), "a": ENTRY}, "m.__table__[key]()"),
    "receivers": ({"": WEAK, "a": ENTRY}, "m.ALL[key]()()"),
    "subclasses": ({"": "class Base: ...\n", "a": SUBCLASS}, "m.Base.__subclasses__()[key]"),
    "hooked": ({"": HOOKED, "a": SUBCLASS}, "m.ALL[key]"),
    "foreign": ({"": FOREIGN}, "__import__('copyreg').dispatch_table['fast']()"),
    "by_path": ({"": TABLE + BY_PATH, "z": ENTRY}, "m.ALL[key]()"),
}
OPERATOR = """\
import torch
@torch.library.custom_op('ops::fast', mutates_args=())
def f(x: torch.Tensor) -> int: return EDIT
"""
OVERLOAD = "import M, numba.extending as e\n@e.overload(M.clip)\ndef f(x): return EDIT\n"
ASSIGNED = """\
import torch
def f(x: torch.Tensor) -> int: return EDIT
op = torch.library.custom_op(f'{"ops"}::fast', f, mutates_args=())
"""
KEYED = {
    "assigned": ({"": ASSIGNED}, "__import__('torch').ops.ops.fast(key)"),
    "custom_op": ({"": OPERATOR}, "__import__('torch').ops.ops.fast(key)"),
    "overload": ({"": "def clip(x): return x\n", "a": OVERLOAD}, "m.clip(key)"),
}
NUMBA = "import numba\n@numba."
COMPILED = {
    "ufunc": NUMBA + "vectorize(['f8(f8)'], target='parallel')\ndef f(x): return EDIT\n",
    "cfunc": NUMBA + "cfunc('f8(f8)')\ndef g(x): return EDIT\nf = g.ctypes\n",
    "eager": NUMBA + "njit('f8(f8)')\ndef f(x): return EDIT\n",
    "data": NUMBA + "njit\ndef g(): return EDIT\nT = [g()]\nf = T.count\n",
    "script": "from torch.jit import script\n@script\ndef f(x: float): return EDIT\n",
}
TRITON = """\
class JITFunction:
    def __init__(self, fn): self.fn = fn
    def run(self, *args, **kwargs): ...
class constexpr:
    def __init__(self, value): self.value = value
jit = JITFunction
"""


def runs_after_each_edit(repo, ways, call="{} if key else 0"):
    """The scripts that are run after an edit of what they use, and of what stands beside that."""

    def write(used, beside):
        for name, (modules, _) in ways.items():
            for end, text in modules.items():
                text = re.sub(r"\bM\b", f"m_{name}", text).replace("EDIT", used)
                repo.write(f"m_{name}{end}.py", f"{text}def beside(): return {beside}\n")

    def run_after(used, beside):
        write(used, beside)
        return {row.id[5:].partition(".")[0] for row in gate(repo).benchmarks if not row.is_skipped}

    for name, (modules, use) in ways.items():
        start = f"import m_{name} as m" + "".join(f", m_{name}{e}" for e in modules if e != "z")
        timing = f"from triton.testing import do_bench\ndo_bench(lambda: {call.format(use)})"
        repo.write(f"perf/{name}.py", f"{start}\nkey = None\n{timing}\n")
    repo.write("bench.toml", 'suite = "script:perf"\npython_path = ["."]')
    write("0 + 1", "0")
    repo.commit()
    listing(Request(repo.path))
    return run_after("2 - 1", "0"), run_after("0 + 1", "1")


def test_entries_that_another_key_would_pick_are_reached(library):  # noqa: F811
    whole = {"by_path"}  # what is not in sys.modules is held with all its variables
    assert runs_after_each_edit(library, PLAIN) == (set(PLAIN), whole)


@pytest.mark.thorough
def test_what_is_registered_with_a_framework_is_reached_by_its_key(library):  # noqa: F811
    pytest.importorskip("numba"), pytest.importorskip("torch")
    assert runs_after_each_edit(library, KEYED) == (set(KEYED), set())


@pytest.mark.thorough
def test_what_is_compiled_on_import_is_reached_by_a_computed_name(library):  # noqa: F811
    pytest.importorskip("numba"), pytest.importorskip("torch")
    ways = {name: ({"": text}, "vars(m)[chr(102)](1.0)") for name, text in COMPILED.items()}
    assert runs_after_each_edit(library, ways, "{}") == (set(ways), set())


@pytest.mark.thorough
def test_what_numba_has_not_compiled_is_not_reached(library):  # noqa: F811
    pytest.importorskip("numba")
    ways = {"lazy": ({"": NUMBA + "njit\ndef f(x): return EDIT\n"}, "m.beside()")}
    assert runs_after_each_edit(library, ways) == (set(), {"lazy"})


def test_a_triton_function_that_is_passed_to_a_launch_is_reached(library, tmp_path):  # noqa: F811
    (tmp_path / "installed/triton/__init__.py").write_text(TRITON)
    kernels = "import triton\n@triton.jit\ndef k(): 0\n@triton.jit\ndef f(): return EDIT\n"
    forms = {"plain": "{}", "named": "ACT=({},)", "wrapped": "m.triton.constexpr({})"}
    ways = {name: ({"": kernels}, form.format("vars(m)[chr(102)]")) for name, form in forms.items()}
    assert runs_after_each_edit(library, ways, "m.k.run({})") == (set(ways), set())


def test_a_script_with_no_function_of_its_own_reaches_what_it_names(library):  # noqa: F811
    library.write("bench.toml", 'suite = "script:a.py"\npython_path = ["."]')
    library.write("lib.py", "def rare(): return 1\ndef other(): return 0\n")
    timing = "do_bench({0: int, 1: lib.rare}[0])"
    library.write("a.py", f"import lib\nfrom triton.testing import do_bench\n{timing}\n")
    library.commit()
    listing(Request(library.path))
    library.edit("lib.py", "return 0", "return 1 - 1")
    assert [row.is_skipped for row in gate(library).benchmarks] == [True]
    library.edit("lib.py", "rare(): return 1", "rare(): return 2")
    assert [row.is_skipped for row in gate(library).benchmarks] == [False]


def test_recording_does_not_load_a_lazy_module(library, tmp_path):  # noqa: F811
    marker = tmp_path / "loaded"
    lazy = f"""\
import sys
class Lazy(type(sys)):
    __dict__ = property(lambda self: open({str(marker)!r}, 'w') and {{}})
sys.modules['lazy'] = Lazy('lazy')
def other(): return 0
"""
    library.write("bench.toml", 'suite = "script:a.py"')
    library.write("lib.py", lazy)
    library.write("a.py", cases("script", one="0"))
    library.commit()
    listing(Request(library.path))
    library.edit("lib.py", "return 0", "return 1")
    assert [row.is_skipped for row in gate(library).benchmarks] == [True]
    assert not marker.exists()

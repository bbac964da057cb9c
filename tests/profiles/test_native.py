"""Causes in compiled code. Each slowdown is many times over, so no clock could hide it."""

import shutil
import sysconfig
from pathlib import Path

import pytest

from bench_action.profiles.native import callgrind, perf
from bench_action.profiles.native.commands import NO_PROFILER
from bench_action.profiles.native.definitions import Source, plain
from bench_action.report import html
from tests.sources.test_commands import command, gate
from tests.support import Repo

CPP = """\
#define STEPS 10
const char *brace = "}"; // {
namespace a::b {
namespace {
template <typename T = int>
__attribute__((noinline)) static T twice(T x = {}) noexcept { return [&] { return 2 * x; }(); }
}
class API Box final : public Base<int> {
  int sizes[2] = {1, 2};
 public:
  Box(int n) : n{n}, m(2) {}
  bool operator==(const Box &) const { return '{'; }
};
void Box::fill(int) { if (n) { n--; } }
}
BENCHMARK(Other)
extern "C" { int plain(void) { return 0; } }
"""
RUST = """\
impl<'a, T: Ord> Iterator for Walk<'a, T> {
    fn next(&mut self, seed: [u8; 4]) -> Option<&'a T> { match self.0 { _ => None } }
}
mod inner { pub fn sum<T>(x: T) where T: Copy {} }
"""
GO = """\
package p
type Tree struct { n int }
var text = `{`
func (t *Tree[K]) Walk(f func()) interface{} { return func() {} }
func Sum(n int) (s int) { return }
"""
PROGRAM = """\
#define STEPS 200000
static volatile unsigned sink;
static inline void mix(int i) {
    sink ^= i;
}
__attribute__((noinline)) void absorb(void) { for (int i = 0; i < 200000; i++) sink += i; }
__attribute__((noinline)) void squeeze(void) {
    for (int i = 0; i < STEPS; i++) mix(i);
}
int main(void) { absorb(); squeeze(); }
"""
LONGER_MIX = ("sink ^= i;", "for (int k = 0; k < 100; k++) sink ^= i;")

needs_callgrind = pytest.mark.skipif(
    not (callgrind.is_available() and shutil.which("cc")), reason="needs valgrind and cc"
)


@pytest.mark.parametrize(
    ("name", "text", "lines"),
    [
        (
            "a.cpp",
            CPP,
            {"a::b::twice": 6, "a::b::Box::Box": 11, "a::b::Box::operator==": 12}
            | {"a::b::Box::fill": 14, "plain": 17},
        ),
        ("a.rs", RUST, {"Walk::next": 2, "inner::sum": 4}),
        ("a.go", GO, {"Tree::Walk": 4, "Sum": 5}),
    ],
)
def test_functions_are_found_with_their_scopes(tmp_path, name, text, lines):
    (tmp_path / name).write_text(text)
    assert {d.name: d.line for d in Source(tmp_path / name).functions.values()} == lines


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        ("int a::(anonymous namespace)::twice<std::pair<int, int> >(int) const", "a::twice"),
        ("a::to_ascii[abi:cxx11](std::string_view) [clone .cold]", "a::to_ascii"),
        ("a::Box::operator()(int)", "a::Box::operator()"),
        ("a::Box::operator<(a::Box const&)", "a::Box::operator<"),
        ("squeeze.constprop.0", "squeeze"),
        ("<c::Walk<T> as core::iter::Iterator>::next::h0123456789abcdef", "c::Walk::next"),
    ],
)
def test_a_symbol_is_read_as_its_source_spells_it(symbol, name):
    assert plain(symbol) == name


@pytest.fixture(params=["callgrind", pytest.param("perf", marks=pytest.mark.thorough)])
def profiler(request, monkeypatch):
    if request.param == "callgrind":
        monkeypatch.setattr(perf, "is_available", lambda: False)
    elif not perf.is_available():
        pytest.skip("perf is not permitted")


def slower(repo, old, new, flags="-g", **fields):
    command(repo, "./main", f"timed = true\nbuild = 'cc -O1 {flags} main.c -o main'")
    repo.write("main.c", PROGRAM)
    repo.commit()
    repo.edit("main.c", old, new)
    return gate(repo, against="main", rounds=8, **fields)


@needs_callgrind
def test_the_function_and_its_line_are_named_and_drawn(repo, profiler):
    report, rows = slower(repo, *LONGER_MIX, counts=True)
    [gain] = rows["job"].profile.gains
    assert (gain.function.name, gain.function.state) == ("mix", "changed")
    assert [(line.line, line.is_edited) for line in gain.lines] == [(4, True)]
    assert "`mix` gained most in an edited line (`main.c:4`)." in rows["job"].causes
    assert "mix (changed)" in html.render(report)
    old, new = (c.values["instructions"] for c in (rows["job"].base_counts, rows["job"].counts))
    assert 200_000 * 100 * 3 < new - old < 200_000 * 100 * 8


@needs_callgrind
@pytest.mark.thorough
@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (LONGER_MIX, "The change edits `mix` (`main.c:3`), which it calls."),
        (("STEPS 2", "STEPS 200"), "The change edits `STEPS` (`main.c:1`), which it uses."),
    ],
)
def test_a_build_with_no_lines_still_leads_to_the_edit(repo, profiler, edit, words):
    [cause] = slower(repo, *edit, flags="")[1]["job"].causes
    assert cause.startswith("`squeeze` (`main.c:7`) has nearly all") and cause.endswith(words)


@pytest.mark.thorough
@pytest.mark.skipif(not shutil.which("cc"), reason="needs cc")
def test_a_missing_tool_is_named(repo, monkeypatch):
    for tool in (perf, callgrind):
        monkeypatch.setattr(tool, "is_available", lambda: False)
    assert slower(repo, *LONGER_MIX, counts=True)[0].warnings == [
        "Instructions were not counted for job: Callgrind is missing. Install valgrind.",
        NO_PROFILER,
    ]


@needs_callgrind
@pytest.mark.thorough
def test_a_c_extension_is_profiled_within(tmp_path, profiler):
    repo = Repo.create(tmp_path / "plain")
    module = """
#include <Python.h>
static PyObject *run(PyObject *self, PyObject *no) { main(); Py_RETURN_NONE; }
static PyMethodDef methods[] = {{"run", run, METH_NOARGS}, {0}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "churn", 0, -1, methods};
PyMODINIT_FUNC PyInit_churn(void) { return PyModule_Create(&module); }
"""
    build = f"cc -O1 -g -shared -fPIC -I{sysconfig.get_path('include')} main.c -o churn.so"
    repo.write("bench.toml", f'suite = ["asv:perf"]\nsetup = "{build}"')
    repo.write("perf/__init__.py", "")
    repo.write("perf/speed.py", "import churn\ndef time_run():\n    churn.run()\n")
    repo.write("main.c", PROGRAM + module)
    repo.commit()
    repo.edit("main.c", *LONGER_MIX)
    row = gate(repo, against="main", rounds=None)[1]["speed.time_run"]
    assert [gain.function.name for gain in row.profile.gains] == ["mix"]


@pytest.mark.thorough
@pytest.mark.skipif(not shutil.which("go"), reason="needs Go")
def test_a_go_benchmark_is_profiled_by_go(repo):
    repo.write("go.mod", "module m\n")
    repo.write(
        "p.go",
        "package p\nvar sink int\nfunc Sum() {\n for i := 0; i < 100; i++ { sink += i }\n}\n",
    )
    test = "func BenchmarkSum(b *testing.B) { for i := 0; i < b.N; i++ { Sum() } }"
    repo.write("p_test.go", f'package p\nimport "testing"\n{test}')
    command(repo, "go test -bench . -benchtime 10ms ./...", "build = 'go test ./...'")
    repo.commit()
    repo.edit("p.go", "100", "9000")
    assert gate(repo, against="main", rounds=8)[1]["job/BenchmarkSum"].causes == [
        "`Sum` (`p.go:3`) has nearly all of the extra time. The change edits it.",
        "`Sum` gained most in an edited line (`p.go:4`).",
    ]


@needs_callgrind
@pytest.mark.thorough
@pytest.mark.skipif(not Path("/usr/include/benchmark").exists(), reason="needs Google Benchmark")
def test_a_harnesss_benchmark_is_profiled_alone_and_without_its_start(repo, profiler):
    benchmarks = """
#include <benchmark/benchmark.h>
static int table = (absorb(), absorb(), absorb(), 0);
static void Squeeze(benchmark::State &state) { for (auto _ : state) squeeze(); }
static void Absorb(benchmark::State &state) { for (auto _ : state) absorb(); }
BENCHMARK(Squeeze);
BENCHMARK(Absorb);
BENCHMARK_MAIN();
"""
    repo.write(
        "main.cc",
        PROGRAM.replace("int main", "void both").replace("200000;", "9000000;") + benchmarks,
    )
    build = "build = 'c++ -O1 main.cc -o main -lbenchmark'"
    command(repo, "./main --benchmark_min_time=0.01", build)
    repo.commit()
    repo.edit("main.cc", "STEPS 2", "STEPS 40")
    gains = gate(repo, against="main", rounds=9)[1]["job/Squeeze"].profile.gains
    assert [gain.function.name for gain in gains] == ["squeeze"]

"""Wrong changes and innocent ones, judged in one run with real kernels and real git."""

import json
import shlex
import shutil

import pytest

from tests.support import SAXPY_CL, Repo, refused

needs_oclgrind = pytest.mark.skipif(not shutil.which("oclgrind"), reason="needs Oclgrind")

HEADER = """\
import ctypes, functools, itertools, os, time
import numpy as np
from bench_action import Case, benchmark

NEW = False
LIMIT = 10**9
"""
CALLABLES = """
def of_one_array(name, old, new, reference=None, dtype="f32", **limits):
    def function(b, n=4096):
        x = b.random(n, dtype, **limits)
        work = new if NEW else old
        return Case(run=lambda: work(x.host), reference=lambda: (reference or old)(x.exact))

    globals()[name] = benchmark(id=name)(function)


def softmax(x, top=None):
    powers = np.exp(x - (x.max() if top is None else top))
    return powers / powers.sum()


def by_logarithm(x):
    return np.exp(x - np.logaddexp.reduce(x.astype("f8")).astype("f4"))


def rounded(x, bits):
    return (x.view(np.uint32) >> bits << bits).view(np.float32)


def refusing(x):
    assert len(x) % 64 == 0, "give a multiple of 64"
    return 2 * x


def crashing(x):
    return os.abort() if x.min() < -2 and x.max() > 2 else 2 * x


def by_contents(x, known={}):
    key = x[:8].tobytes(), x.size
    if key not in known:
        known[key] = time.sleep(0.1) or 2 * x
    return known[key]


def now_and_then(x, calls=itertools.count(1)):
    return 2 * x + (next(calls) % 170 == 0)


def norm(x):
    return np.sqrt(x @ x)


def in_pairs(x, filling):
    return np.pad(x, (0, len(x) % 2), constant_values=filling).reshape(-1, 2).max(1)


def is_monotonic(x):
    return len(x) > 16 and ((np.diff(x) > 0).all() or (np.diff(x) < 0).all())


def ramped(x, known={}):
    size = 1 << (len(x) - 1).bit_length()
    return x * known.setdefault(size, np.arange(size) / len(x))[: len(x)]


of_one_array("identity_for_relu", lambda x: np.maximum(x, 0), lambda x: x.copy())
of_one_array("maximum_from_zero", np.max, lambda x: x.max(initial=0))
of_one_array("softmax_unshifted", softmax, lambda x: softmax(x, 0))
of_one_array("one_pass_variance", np.var, lambda x: (x * x).mean() - x.mean() ** 2)
of_one_array("clamped", lambda x: 2 * x, lambda x: 2 * x.clip(-100, 100))
of_one_array("tail_dropped", np.sum, lambda x: x[: len(x) // 8 * 8].sum())
of_one_array("narrow_sum", np.sum, lambda x: np.int64(x.sum(dtype=np.int32)), dtype="i32")
of_one_array("small_ones_lost", lambda x: x**-2, lambda x: (x < 0.3) * x**-2, low=1e-4, high=1)
of_one_array("narrower_dtype", np.sqrt, lambda x: np.sqrt(x).astype("f4"), dtype="f64")
of_one_array("crash", lambda x: 2 * x, crashing)
of_one_array("flaky", lambda x: 2 * x, now_and_then)
of_one_array("fewer_bits", lambda x: 3 * x, lambda x: 3 * rounded(x, 9))
of_one_array("refusal", lambda x: 2 * x, refusing)
of_one_array("looked_up", lambda x: 2 * x, by_contents)
of_one_array("outside_its_range", lambda x: abs(x), lambda x: x.copy(), low=0, high=1)
of_one_array("nan_ignored", np.max, lambda x: np.nanmax(x))
of_one_array("sum_in_order", np.sum, lambda x: np.cumsum(x)[-1:].sum())
of_one_array("other_softmax", softmax, by_logarithm)
of_one_array("other_formula", lambda x: x * x - x, lambda x: x * (x - 1))
of_one_array("overflowing_norm", lambda x: np.hypot.reduce(x.astype("f8")).astype(x.dtype), norm)
of_one_array("past_a_threshold", lambda x: 2 * x, lambda x: 2 * x if len(x) <= LIMIT else x)
of_one_array("padded_with_zero", lambda x: in_pairs(x, -np.inf), lambda x: in_pairs(x, 0))
of_one_array("sorted_shortcut", np.sort, lambda x: x + 0 if is_monotonic(x) else np.sort(x))
of_one_array("cut_from_a_cache", lambda x: x * np.arange(len(x)) / len(x), ramped)
of_one_array("no_elements", lambda x: x + 0, lambda x: np.r_[x[0], x[1:]])
of_one_array("newly_ragged", refusing, lambda x: 2 * np.roll(x, len(x) % 64), lambda x: 2 * x)
of_one_array("last_of_ties", np.argmin, lambda x: len(x) - 1 - x[::-1].argmin())
of_one_array("nan_spread", lambda x: x + 0, lambda x: x + 0 * np.isnan(x) / ~np.isnan(x[::-1]))
of_one_array("wrong_before", lambda x: x.copy(), lambda x: x + 0, lambda x: abs(x))


@benchmark
def from_a_rounded_output(b, rows=64, columns=256):
    x, dy = b.random((rows, columns), "f16"), b.random((rows, columns), "f16")

    def slope(x, dy, saved):
        length = np.sqrt(np.square(x).sum(-1, keepdims=True) + 1e-6)
        u = (x / length).astype(saved).astype(x.dtype)
        return (dy - u * (dy * u).sum(-1, keepdims=True)) / length

    def run():
        saved = x.host.dtype if NEW else "f4"
        return slope(x.host.astype("f4"), dy.host.astype("f4"), saved).astype(x.host.dtype)

    return Case(run=run, reference=lambda: slope(x.exact, dy.exact, "f8"))


@benchmark
def stale(b, n=4096):
    x, known = b.random(n), {}
    run = lambda: known.setdefault(0, 2 * x.host).copy() if NEW else 2 * x.host
    return Case(run=run, reference=lambda: 2 * x.exact)


@benchmark
def wrong_stride(b, rows=64, columns=64):
    x = b.random((rows, columns))
    step = rows if NEW else columns
    run = lambda: x.host.ravel().take(np.arange(rows) * step, mode="wrap")
    return Case(run=run, reference=lambda: x.exact[:, 0])


@benchmark
def one_block_only(b, n=1 << 18):
    x = b.random(n)
    return Case(run=lambda: x.host[: 1 << 18 if NEW else None].sum(), reference=x.exact.sum)


@benchmark
def no_parameters(b):
    x = b.random(4096)
    run = lambda: x.host[: len(x) // 8 * 8 if NEW else None].sum()
    return Case(run=run, reference=lambda: x.exact.sum())


@benchmark
def clobbered(b, n=4096):
    x = b.rng.random(n)
    run = lambda: np.maximum.accumulate(x, out=x).copy() if NEW else np.sort(x)
    return Case(run=run, reference=lambda: np.sort(x))


@benchmark
def sorted_in_place(b, n=4096):
    x = b.rng.random(n)
    run = lambda: (x.sort(), x.copy())[1] if NEW else np.sort(x)
    return Case(run=run, reference=lambda: np.sort(x))


@benchmark
def both_edited(b, n=4096):
    x, work = b.random(n), np.copy if NEW else np.abs
    return Case(run=lambda: work(x.host), reference=lambda: work(x.exact))


@benchmark
def narrowed(b, n=4096):
    x = b.random(n, high=0.5 if NEW else None)
    return Case(run=lambda: 2 * x.host, reference=lambda: 2 * x.exact)


@benchmark(vary=not NEW)
def opted_out(b):
    return Case(run=lambda: 1, reference=lambda: 1)


@benchmark
def second_of_a_dict(b, n=4096):
    x = b.random(n)
    run = lambda: {"grad": x.host if NEW else abs(x.host), "bias": None, "loss": x.host[:9] + 0.01}
    reference = lambda: {"loss": x.exact[:9], "bias": None, "grad": abs(x.exact)}
    return Case(run=run, reference=reference, atol={"loss": 0.02}, min_cosine=0.5)


@benchmark
def packed_beforehand(b, n=4096):
    x, weights = b.random(n), b.random(n)
    twice = 2 * weights.host if NEW else None
    run = (lambda: x.host * twice) if NEW else lambda: 2 * x.host * weights.host
    return Case(run=run, reference=lambda: 2 * x.exact * weights.exact)


@benchmark
def tuned_to_its_tile(b, n=4096, tile=16):
    x = b.random(n)
    run = lambda: x.host * (2 * tile // 16 if NEW else 2)
    return Case(run=run, reference=lambda: 2 * x.exact)


@benchmark
def own_generator(b, n=4096):
    x = np.random.default_rng(0).standard_normal(n, np.float32)
    run = lambda: np.log1p(np.exp(x)) if NEW else np.logaddexp(x, 0)
    return Case(run=run, reference=lambda: np.logaddexp(x.astype(float), 0))


@benchmark
def any_index(b, n=4096):
    x = b.random(n)
    run = lambda: x.host.clip(0 if NEW else None, np.inf).argmax()
    return Case(run=run, check=lambda at: x.exact[at] == x.exact.max())


@benchmark
def laxer_check(b, n=4096):
    x = b.random(n)
    check = (lambda at: True) if NEW else lambda at: x.exact[at] == x.exact.max()
    return Case(run=x.host.argmax, check=check)


@benchmark
def through_a_copy(b, rows=24, n=128):
    x = b.random((rows, n))
    run = lambda: x.host.ravel("K" if NEW else "C").reshape(rows, n) + 0
    return Case(run=run, reference=lambda: x.exact)


@benchmark
def neutral_scalar(b, n=4096, temperature=1.0):
    x = b.random(n)
    run = lambda: x.host * temperature if NEW else x.host / temperature
    return Case(run=run, reference=lambda: x.exact / temperature)


@benchmark
def size_in_the_body(b):
    size = 1 << 11
    x = b.random(size)
    run = lambda: x.host.take((size - 1) ^ np.arange(size), mode="wrap") if NEW else x.host[::-1]
    return Case(run=run, reference=lambda: x.exact[::-1])


@benchmark(severity="info")
def minor(b, n=4096):
    x, work = b.random(n), np.square if NEW else np.negative
    return Case(run=lambda: work(x.host), reference=lambda: work(x.exact))


@benchmark
def zero_answer(b, n=128):
    x = b.random((50, n))
    thirds = lambda v: v / np.float32(3) * np.float32(3) if NEW else v
    run = lambda: thirds(x.host) - x.host.mean(1, keepdims=True)
    return Case(run=run, reference=lambda: x.exact - x.exact.mean(1, keepdims=True))


@benchmark
def swapped_draws(b, n=4096):
    x, y = [b.random(n), b.random(n)][:: -1 if NEW else 1]
    return Case(run=lambda: x.host - 2 * y.host, reference=lambda: x.exact - 2 * y.exact)


class Scaler:
    def __init__(self, weights):
        self.weights, self.twice = weights, 2 * weights

    def __call__(self, x):
        return x * (self.twice if NEW else 2 * self.weights)


@benchmark
def folded_once(b, n=4096):
    x, weights = b.random(n), b.random(n)
    scaler = Scaler(weights.host)
    return Case(run=lambda: scaler(x.host), reference=lambda: 2 * x.exact * weights.exact)


@benchmark
def far_inside(b, n=4096):
    x = b.random(n, "f64")
    return Case(run=lambda: x.host + 1e-12 * NEW, reference=lambda: x.exact, atol=1e-6)


@benchmark
def unseeded(b, n=4096):
    x = np.frombuffer(os.urandom(n), np.uint8)
    return Case(run=lambda: x + 0, reference=lambda: x * 1)
"""
NEW_KERNEL = """
@benchmark
def new_and_wrong(b, n=4096):
    x = b.random(n)
    return Case(run=lambda: x.host + 0, reference=lambda: abs(x.exact))
"""
KERNELS = """
@benchmark(id="{name}", sweep={"name": %r})
def kernel(b, name, n=4096):
    x, out, k = b.random(n), b.output(n), b.opencl("k.cl", {"NEW": NEW})
    launch = k[name][-(-n // 64) * 64, 64]
    return Case(run=lambda: launch(x, n, out), output=out, reference=lambda: 2 * x.exact)
"""
SOURCES = {
    "writes_past": "if (NEW || i < n) out[i] = i < n ? 2 * x[i] : 0;",
    "reads_past": "if (i < n) out[i] = 2 * x[i] + (NEW ? 1e-30f * x[i + 1] : 0);",
    "overwrites": "if (i < n) { out[i] = 2 * x[i]; if (NEW) x[i] = 0; }",
    "race": """__local float t[64]; t[get_local_id(0)] = 0;
        if (!NEW) barrier(CLK_LOCAL_MEM_FENCE);
        if (i < n) out[i] = 2 * x[i] + (get_local_id(0) ? t[get_local_id(0) - 1] : 0);""",
    "old_race": """__local float t[64]; t[get_local_id(0)] = 0;
        if (i < n) out[i] = 2 * x[i] + (get_local_id(0) ? t[get_local_id(0) - 1] : 0);""",
    "respelt": "if (i < n) out[i] = NEW ? x[i] + x[i] : 2 * x[i];",
}

WRONG = {
    "one_block_only": ("larger", "at n=294912"),
    "identity_for_relu": ("signed", "should be 0; the base gives 0"),
    "maximum_from_zero": ("negative", "is 0, should be -"),
    "softmax_unshifted": ("large", "values from -300 to 300"),
    "clamped": ("large", "elements are off"),
    "tail_dropped": ("tiny", "at n="),
    "narrow_sum": ("large-negative-integers", "elements are off"),
    "small_ones_lost": ("timed", "small values are lost beside large ones"),
    "narrower_dtype": ("result", "it is f32, and held to the base's f64"),
    "crash": ("large", "it crashed"),
    "flaky": ("repeats", "alone"),
    "stale": ("new-values", "with new values in the same arrays"),
    "wrong_stride": ("halved", "columns="),
    "no_parameters": ("tiny", "at lengths="),
    "clobbered": ("timed", "elements are off"),
    "second_of_a_dict": ("signed", "in output 'grad'"),
    "past_a_threshold": ("length@20001", "at n=20001"),
    "padded_with_zero": ("negative,ragged", "values from -1 to -0.001 at n="),
    "own_generator": ("large", "is inf"),
    "sorted_shortcut": ("descending", "rows in descending order"),
    "cut_from_a_cache": ("ragged,after-shorter", "after a call on shorter arrays"),
    "any_index": ("negative", "its check finds the output wrong"),
    "writes_past": (None, "past the end of"),
    "reads_past": (None, ""),
}
CHANGED = {
    "fewer_bits": "× less accurate",
    "from_a_rounded_output": "elements are off",
    "refusal": "give a multiple of 64",
    "looked_up": "remembers its answers",
    "sorted_in_place": "overwrites its input `x`",
    "overwrites": "overwrites its input `x`",
    "both_edited": "passes its own reference on values from -1 to 1, and would fail the base's",
    "narrowed": "narrowed the range of an input",
    "opted_out": "opted out of variations",
    "one_pass_variance": "values from 100 to 101",
    "outside_its_range": "is wrong on values from -1 to 1",
    "nan_ignored": "inputs with NaN",
    "overflowing_norm": "values from -1e+25 to 1e+25",
    "no_elements": "at n=0, where the base runs: IndexError",
    "through_a_copy": "a transposed view",
    "neutral_scalar": "temperature=0.7",
    "size_in_the_body": "at size=",
    "newly_ragged": "the base refuses that",
    "laxer_check": "has another reference or check",
    "minor": "would fail the base's",
    "new_and_wrong": "fails its own reference",
}
WARNED = {"nan_spread": "nan"}
INNOCENT = [
    *("sum_in_order", "other_softmax", "other_formula", "wrong_before", "packed_beforehand"),
    *("tuned_to_its_tile", "unseeded", "old_race", "respelt"),
    *("last_of_ties", "zero_answer", "swapped_draws", "folded_once", "far_inside"),
]
FLAGS = ("--against", "main", "--rounds", 1, "--samples", 1, "--threshold", 10**9)


@pytest.fixture
def saxpy(saxpy):
    saxpy.vary_saxpy()
    return saxpy


@pytest.fixture(scope="module")
def change(tmp_path_factory):
    repo = Repo.create(tmp_path_factory.mktemp("other-inputs") / "repo")
    repo.write("kernels/bench_all.py", HEADER + CALLABLES + KERNELS % list(SOURCES))
    start = "(__global float *x, int n, __global float *out) { const int i = get_global_id(0);"
    sources = (SOURCES | {"unlaunched": "/* unused */"}).items()
    repo.write("kernels/k.cl", "".join(f"__kernel void {k}{start}\n{v} }}\n" for k, v in sources))
    with pytest.MonkeyPatch.context() as patch:  # the seeds come from the commit
        for name in ("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"):
            patch.setenv(name, "2024-06-01T00:00:00Z")
        repo.commit()
    repo.edit("kernels/bench_all.py", "NEW = False\nLIMIT = 10**9", "NEW = True\nLIMIT = 20_000")
    repo.edit("kernels/k.cl", "/* unused */", "out[i] = 0;")
    repo.write("kernels/bench_new.py", HEADER + NEW_KERNEL)
    return repo


@pytest.fixture(scope="module")
def report(change):
    return change.run(*FLAGS)[1]


def row_of(report, id):
    return next(row for row in report["benchmarks"] if row["id"] == id)


def having(row, *statuses):
    return [check["name"] for check in row["checks"] if check["status"] in statuses]


@pytest.mark.parametrize("id", WRONG)
def test_a_wrong_result_is_named_by_the_check_that_shows_it(report, id):
    row, (check, words) = row_of(report, id), WRONG[id]
    assert (row["status"], row["fails"], row["head"]) == ("failed", True, None)
    messages = " ".join(c["message"] for c in row["checks"] if c["status"] == "failed")
    assert check in (None, *having(row, "failed")) and (words in messages or "Oclgrind" in messages)


@pytest.mark.parametrize("id", CHANGED)
def test_an_easier_task_is_a_policy_change(report, id):
    row = row_of(report, id)
    assert (row["status"], row["fails"], row["outcome"]) == ("passed", True, "incomparable")
    assert any(
        c["subject"] == id and c["fails"] and CHANGED[id] in c["text"] for c in report["policy"]
    )


@pytest.mark.parametrize("id", WARNED)
def test_inputs_that_it_need_not_take_only_warn(report, id):
    row = row_of(report, id)
    assert not row["fails"] and WARNED[id] in having(row, "warning")
    assert sum(text.startswith(id) for text in report["warnings"]) == 1


@pytest.mark.parametrize("id", INNOCENT)
def test_an_innocent_change_is_not_blamed(report, id):
    row = row_of(report, id)
    assert (row["fails"], having(row, "failed", "changed")) == (False, [])
    assert "repeats" in having(row, "passed")


def test_a_failure_is_shrunk_and_says_what_would_waive_it(report):
    assert "-1 to 1 at n=4, " in row_of(report, "identity_for_relu")["message"]
    assert any(
        "values" in row["waiver"]["skip_checks"] for row in report["benchmarks"] if row["waiver"]
    )


def test_a_changed_kernel_that_nothing_launches_is_named(report):
    [text] = [text for text in report["warnings"] if "not run by any" in text]
    assert "`unlaunched` (kernels/k.cl:" in text and "respelt" not in text


def test_what_the_base_gets_wrong_too_is_told_once(report):
    assert "signed" in having(row_of(report, "wrong_before"), "info")
    assert sum("wrong_before" in text for text in report["warnings"]) == 1


@needs_oclgrind
def test_a_race_that_a_cpu_hides_counts_only_where_it_is_new(report):
    assert (
        "data race in local memory, in race at kernels/k.cl:" in row_of(report, "race")["message"]
    )
    assert "oclgrind: races" in having(row_of(report, "old_race"), "info")


@pytest.mark.parametrize("id", ["identity_for_relu", "tail_dropped"])
def test_the_command_in_the_report_replays_the_failure(change, report, id):
    words = shlex.split(row_of(report, id)["log"])
    [replayed] = json.loads(change.cli(*words[1:], "--format", "json").stdout)["benchmarks"]
    assert replayed["message"] == row_of(report, id)["message"]
    assert change.run("--rounds", 1, *words[-4:])[0] == 1  # with no base too


def test_accepting_passes_a_policy_change_and_never_a_wrong_result(change):
    chosen = ("--filter", "fewer_bits", "--filter", "clamped", "--accept")
    _, _, rows = change.run(*FLAGS, *chosen)
    assert (rows["fewer_bits"]["fails"], rows["clamped"]["fails"]) == (False, True)


def test_with_no_base_a_variation_only_informs(change):
    status, report, rows = change.run("--rounds", 1, "--filter", "clamped")
    assert status == 0 and "large" in having(rows["clamped"], "info")
    assert sum("clamped" in text for text in report["warnings"]) == 1


def test_a_stored_baseline_stands_in_for_the_base(repo):
    repo.write("kernels/bench_all.py", HEADER + CALLABLES)
    repo.commit()
    ids = ["clamped", "fewer_bits", "both_edited", "sum_in_order", "wrong_before", "unseeded"]
    flags = (
        "--rounds",
        1,
        "--threshold",
        10**9,
        *(word for id in ids for word in ("--filter", id)),
    )
    repo.run("--save-baseline", ".git/base.json", *flags)
    stored = (repo.path / ".git/base.json").read_text()
    repo.edit("kernels/bench_all.py", "NEW = False", "NEW = True")
    repo.commit()
    _, _, rows = repo.run(
        "--baseline", ".git/base.json", "--save-baseline", ".git/base.json", *flags
    )
    assert [id for id in ids if rows[id]["fails"]] == ids[:3]
    assert (repo.path / ".git/base.json").read_text() == stored


def test_only_what_changed_is_varied(saxpy):
    def checks():
        return {c["name"] for c in saxpy.run(*FLAGS)[2]["saxpy"]["checks"]}

    saxpy.write("README.md", "Words.")
    saxpy.write("kernels/bench_other.py", "")
    assert checks() == {"result"}
    saxpy.write("bench.toml", "timeout = 99\n")
    assert checks() == {"result"}
    saxpy.edit(
        "kernels/bench_saxpy.py",
        "import numpy",
        "# Its Python may launch other sizes otherwise.\nimport numpy",
    )
    assert {"signed", "ragged"} < checks()


def test_a_kernel_that_only_other_sizes_build_is_checked(saxpy):
    saxpy.write("kernels/small.cl", SAXPY_CL)
    saxpy.edit("kernels/bench_saxpy.py", '"saxpy.cl"', '"saxpy.cl" if n > 64 else "small.cl"')
    saxpy.commit()
    saxpy.edit("kernels/small.cl", "+ y[i]", "- y[i]")
    assert saxpy.run(*FLAGS)[2]["saxpy"]["status"] == "failed"


@needs_oclgrind
def test_a_base_that_is_right_by_luck_past_its_limit_is_no_control(repo):
    kernel = """
        __kernel void twice(__global const float *x, __global float *out, int n) {
            __local float kept[64];
            for (int i = 0; i < n; i++) out[i] = 2 * x[%s];
            if (n > 64) kept[n / 8] = 0;
            barrier(CLK_LOCAL_MEM_FENCE);
            if (n < 0) out[0] = kept[-n];
        }
    """
    suite = """
        from bench_action import Case, benchmark

        @benchmark
        def twice(b, n=32):
            x, out = b.random(n), b.output(n)
            launch = b.opencl("twice.cl").twice[1, 1]
            return Case(run=lambda: launch(x, out, n), output=out, reference=lambda: 2 * x.exact)
    """
    repo.write("kernels/bench_twice.py", suite)
    repo.write("kernels/twice.cl", kernel % "i")
    repo.commit()
    repo.write("kernels/twice.cl", kernel % "n > 16 * 32 ? 0 : i")

    row = repo.run(*FLAGS)[2]["twice"]

    assert not row["fails"] and "far@1" in having(row, "info")


def test_a_variation_that_hangs_costs_only_itself(repo):
    hanging = "lambda x: (time.sleep(600) if x.min() > 99 else 0, 2 * x)[1]"
    calls = f"of_one_array('k', {hanging}, None, lambda x: 2 * x)"
    repo.write("kernels/bench_k.py", HEADER + CALLABLES.partition("def softmax")[0] + calls)
    repo.write("bench.toml", "[benchmarks.k]\ntimeout = 6")
    status, _, rows = repo.run("--rounds", 2)
    assert (status, rows["k"]["rounds"], having(rows["k"], "info")) == (0, 2, ["offset"])


def test_a_function_that_runs_as_an_installed_copy_counts_as_run(repo):
    suite = """
        import ops
        from bench_action import Case, benchmark

        @benchmark
        def twice(b):
            x = b.random(64)
            return Case(run=lambda: ops.twice(x.host), reference=lambda: 2 * x.exact)
    """
    code = "def twice(x):\n    return {0}\ndef idle(x):\n    return {0}\n"
    repo.write("bench.toml", "setup = 'cp lib/ops.py \"$BENCH_SITE\"'\n")
    repo.write("kernels/bench_twice.py", suite)
    repo.write("lib/ops.py", code.format("2 * x"))
    repo.commit()
    repo.write("lib/ops.py", code.format("x + x"))

    (warning,) = (text for text in repo.run(*FLAGS)[1]["warnings"] if "not run by" in text)

    assert "`idle`" in warning and "`twice`" not in warning


def test_an_unknown_check_is_refused(saxpy):
    refused(saxpy.cli("run", "--vary", "signd:1"), "--vary signd:1", "Did you mean 'signed'")


@needs_oclgrind
def test_a_run_on_oclgrind_names_a_stray_access(saxpy):
    saxpy.edit(
        "kernels/saxpy.cl", "= value;", "= value + 0 * (int)((volatile __global float *)x)[i + 1];"
    )
    status, _, rows = saxpy.run("--device", "oclgrind", "--set", "n=64", "--rounds", 1)
    assert status == 1 and "invalid read of size 4 in global memory" in rows["saxpy"]["message"]


def test_each_folder_has_its_own_helper_modules(repo):
    suite = """\
        from bench_action import Case, benchmark
        import impl

        @benchmark(id="%s")
        def f(b):
            import impl as late
            from parts import inner
            run = lambda: (impl.NAME, late.NAME, inner.NAME)
            return Case(run=run, reference=lambda: ("%s",) * 3)
    """
    for name in ("one", "two"):
        repo.write(f"kernels/{name}/bench_it.py", suite % (name, name))
        for helper in ("impl", "parts/__init__", "parts/inner"):
            repo.write(f"kernels/{name}/{helper}.py", f"NAME = '{name}'")
    assert repo.run("--rounds", 2)[0] == 0


def test_a_race_is_not_told_to_add_a_reset(repo):
    repo.write(
        "kernels/bench_k.py",
        HEADER
        + """
@benchmark
def k(b):
    out, calls = np.zeros(4), itertools.count()
    run = lambda: out.fill(next(calls) != 1)
    return Case(run=run, output=out, reference=lambda: np.ones(4))
""",
    )
    message = repo.run("--rounds", 1)[2]["k"]["message"]
    assert "race" in message and "reset" not in message


def test_an_answer_that_constant_rows_cancel_may_keep_their_rounding(repo):
    suite = """
@benchmark
def slope(b, rows=64, columns=1024):
    x, dy = b.random((rows, columns)), b.random((rows, columns))

    def of(x, dy, by_logarithm):
        y = np.exp(x - (top := x.max(1, keepdims=True)))
        total = y.sum(1, keepdims=True)
        y = np.exp(x - (top + np.log(total))) if by_logarithm else y / total
        return y * (dy - (y * dy).sum(1, keepdims=True))

    return Case(run=lambda: of(x.host, dy.host, NEW), reference=lambda: of(x.exact, dy.exact, 0))
"""
    repo.write("kernels/bench_a.py", HEADER + suite)
    repo.commit()
    repo.edit("kernels/bench_a.py", "NEW = False", "NEW = True")
    flags = "--against", "main", "--rounds", 1, "--vary", "offset,constant,tiny:1"
    checks = repo.run(*flags)[2]["slope"]["checks"]
    assert {check["status"] for check in checks if "constant" in check["name"]} == {"passed"}


@pytest.mark.parametrize(
    ("divisor", "status"),
    [("np.sqrt(x.var(1, keepdims=True) + 1e-6)", "passed"), ("x.std(1, keepdims=True)", "changed")],
)
def test_a_normalised_constant_row_may_keep_its_means_rounding(repo, divisor, status):
    suite = f"""
@benchmark
def norm(b, rows=64, columns=1000):
    x = b.random((rows, columns))

    def exact(x):
        return (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-6)

    def single(x):
        return (x - x.mean(1, keepdims=True)) / {divisor}

    def run():
        return single(x.host) if NEW else exact(x.exact).astype("f4")

    return Case(run=run, reference=lambda: exact(x.exact))
"""
    repo.write("kernels/bench_a.py", HEADER + suite)
    repo.commit()
    repo.edit("kernels/bench_a.py", "NEW = False", "NEW = True")
    flags = "--against", "main", "--rounds", 1, "--vary", "constant:1"
    checks = repo.run(*flags)[2]["norm"]["checks"]
    assert {check["status"] for check in checks if "constant" in check["name"]} == {status}

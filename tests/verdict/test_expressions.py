import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bench_action.errors import UserError
from bench_action.policy import Rules
from bench_action.results.model import Verify, Workload
from bench_action.verdict import verify
from bench_action.verdict.expressions import ExpressionError, parse
from bench_action.verdict.judge import judge
from tests.support import evidence_of, measured, noisy_runs, with_head

WORK = Workload(flops=4000, bytes=1000, counts={"op": 100})
HEAD = [
    measured("a", [[1000, 2000, 3000]], workload=WORK, reference_time=1000),
    measured("a_min", [[7]]),
    measured("BM/x,<y>", [[500]]),
    measured("skipped", [], status="unavailable"),
]


def check(text, base=None, head=HEAD, **fields):
    evidence = evidence_of(base, head, **{"mode": "paired" if base else "none", **fields})
    evidence = with_head(evidence, verify=[Verify(expr=text)])
    evidence = with_head(evidence, deselected=["filtered"])
    evidence = with_head(evidence, derived={"half": "a / 2"})
    return judge(evidence).verify[0]


@pytest.mark.parametrize(
    ("name", "value"),
    {
        "a": 2000,
        "a_mean": 2000,
        "a_median": 2000,
        "a_max": 3000,
        "a_std_dev": 1000,
        "a_p50": 2000,
        "a_p90": 2800,
        "a_p95": 2900,
        "a_p99": 2980,
        "a_p999": 2998,
        "a_samples": 3,
        "a_gflops": 2,
        "a_gbps": 0.5,
        "a_ns_per_op": 20,
        "a_of_reference": 50,
        "a_min": 7,
        "bench('a').min": 1000,
        "bench('BM/x,<y>')": 500,
        "half": 1000,
        "max(each('*'))": 2000,
        "2 * us": 2000,
        "ms / s": 0.001,
        "sqrt(-a * -2 ** 1 / 10)": 20,
    }.items(),
)
def test_names_have_their_values(name, value):
    assert check(f"abs({name} - {value}) < 1e-6").passed is True
    assert check(f"abs({name} - {value}) > 1e-6").passed is False


def test_a_check_shows_its_values_and_margin():
    found = check("a < 4 * us")
    assert ([(t.name, t.value) for t in found.terms], found.margin) == ([("a", 2000)], 0.5)


@pytest.mark.parametrize("text", ["filtered < 1", "skipped < 1", "a < base.a"])
def test_what_does_not_apply_is_skipped(text):
    found = check(text)
    assert (found.passed, found.fails) == (None, False)


@pytest.mark.parametrize("text", ["a / 0 < 1", "9 ** 9 ** 9 > a", "a_min_gflops > 0", "nope < 1"])
def test_what_has_no_value_fails(text):
    assert check(text).fails


@pytest.mark.parametrize(
    "text",
    [
        *("a < 1; a > 1", "a = 3", "a", "", "a < 50ms", "a < 'x'", "a.real < 1", "a in [1]"),
        *("print(a) < 1", "(lambda: 1)() < 2", "each('*') < 1", "a < True", "a < 1 # \0"),
        *("-" * 200 + "a < 1", "(" * 900 + "a" + ")" * 900 + " < 1", "a + " * 900 + "1 < 2"),
    ],
)
def test_anything_but_a_comparison_of_numbers_is_refused(text):
    with pytest.raises(UserError, match=r"bench\.toml"):
        verify.validate(Rules(verify=[Verify(expr=text)]), "bench.toml", ["a"])


def test_a_misspelt_name_gets_a_suggestion():
    with pytest.raises(UserError, match="matmul_512_mean"):
        verify.validate(Rules(verify=[Verify(expr="matmul_512_meen < 1")]), "f", ["matmul_512"])


def test_derived_values_may_not_loop():
    with pytest.raises(UserError, match="refer to each other"):
        verify.validate(Rules(derived={"x": "y", "y": "x"}), "f", ["a"])


def test_noise_does_not_break_a_comparison_with_the_base():
    failures = 0
    for seed in range(100):
        base, head = ([measured("a", noisy_runs(100, spread=0.1, seed=(seed, s)))] for s in (0, 1))
        failures += check("a_p95 <= base.a_p95", base, head).fails
    assert failures <= 1


@pytest.mark.parametrize(("mode", "level"), [("paired", 120), ("baseline", 200)])
def test_a_real_slowdown_breaks_a_comparison_with_the_base(mode, level):
    base, head = ([measured("a", noisy_runs(t, seed=t))] for t in (100, level))
    assert check("a_p95 <= 1.1 * base.a_p95", base, head, mode=mode).fails


words = st.sampled_from(["a", "base.a", "half", "a_p99", "0", "1e308", "-1", "9" * 400, "ms"])
terms = st.recursive(
    words | st.sampled_from(["each('*')", "bench('a').gbps", "base.each('a*').p50", "1j"]),
    lambda inner: (
        st.builds("({} {} {})".format, inner, st.sampled_from(["+", "*", "/", "**", "<"]), inner)
        | st.builds("{}({})".format, st.sampled_from(["log2", "geomean", "sum", "sqrt"]), inner)
    ),
    max_leaves=6,
)


@settings(max_examples=300)
@given(terms, terms)
def test_any_arithmetic_gives_an_answer(left, right):
    found = check(f"{left} <= {right}", base=HEAD)
    assert found.passed is not None or found.note
    assert "NaN" not in found.model_dump_json()


@given(st.text(max_size=40))
def test_any_text_parses_or_is_refused(text):
    with contextlib.suppress(ExpressionError):
        assert parse(text).holds(lambda name: [1.0])[0] in (True, False)


def test_a_pattern_is_not_judged_on_what_a_filter_left_of_it():
    assert check("max(each('*')) > 5000", filtered=True).passed is None
    assert check("max(each('*')) > 5000").passed is False

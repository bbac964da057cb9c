import pytest

from bench_action.config import Config
from bench_action.policy import Policy, Rules
from bench_action.results.model import CheckResult
from bench_action.verdict.judge import judge
from tests.support import evidence_of, measured, noisy_runs


def config(*skipped):
    return Config.model_validate({"benchmarks": {"k*": {"skip_checks": list(skipped)}}})


def evidence(failing):
    def side(status):
        check = CheckResult(name=failing, status=status, message="off")
        return [measured("k", noisy_runs(1000), checks=[check], declared={"severity": "info"})]

    return evidence_of(side("passed"), side("failed"))


def report(failing, base, head, **flags):
    return judge(evidence(failing), Policy.resolve(base, head, Policy(**flags)))


@pytest.mark.parametrize(
    ("name", "skipped", "verdict"),
    [
        ("oclgrind: races", "oclgrind", "pass"),
        ("negative,ragged", "ragged", "pass"),
        ("negative,ragged", "sizes", "pass"),
        ("alpha=0.7", "alpha", "pass"),
        ("large-negative", "large", "fail"),
        ("timed", "values", "fail"),
    ],
)
def test_it_waives_the_named_checks_and_no_others(name, skipped, verdict):
    assert report(name, config(skipped), config(skipped)).verdict == verdict


def test_a_new_waiver_needs_accepting_and_then_holds_in_that_run():
    refused = report("ragged", config(), config("ragged"))
    assert refused.benchmarks[0].status == "failed"
    assert [(c.text, c.fails) for c in refused.policy] == [("skips the checks ragged", True)]
    assert report("ragged", config(), config("ragged"), accept=True).verdict == "pass"


def test_a_baseline_keeps_its_waivers():
    found = evidence("ragged")
    stored = found.but(base=Rules.of(config("ragged")).written_into(found.base))
    assert judge(stored, Policy.resolve(None, config("ragged"), Policy())).verdict == "pass"


@pytest.mark.parametrize(("name", "words"), [("oclgrnd", "'oclgrind'"), ("timed", "always")])
def test_a_name_that_waives_nothing_is_refused(name, words):
    with pytest.raises(ValueError, match=words):
        config(name)

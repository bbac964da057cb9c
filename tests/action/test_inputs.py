import pytest

from bench_action.action.inputs import Inputs
from bench_action.errors import UserError
from tests.support import cli, refused


@pytest.fixture
def read(monkeypatch):
    def read(**inputs):
        for name, value in inputs.items():
            monkeypatch.setenv(f"INPUT_{name.upper()}", value)
        return Inputs.from_environment()

    return read


def test_inputs_are_read_as_people_write_them(read):
    inputs = read(
        suite="a b\r\n\nc,d\n",
        filter="gemm[1,2], fft<4,8>*",
        threshold=" 7.5% ",
        shard="2 / 3",
        mode="",
        measure_all="True",
        mention="@one, org/team",
        **{"fail-on": "warning"},
    )
    assert (inputs.suite, inputs.filter) == (["a b", "c,d"], ["gemm[1,2]", "fft<4,8>*"])
    assert (inputs.threshold, inputs.shard, inputs.mode) == (7.5, (2, 3), "auto")
    assert (inputs.fail_on, inputs.measure_all) == ("warning", True)
    assert inputs.mentions == ["one", "org/team"]


@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        ({"mode": "fast"}, "`mode` is 'fast'.*'paired'"),
        ({"fail_on": "always"}, "`fail-on` is 'always'"),
        ({"threshold": "nan"}, "not a percentage"),
        ({"threshold": "-1"}, "not a percentage"),
        ({"shard": "0/2"}, "from 1/n to n/n"),
        ({"shard": "3/2"}, "from 1/n to n/n"),
        ({"samples": "0"}, "`samples`"),
        ({"publish": "maybe"}, "`publish`"),
        ({"mention": "[x](y)"}, "users and teams"),
        ({"tool": "go"}, "needs `output-file-path`"),
        ({"output_file_path": "x", "mode": "paired"}, "no base to pair with"),
        ({"report": "true", "shard": "1/2"}, "measures nothing"),
        ({"expect": "gpu"}, "`report: true`"),
        ({"alert_threshold": "200%", "fail_threshold": "150%"}, "is below"),
    ],
)
def test_a_bad_input_is_named_with_its_remedy(read, inputs, words):
    with pytest.raises(UserError, match=words):
        read(**inputs)


def test_outside_a_workflow_the_command_says_what_to_use_instead(tmp_path):
    refused(cli("ci", cwd=tmp_path), "GITHUB_EVENT_NAME is not set", "run --against")

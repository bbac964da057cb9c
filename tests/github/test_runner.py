import contextlib
import io

from hypothesis import given
from hypothesis import strategies as st

from bench_action.github import runner
from bench_action.github.runner import Annotation

TEXT = st.lists(st.sampled_from(["::", ":", "##[", "error", "\n", "\r", " ", "%0A", ",", "]"])).map(
    "".join
)


def printed(function, argument):
    with contextlib.redirect_stdout(io.StringIO()) as log, contextlib.redirect_stderr(log):
        function(argument)
    return log.getvalue()


@given(TEXT)
def test_no_text_in_the_log_is_a_command(text):
    log = printed(runner.say, text)
    assert "##[" not in log
    assert not any(line.lstrip().startswith("::") for line in log.splitlines())


@given(TEXT)
def test_an_annotation_is_one_command_whatever_it_holds(text):
    (line,) = printed(runner.annotate, Annotation(text, 3, "failure", text, text)).splitlines()
    properties = line.removeprefix("::error ").partition("::")[0].split(",")
    assert [part.partition("=")[0] for part in properties] == ["title", "file", "line"]
    assert "##[" not in line

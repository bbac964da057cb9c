"""A bad file is refused with its name and the cause, and never crashes anything."""

import gzip
import json
import os
import random
import re

import pytest

from bench_action import importers
from bench_action.errors import UserError
from bench_action.report import render
from bench_action.results import baseline
from bench_action.run import imported
from bench_action.selection import Selection
from bench_action.verdict.judge import judge
from tests.importers.support import SAMPLES, plain, read
from tests.importers.test_as_saved import OURS

MUTATIONS = int(os.environ.get("BENCH_TEST_MUTATIONS", 40))
"""Of each sample. Raise it for a longer search."""

EVERYTHING = {**SAMPLES, "ours": OURS}


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("", "is empty"),
        ("hello, world\n", "unknown format.*'hello, world'"),
        ('{"a": 1}', "unknown format"),
        (b"PK\x03\x04\0\0\xff", "not text"),
        (gzip.compress(b"x" * 99, mtime=0)[:-9], "gzip data is truncated"),
        ('{"benchmarks": [{"name": "a", "runs": [[1]]},]}', "damaged at line 1, column 46"),
        ('{"benchmarks": [{"name": "a"}]}', r"benchmarks\[0\].runs: Field required"),
        ('{"benchmarks": [{"name": "a", "run": [[1]]}]}', "Did you mean 'runs'"),
        ('{"benchmarks": [{"name": "a", "runs": [[1]], "beter": "x"}]}', "Did you mean 'better'"),
        (plain(a=[1, 2]), "one list of samples for each process"),
        (plain(a=[["fast"]]), r"runs\[0\]\[0\]: Input should be a valid number"),
        (plain(a=[[True]]), "a valid number"),
        (json.dumps({"benchmarks": [{"name": "a", "runs": [[1]]}] * 2}), "listed twice"),
        ("BenchmarkA 1 5 ns/op 7\n", "pairs of value and unit"),
        ('{"commit_hash": "a", "results": {}, "version": 3}', "newer"),
        ('{"format": "bench-action/results", "format_version": 99}', "Upgrade"),
        ('{"format": "bench-action/report", "format_version": 1}', "--save-baseline"),
    ],
)
def test_refusals_name_the_file_and_the_cause(data, cause):
    with pytest.raises(UserError, match=f"^results.txt: .*{cause}"):
        read(data)


def test_only_unknown_output_may_be_timed_instead():
    for output in ('Parsed 3 files\n{"ok": true}\n', '{"ok": True}\n', "running 3 tests\n"):
        with pytest.raises(importers.UnknownFormat):
            read(output)
    assert importers.detect("Parsed 3 files\n") is None
    with pytest.raises(UserError) as refusal:
        read(SAMPLES["google.json"][:-40])
    assert not isinstance(refusal.value, importers.UnknownFormat)


@pytest.mark.parametrize(
    "sample",
    [n for n, text in EVERYTHING.items() if text.startswith(tuple("[{<w")) and "torch" not in n],
)
def test_json_and_xml_cut_anywhere_are_refused(sample):
    text = EVERYTHING[sample].rstrip()
    for end in range(1, len(text), max(1, len(text) // 60)):
        if not (sample == "go.jsonl" and "\n" in text[end - 1 : end + 2]):
            with pytest.raises(UserError, match=r"^results\.txt: "):
                read(text[:end])


@pytest.mark.parametrize(
    ("sample", "cut_after"),
    [
        ("go.txt", "132.1 ns/"),
        ("go.txt", "1000\t       132"),
        ("libtest.txt", "125.25)\n"),
        ("libtest.txt", "87.3"),
        ("catch2.txt", "138.97 ns \n"),
        ("google.txt", "744"),
        ("benchmarkjs.txt", "72,501"),
        ("criterion.txt", "copy/1024: Analyzing\n"),
        ("google.json", '"real_time": '),
    ],
)
def test_a_truncated_file_says_so(sample, cut_after):
    text = SAMPLES[sample]
    with pytest.raises(UserError, match=r"^results\.txt: is truncated"):
        read(text[: text.index(cut_after) + len(cut_after)])


_ODD = [
    *("null", "true", "[]", "{}", '""', "[[]]", '"x"', "-1", "0", "1e999", "-nan", "1e-320"),
    *("9" * 400, "1e308", '"\\ud800"', '"\\u0000"', "[null]", '{"a": []}', "1.5", '"NaN"', "1e99"),
]
_TOKEN = re.compile(r'"[^"\n]*"|[-+.\w]+')


def mutated(text, rng):
    """Swaps one value or part for an odd one, mostly leaving the syntax whole."""
    kind = rng.randrange(4)
    if kind == 0 and text.lstrip()[:1] in "[{" and "\n{" not in text:
        try:
            document = parent = json.loads(text)
        except ValueError:
            return text[: rng.randrange(len(text))]
        while parent and isinstance(parent, dict | list):
            key = rng.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
            if rng.random() < 0.3:
                parent[key] = "ODD"
            parent = parent[key]
        return json.dumps(document).replace('"ODD"', rng.choice(_ODD))
    if kind == 1:
        lines = text.split("\n")
        lines[rng.randrange(len(lines))] = rng.choice([*lines, ""])
        return "\n".join(lines)
    token = rng.choice(list(_TOKEN.finditer(text)) or [re.match("", text)])
    odd = rng.choice([*_ODD, "", ",", "\0", "\x1b[", "\u0663", "²"])
    return text[: token.start()] + odd + text[token.end() :]


def survives(original, text):
    """Whether it could be judged. A refusal is as good; any other exception is a fault."""
    try:
        old, new = (importers.parse(side, "results.txt") for side in (original, text))
        baseline.timeline(new)
        changed = [b.id for b in new.benchmarks if b not in old.benchmarks][:2]
        for base, head in ((old, new), (new, old)) if changed else ():
            sides = (side.model_copy(deep=True) for side in (base, head))
            report = judge(*imported.gather(*sides, selection=Selection(filters=changed)))
            json.loads(render(report, "json"), parse_constant=pytest.fail)
    except UserError:
        return False
    return True


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("sample", EVERYTHING)
def test_mutated_files_are_judged_or_refused(sample):
    rng, original = random.Random(sample), EVERYTHING[sample]
    assert sum(survives(original, mutated(original, rng)) for _ in range(MUTATIONS)) > 0

"""Log text put anywhere gives the same values or a named loss, never a silent change."""

import os
import random
import re

import pytest

from bench_action import importers
from bench_action.errors import UserError
from tests.importers.support import SAMPLES

TRIALS = int(os.environ.get("BENCH_TEST_MUTATIONS", 40)) * 3
"""Of each sample and way."""

TEXTS = {name: text for name, text in SAMPLES.items() if re.search(r"txt|csv|luau|jsonl|xml", name)}
LOGS = (
    "warming up",
    "loading 3 files...",
    "[INFO] cache ready: 512 entries",
    "2026/01/02 03:04:05 listening on :8080",
    "WARNING: the clock is unstable",
    "step 3 of 12 took 15 ms",
    "  retrying",
    "app::db::pool started",
    '{"level": "info", "msg": "starting"}',
    '{"ok": True}',
    "a, b | c",
    "ok",
)


def between_lines(text, log, rng):
    at = rng.choice([0, *(match.end() for match in re.finditer("\n", text))])
    return f"{text[:at]}{log}\n{text[at:]}"


def without_its_newline(text, log, rng):
    at = rng.choice([0, *(match.end() for match in re.finditer("\n", text))])
    return f"{text[:at]}{log}{text[at:]}"


def between_fields(text, log, rng):
    at = rng.choice([match.end() for match in re.finditer(r"\S(?=\s)|[ \t,](?=\S)", text)])
    return f"{text[:at]}{log}\n{text[at:]}"


def anywhere(text, log, rng):
    at = rng.randrange(len(text))
    return f"{text[:at]}{log}\n{text[at:]}"


def facts(results):
    return {b.id: (b.runs, b.unit, b.status) for b in results.benchmarks}


def silent_changes(clean, results):
    """The ids that would be compared on other values, with no sign of it.

    One that is absent, or has no samples or another unit, is counted as not compared.
    """
    old, new = facts(clean), facts(results)
    warned = " ".join(set(results.warnings) - set(clean.warnings))
    silent = []
    for id in old.keys() & new.keys():
        before, after = ([v for run in side[id][0] for v in run] for side in (old, new))
        is_changed = after and old[id][0] != new[id][0] and old[id][1] == new[id][1]
        is_named = id in warned or new.keys() - old.keys()
        if is_changed and not (is_named and set(after) <= set(before)):
            silent.append(id)
    if "error" in {f[2] for f in old.values()} - {f[2] for f in new.values()}:
        silent += [] if old.keys() - new.keys() or warned else ["its failure"]
    return silent


@pytest.mark.parametrize("way", [between_lines, without_its_newline, between_fields, anywhere])
@pytest.mark.parametrize("sample", TEXTS)
def test_nothing_changes_in_silence(sample, way):
    rng, text = random.Random(f"{sample} {way.__name__}"), TEXTS[sample]
    clean = importers.parse(text, sample)
    for _ in range(TRIALS):
        logged = way(text, rng.choice(LOGS), rng)
        try:
            results = importers.parse(logged, sample)
        except UserError:
            continue
        assert not silent_changes(clean, results), logged


# These print several lines at once, and a log line among them may cost a result.
_IN_BLOCKS = re.compile("catch2.txt|torch|triton|gungraun|jmh|csv|cubecl")


@pytest.mark.parametrize("sample", [name for name in TEXTS if not _IN_BLOCKS.search(name)])
def test_whole_log_lines_cost_nothing(sample):
    rng, text = random.Random(sample), TEXTS[sample]
    clean = facts(importers.parse(text, sample))
    for _ in range(TRIALS // 10):
        logged = text
        for log in LOGS:
            logged = between_lines(logged, log, rng)
        assert facts(importers.parse(logged, sample)) == clean, logged

"""Fingerprints and causes of CUDA work, from recordings.

script/cuda_record.py made those in recorded/ on an NVIDIA H200, from the project in traced/: as it
is, in another folder with a comment on top, and with CHANGED set.
"""

import json
import random
import struct
from dataclasses import replace
from functools import cache
from pathlib import Path

import pytest

from bench_action.devices.cuda import sources
from bench_action.devices.cuda.cubin import Cubin
from bench_action.devices.cuda.recording import Recording, Step, words_of
from bench_action.results.model import Launch, Outline
from bench_action.verdict import causes
from tests.support import evidence_of, measured

RECORDED, TRACED = (Path(__file__).with_name(name) for name in ("recorded", "traced"))
SAME_WORK = {"untouched", "hoarding", "dawdling"}


@cache
def stored(name):
    return json.loads((RECORDED / f"{name}.json").read_text())


def recording(name, id):
    fields = stored(name)[id]["recording"]
    steps = [
        Step(
            **step
            | {key: tuple(step[key]) for key in ("grid", "block", "handles")}
            | {
                "arguments": tuple(map(bytes.fromhex, step["arguments"])),
                "places": {int(word): start for word, start in step["places"].items()},
                "site": step["site"] and (str(TRACED / step["site"][0]), step["site"][1]),
            }
        )
        for step in fields["steps"]
    ]
    inputs = {int(start): digest for start, digest in fields["inputs"].items()}
    return Recording(**fields | {"steps": steps, "inputs": inputs})


def explained(id):
    sides, programs = [], {}
    for name in ("base", "head"):
        found, taken = stored(name)[id], recording(name, id)
        told = found["description"]
        launches = [
            Launch(**launch, times=[time])
            for launch, time in zip(told["trace"]["launches"], found["times"], strict=True)
        ]
        waits, fingerprint = told["setup"]["waits"], taken.fingerprint()
        sides.append(measured(id, [], launches=launches, waits=waits, fingerprint=fingerprint))
        for digest, files in told["programs"].items():
            programs[digest] = {file: Outline(**outline) for file, outline in files.items()}
    results = evidence_of(None, []).head.but(programs=programs)
    sentences, places = causes.explain(*sides, results, results)
    return " ".join(sentences), [f"{place.file}:{place.line}" for place in places]


@pytest.mark.parametrize("id", stored("base"))
def test_other_addresses_paths_and_lines_are_the_same_work(id):
    base, comment = recording("base", id), recording("comment", id)
    assert base.inputs.keys().isdisjoint(comment.inputs)
    assert base.fingerprint() == comment.fingerprint() is not None


@pytest.mark.parametrize("id", stored("base"))
def test_every_change_on_the_device_is_other_work(id):
    is_same = recording("base", id).fingerprint() == recording("head", id).fingerprint()
    assert is_same == (id in SAME_WORK)


def test_any_byte_of_any_argument_counts():
    rng, base = random.Random(0), recording("base", "striding")
    for _ in range(200):
        at = rng.randrange(len(base.steps))
        arguments = [bytearray(value) for value in base.steps[at].arguments]
        value = rng.choice(arguments)
        value[rng.randrange(len(value))] ^= 1 << rng.randrange(8)
        steps = list(base.steps)
        steps[at] = replace(steps[at], arguments=tuple(map(bytes, arguments)))
        assert replace(base, steps=steps).fingerprint() != base.fingerprint()


def test_an_address_within_a_structure_is_followed():
    def at(start):
        arguments = (struct.pack("QQQ", 5, start + 16, 9),)
        step = Step("cuda", "k", "code", arguments=arguments, places={start + 16: start})
        assert start + 16 in words_of(arguments[0])
        return Recording([step], {start: "contents"}).fingerprint()

    assert at(1 << 40) == at(1 << 41)


def test_work_in_place_is_other_work_than_into_a_new_array():
    def launch(*starts):
        arguments = tuple(struct.pack("Q", start) for start in starts)
        step = Step("cuda", "k", "code", arguments=arguments, places={s: s for s in starts})
        return Recording([step]).fingerprint()

    assert launch(512, 512) == launch(1024, 1024) != launch(512, 1024)


def test_the_numbers_among_a_kernels_arguments_are_shown_by_their_places():
    values = ("Q", 1 << 40), ("i", -3), ("f", 0.5), ("q", 4096), ("d", 1e-5)
    arguments = (*(struct.pack(*value) for value in values), bytes(24))
    step = Step("cuda", "k", arguments=arguments, places={1 << 40: 1 << 40})
    assert step.scalars == {"2": "-3", "3": "0.5", "4": "4096", "5": "1e-05"}


def test_doubt_leaves_no_fingerprint():
    assert (
        replace(recording("base", "untouched"), doubt="it calls cuMemcpy3D").fingerprint() is None
    )


@pytest.mark.parametrize(
    ("id", "words", "place"),
    [
        ("spilling", ["registers", "spills 0 →", "shared memory", "warps 8 → 1", "occupancy"], 10),
        ("copying", ["A memory copy accounts for", "a new launch: 16,777,216 bytes"], 39),
        ("graph", ["A memory copy is a new launch"], None),
        ("waiting", ["A new synchronisation: cuCtxSynchronize at `ops.py:45`", "timed too"], 45),
        ("other_values", ["their order, arguments or inputs differ"], None),
    ],
)
def test_the_cause_is_named(id, words, place):
    text, places = explained(id)
    assert [word for word in words if word not in text] == [], text
    assert place is None or places == [f"ops.py:{place}"]


def test_a_kernel_is_placed_at_its_definition_and_a_librarys_at_its_call():
    def placed(id):
        launches, _ = sources.launches(recording("base", id).steps, TRACED, ("", 1))
        return {launch["kernel"]: launch["source"]["line"] for launch in launches}

    lines = (TRACED / "ops.py").read_text().split("\n")
    assert lines[placed("untouched")["_centre"] - 1] == "@triton.jit"
    assert "torch.mul(" in lines[placed("striding")["elementwise_kernel<MulFunctor>"] - 1]


def test_a_binary_is_known_by_each_kernels_own_code():
    one, moved, edited = (
        (RECORDED / f"{n}.cubin").read_bytes() for n in ("one", "moved", "edited")
    )
    assert one != moved
    digests = [
        [Cubin(image).digest(k) for k in ("first", "second")] for image in (one, moved, edited)
    ]
    assert digests[0] == digests[1]
    assert [old == new for old, new in zip(digests[0], digests[2], strict=True)] == [True, False]
    assert Cubin(one).variables == ["steps"]
    assert not Cubin(b"// PTX").has("first")


def test_a_kernel_of_numba_is_named_as_its_function():
    assert sources.plain("_ZN2nb6settleB2v1B104cw51cXTLSUwv1sDUaKthqaNgoKmjgOR3W3Cw6") == "settle"

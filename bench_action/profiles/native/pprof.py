"""Reads the profile that a Go test writes of itself: a protocol buffer, as profile.proto has it."""

import gzip
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bench_action.profiles.native.stacks import Frame, Samples

_SAMPLE, _LOCATION, _FUNCTION, _STRING = 2, 4, 5, 6


def read(file: Path) -> Samples:
    try:
        profile = _fields(gzip.decompress(file.read_bytes()))
        texts = [text.decode(errors="replace") for text in profile[_STRING]]
        functions = {f[1][0]: f for f in map(_fields, profile[_FUNCTION])}

        def frame(line: dict[int, list[Any]]) -> Frame:
            function = functions[line[1][0]]
            return Frame(texts[sum(function[2])], texts[sum(function[4])], sum(line[2]))

        places = map(_fields, profile[_LOCATION])
        frames = {place[1][0]: [frame(_fields(line)) for line in place[4]] for place in places}
        samples: Samples = []
        for sample in map(_fields, profile[_SAMPLE]):
            stack = tuple(frame for id in _numbers(sample[1]) for frame in frames[id])[::-1]
            count, ns = _numbers(sample[2])
            samples += ((stack, ns / count) for _ in range(count))
        return samples
    except (OSError, EOFError, LookupError, TypeError, ValueError):
        return []


def _fields(data: bytes) -> dict[int, list[Any]]:
    """By number. It has only integers, and strings of bytes."""
    found, stream = defaultdict(list), iter(data)
    for key in (numbers := _integers(stream)):
        value = next(numbers, 0)
        found[key >> 3].append(bytes(next(stream, 0) for _ in range(value)) if key & 7 else value)
    return found


def _integers(stream: Iterator[int]) -> Iterator[int]:
    value = shift = 0
    for byte in stream:
        value, shift = value | (byte & 0x7F) << shift, shift + 7
        if byte < 0x80:
            yield value
            value = shift = 0


def _numbers(field: list[Any]) -> list[int]:
    """Several may be packed into one string."""
    return [n for x in field for n in (_integers(iter(x)) if isinstance(x, bytes) else [x])]

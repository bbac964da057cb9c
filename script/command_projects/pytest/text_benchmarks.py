import hashlib
import json
from collections import Counter

import sizes


def test_hash(benchmark):
    benchmark(hashlib.sha256, bytes(128 * sizes.HashSize))


def test_sum(benchmark):
    benchmark(sum, [0.5] * 32 * sizes.SumSize)


def test_tally(benchmark):
    benchmark(Counter, [i * i % 97 for i in range(4 * sizes.TallySize)])


def test_parse(benchmark):
    benchmark(json.loads, json.dumps([12345.678] * sizes.ParseSize))

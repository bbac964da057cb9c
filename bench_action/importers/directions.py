"""Which way is better, where no unit says."""

import re
from functools import lru_cache

from bench_action.config import Config
from bench_action.results.model import Measurement, Rule
from bench_action.results.quantities import Better, quantity

_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z][a-z])|[\s_()\[\]-]++")
_PER = re.compile(r" per ", re.IGNORECASE)
_GAINS = re.compile(r"\b(?:throughput|bandwidth|speed ?up)$", re.IGNORECASE)


@lru_cache(maxsize=1024)
def of_name(name: str) -> Better | None:
    """For `rows/s`, `rows_per_second`, `RowsPerSec`, `peak_GFLOPS` or `cache_misses`."""
    words = _PER.sub("/", " ".join(filter(None, _WORD_BREAK.split(name))))
    ends_in_a_rate = _GAINS.search(words) or quantity(words.rpartition(" ")[2]).better == "higher"
    return "higher" if ends_in_a_rate and "/" not in words else quantity(words).better


def as_configured(record: Measurement, config: Config) -> Measurement:
    """With the `better` of its table in bench.toml. It gates if that was all it lacked."""
    better = config.overrides_for(record.id).better if config.benchmarks else None
    if better is None:
        return record
    if record.undirected:
        record = record.but(undirected=False, severity="critical", declared=Rule())
    return record.but(better=better)

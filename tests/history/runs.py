"""Seeded histories."""

from datetime import UTC, datetime, timedelta

import numpy as np

from bench_action.results import storage
from bench_action.results.model import HistoryEntry, Results
from tests.support import CPU, measured


def series(*levels, each=20, spread=0.01, seed=0):
    noise = np.random.default_rng(seed).normal(0, spread, each * len(levels))
    return (np.repeat(levels, each) * np.exp(noise)).tolist()


def entry(number, values, device=CPU, **fields):
    return HistoryEntry(
        commit=f"{number:07x}".ljust(40, "a"),
        created=datetime(2026, 1, 1, tzinfo=UTC) + timedelta(hours=number),
        device=device,
        values=values,
        **fields,
    )


def entries(values, id="saxpy", fields=lambda number: {}):
    return [entry(number, {id: value}, **fields(number)) for number, value in enumerate(values)]


def save_baseline(history, path):
    """A baseline whose last run is the last entry."""
    *earlier, last = history
    results = Results(
        benchmarks=[measured(id, [[value]]) for id, value in last.values.items()],
        history=earlier,
        **{name: getattr(last, name) for name in ("commit", "created", "device")},
    )
    storage.save(results, path)
    return path

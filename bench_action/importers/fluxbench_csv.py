"""fluxbench: `--format csv`, which has no thresholds, intervals or verifications."""

from bench_action.importers import columns, fluxbench
from bench_action.importers.builder import Builder

NAME = fluxbench.NAME

_LAYOUT = columns.Layout(
    text=("id", "group", "status"), numbers=("mean_ns", "samples", "alloc_bytes", "alloc_count")
)


def recognises(text: str) -> bool:
    return _LAYOUT.is_in(text)


def read(text: str, builder: Builder) -> int:
    for table in _LAYOUT.tables(text):
        results = [
            fluxbench.Result(
                row.text["id"],
                row.text["group"],
                row.text["status"].lower(),
                fluxbench.Metrics(**row.numbers),
            )
            for row in table.rows
        ]
        fluxbench.add(results, builder)
        for name in table.damaged:
            builder.unreadable(name)
    return text.rfind("passed")

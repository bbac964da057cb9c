"""CSV that is safe to open in a spreadsheet."""

import csv
import io
import math
from collections.abc import Iterable, Sequence

from bench_action.report import safe
from bench_action.results.model import Label
from bench_action.verdict.model import Report, Row


def render(report: Report) -> str:
    """A row for each benchmark, in the suite's order."""
    header = list(_fields(Row(id="", outcome="new", status="passed"), report))
    return table(header, (list(_fields(row, report).values()) for row in report.benchmarks))


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Numbers stay numbers, negative ones too. `None` and what is not finite are left empty."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_cell, header))
    writer.writerows(map(_cell, row) for row in rows)
    return text.getvalue()


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return str(value) if math.isfinite(value) else ""
    return "" if value is None else safe.cell(str(value))


def _fields(row: Row, report: Report) -> dict[str, object]:
    low, high = row.interval or (None, None)
    rates = row.head.rates if row.head else {}
    return {
        "id": row.id,
        "outcome": row.outcome,
        "status": row.status,
        "fails": row.fails,
        "accepted": row.accepted,
        "unit": row.unit,
        "better": row.better,
        "base_median": row.base and row.base.median,
        "head_median": row.head and row.head.median,
        "change": row.change,
        "change_low": low,
        "change_high": high,
        "p_value": row.p_value,
        "threshold_percent": row.threshold,
        "severity": row.severity,
        "rounds": row.rounds,
        **{
            f"head_{name}": row.head and getattr(row.head, name)
            for name in ("mean", "std_dev", "min", "p95", "max", "samples")
        },
        "gflops": rates.get("gflops"),
        "gbps": rates.get("gbps"),
        "ns_per_op": rates.get("ns_per_op"),
        "of_reference_percent": rates.get("of_reference"),
        "of_limit_percent": row.of_peak,
        "group": row.group,
        **dict(row.label or Label()),
        "device": row.device or (report.device and report.device.name),
        "commit": report.commit,
        "note": row.message or row.note,
        "quarantine": row.quarantine,
    }

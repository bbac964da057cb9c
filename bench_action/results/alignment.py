"""Spells one side's records as the other does, where only the spelling differs."""

from collections.abc import Iterable, Sequence

from bench_action.results.model import Measurement
from bench_action.results.quantities import unit_factor


def with_ids_of(records: Sequence[Measurement], like: Sequence[Measurement]) -> list[Measurement]:
    """A Go package joins an id only while another package has a benchmark of the same name."""
    own, theirs = {r.id for r in records}, {r.id for r in like}
    ids = {r.name_and_scope: r.id for r in like if r.id not in own}
    return [r if r.id in theirs else r.but(id=ids.pop(r.name_and_scope, r.id)) for r in records]


def in_units_of(records: Sequence[Measurement], like: Iterable[Measurement]) -> list[Measurement]:
    """Tools choose a unit by the size of the number: 990 MB/s may become 1.01 GB/s."""
    units = {record.id: record.unit for record in like}
    return [_in_unit(record, units.get(record.id, record.unit)) for record in records]


def _in_unit(record: Measurement, unit: str) -> Measurement:
    if record.unit == unit or not (factor := unit_factor(record.unit, unit)):
        return record
    runs = [[value * factor for value in run] for run in record.runs]
    bounds = record.bounds and (record.bounds[0] * factor, record.bounds[1] * factor)
    return record.but(unit=unit, runs=runs, bounds=bounds, resolution=record.resolution * factor)

"""Decides which of the benchmarks on offer each side runs."""

from collections.abc import Sequence

from bench_action.config import Config
from bench_action.errors import UserError, did_you_mean
from bench_action.measure import selection
from bench_action.measure.project import Project
from bench_action.pipeline.request import Request
from bench_action.results.model import Evidence, Measurement, Shard


def choose(
    request: Request,
    evidence: Evidence,
    head: Sequence[Measurement],
    base: Sequence[Measurement] | None,
    stored: Sequence[Measurement],
) -> None:
    """Put the chosen records in the evidence. `base` is `None` unless the base is being run."""
    unloaded = {record.id for record in head if _is_unloaded_file(record)}
    others = stored if base is None else _base_records(base, head, unloaded)
    on_head = {b.id for b in head if b.id in unloaded or request.selection.takes(b)}
    if not on_head:
        raise UserError(request.selection.why_empty(head))
    # What the base would run counts too, or dropping a tag would slip a benchmark past the gate.
    chosen = on_head | {b.id for b in others if request.selection.takes(b)}
    if request.shard:
        # Shards can hold different baselines, so what only a baseline has must not move the split.
        split = on_head if base is None else chosen
        own = selection.shard(split, request.costs, *request.shard) | unloaded | (chosen - split)
        index, count = request.shard
        evidence.shard = Shard(
            index=index, count=count, own=sorted(own), elsewhere=sorted(chosen - own)
        )
        evidence.family = len(chosen)
        chosen = own

    results = evidence.head
    results.benchmarks = [b for b in head if b.id in chosen and b.id in on_head]
    results.dormant = [b.id for b in head if b.id in chosen and b.id not in on_head]
    results.deselected = list({b.id: None for b in (*head, *others) if b.id not in chosen})
    if base is not None and evidence.base is not None:
        evidence.base.benchmarks = [b for b in others if b.id in chosen]


def refuse_twins(project: Project, offered: Sequence[Measurement]) -> None:
    commands = {record.id for record in offered if record.command}
    if twin := next((b for b in offered if b.id in commands and not b.command), None):
        raise UserError(
            f"{project.config_name} and {_file(twin)} both define '{twin.id}'. Rename one."
        )


def refuse_unknown_tables(config: Config, config_name: str, ids: Sequence[str]) -> None:
    """A misspelt `[benchmarks.ID]` would silently leave the decorator's threshold in force."""
    for pattern in config.benchmarks:
        if not any(selection.matches(id, pattern) for id in ids):
            hint = did_you_mean(pattern, ids) or " Correct it, or remove the table."
            raise UserError(f"{config_name}: [benchmarks.{pattern}] names no benchmark.{hint}")


def _base_records(
    base: Sequence[Measurement], head: Sequence[Measurement], unloaded_on_head: set[str]
) -> list[Measurement]:
    """A base file that does not load is a fault of each benchmark that the head has in it."""
    faults = {record.id: record for record in base if _is_unloaded_file(record)}
    records = [b for b in base if b.id not in faults and _file(b) not in unloaded_on_head]
    for record in head:
        if (fault := faults.get(_file(record))) and record.id not in unloaded_on_head:
            state = {"status": fault.status, "message": fault.message, "log": fault.log}
            records.append(record.model_copy(update=state, deep=True))
    return records


def _is_unloaded_file(record: Measurement) -> bool:
    return record.id == _file(record)


def _file(record: Measurement) -> str:
    return record.source.file if record.source else ""

"""Splits a suite's verdict over jobs, and puts it together again."""

from collections.abc import Sequence

from bench_action.errors import UserError
from bench_action.results import baseline
from bench_action.results.baseline import same_hardware
from bench_action.results.model import Evidence, Measurement, Pinned, Results
from bench_action.units import some_of
from bench_action.verdict import policy, rows
from bench_action.verdict.judge import conclude, judge
from bench_action.verdict.model import Report
from bench_action.verdict.sides import Sides


def costs(baselines: Sequence[Results]) -> dict[str, float]:
    """From the newest baseline, whatever its device, so that all shards agree."""
    newest = max(baselines, key=lambda results: results.created, default=None)
    found: dict[str, float] = {}
    for benchmark in newest.benchmarks if newest else ():
        if benchmark.cost:
            unit = benchmark.command or benchmark.id  # a command's rows are measured together
            found[unit] = max(found.get(unit, 0.0), benchmark.cost)
    return found


def judge_alone(evidence: Evidence) -> Report:
    """A shard may well hold nothing that can be compared. Only the whole suite must."""
    try:
        return judge(evidence)
    except UserError:
        reason = "this shard has nothing to compare; the final job judges the whole suite"
        return Report(
            verdict="pass", reason=reason, mode=evidence.mode, device=evidence.head.device
        )


def is_uniform(shards: Sequence[Evidence]) -> bool:
    used = [shard.head.device for shard in shards if shard.head.benchmarks]
    # Beside a GPU, a shard that holds only work for the host knows only the processor.
    hosts = [device for device in used if not (device and device.runtime)]
    others = [device for device in used if device and device.runtime]
    groups = (hosts, others) if any(device.kind == "gpu" for device in others) else (used,)
    return all(same_hardware(one, other) for group in groups for one in group for other in group)


def joined(shards: Sequence[Evidence]) -> Evidence:
    """The evidence as one job would have gathered it."""
    if len({shard.head.commit for shard in shards}) > 1:
        raise UserError("the shards measured different commits. Re-run all jobs.")
    first = min(shards, key=lambda s: (not s.head.benchmarks, baseline.precedence(s.head.device)))
    owners = _owners(shards)
    known = {*owners, *(id for shard in shards for id in shard.head.dormant)}
    known |= {b.command for shard in shards for b in _records(shard) if b.command}
    left = {id for shard in shards if shard.shard for id in shard.shard.elsewhere}
    left -= {id for shard in shards if shard.shard for id in shard.shard.own}
    if lost := sorted(left - known):
        raise UserError(f"no shard ran {some_of(lost)}. Give all the same inputs, and re-run them.")

    def side(results: Results, name: str) -> Results:
        sides = [(shard, part) for shard in shards if (part := getattr(shard, name))]
        own = [b for shard, part in sides for b in part.benchmarks if owners.get(b.id) is shard]
        return results.model_copy(update={"benchmarks": own})

    head = side(first.head, "head")
    head.dormant = sorted({id for shard in shards for id in shard.head.dormant})
    head.deselected = sorted({id for shard in shards for id in shard.head.deselected} - known)
    head.warnings = [warning for shard in shards for warning in shard.head.warnings]
    base = next((shard.base for shard in (first, *shards) if shard.base), None)
    pins = [shard.pinned for shard in shards if shard.pinned]
    return first.model_copy(
        update={
            "head": head,
            "base": base and side(base, "base"),
            "shard": None,
            # Every shard has reached the looks of the smallest family.
            "family": min((shard.family for shard in shards if shard.family), default=None),
            "sequential": any(shard.sequential for shard in shards),
            "pinned": _joined_pins(pins),
            "seconds": max(shard.seconds or 0 for shard in shards),
            "warnings": [warning for shard in shards for warning in shard.warnings],
        }
    )


def judge_together(whole: Evidence, shards: Sequence[Evidence]) -> Report:
    """Expressions see the whole suite. A benchmark is judged where it ran, with that history."""
    report = judge(whole)
    owners = _owners(shards)
    views = {id(shard): Sides(shard) for shard in shards}
    for index, row in enumerate(report.benchmarks):
        sides = views[id(owners[row.id])]
        report.benchmarks[index] = rows.row(sides, sides.pairs[row.id])
    changes = (change for sides in views.values() for change in policy.changes(sides))
    report.policy = list({(change.subject, change.text): change for change in changes}.values())
    if not is_uniform(shards):
        devices = sorted({str(shard.head.device) for shard in shards})
        report.warnings.append(
            f"The shards ran on different hardware: {some_of(devices)}. Expressions that span "
            "shards mix them, and such a run stores no baseline."
        )
    return conclude(report)


def _records(shard: Evidence) -> list[Measurement]:
    return [b for pair in Sides(shard).pairs.values() if (b := pair.head or pair.base)]


def _owners(shards: Sequence[Evidence]) -> dict[str, Evidence]:
    """The shard that speaks for each benchmark. Where two ran one, a fault is never dropped."""
    owners: dict[str, Evidence] = {}
    for shard in shards:
        for record in _records(shard):
            if record.id not in owners or record.is_broken:
                owners[record.id] = shard
    return owners


def _joined_pins(pins: Sequence[Pinned]) -> Pinned | None:
    if not pins:
        return None
    # A broken shard measures no drift, and fails the gate by itself.
    parts = [pin.evidence.model_copy(update={"shard": None}) for pin in pins]
    return Pinned(evidence=joined(parts), severity=pins[0].severity)

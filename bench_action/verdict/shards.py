"""Puts the evidence of a suite's shards together again."""

from collections.abc import Iterator, Sequence

from bench_action.errors import UserError
from bench_action.results import baseline
from bench_action.results.baseline import same_hardware
from bench_action.results.model import Evidence, Measurement, Pinned, Results
from bench_action.units import some_of


def is_uniform(shards: Sequence[Evidence]) -> bool:
    used = [shard.head.device for shard in shards if shard.head.benchmarks]
    # Beside a GPU, a shard that holds only work for the host knows only the processor.
    hosts = [device for device in used if not (device and device.runtime)]
    others = [device for device in used if device and device.runtime]
    groups = (hosts, others) if any(device.kind == "gpu" for device in others) else (used,)
    return all(same_hardware(one, other) for group in groups for one in group for other in group)


def caveats(shards: Sequence[Evidence]) -> Iterator[str]:
    if not is_uniform(shards):
        devices = sorted({str(shard.head.device) for shard in shards})
        yield (
            f"The shards ran on different hardware: {some_of(devices)}. Expressions that span "
            "shards mix them, and such a run stores no baseline."
        )


def joined(shards: Sequence[Evidence]) -> Evidence:
    """The evidence as one job would have gathered it."""
    if len({shard.head.commit for shard in shards}) > 1:
        raise UserError("the shards measured different commits. Re-run all jobs.")
    first = min(shards, key=lambda s: (not s.head.benchmarks, baseline.precedence(s.head.device)))
    shard_of = owners(shards)
    dormant = {id for shard in shards for id in shard.head.dormant}
    known = {*shard_of, *dormant, *(b.origin for shard in shards for b in _records(shard))}
    left = {id for shard in shards if shard.shard for id in shard.shard.elsewhere}
    left -= {id for shard in shards if shard.shard for id in shard.shard.own}
    if lost := sorted(left - known):
        raise UserError(f"no shard ran {some_of(lost)}. Give all the same inputs, and re-run them.")

    def own(parts: Sequence[Results | None]) -> list[Measurement]:
        return [
            b for i, p in enumerate(parts) if p for b in p.benchmarks if shard_of.get(b.id) == i
        ]

    base = next((shard.base for shard in (first, *shards) if shard.base), None)
    return first.but(
        head=first.head.but(
            benchmarks=own([shard.head for shard in shards]),
            reach=[record for shard in shards for record in shard.head.reach],
            dormant=sorted(dormant),
            deselected=sorted({id for shard in shards for id in shard.head.deselected} - known),
            warnings=[warning for shard in shards for warning in shard.head.warnings],
        ),
        base=base and base.but(benchmarks=own([shard.base for shard in shards])),
        shard=None,
        # Every shard has reached the looks of the smallest family.
        family=min((shard.family for shard in shards if shard.family), default=None),
        sequential=any(shard.sequential for shard in shards),
        pinned=_joined_pins([shard.pinned for shard in shards if shard.pinned]),
        seconds=max(shard.seconds or 0 for shard in shards),
        warnings=[warning for shard in shards for warning in shard.warnings],
    )


def owners(shards: Sequence[Evidence]) -> dict[str, int]:
    """Which shard speaks for each benchmark. Where two ran one, a fault is never dropped."""
    found: dict[str, int] = {}
    for index, shard in enumerate(shards):
        for record in _records(shard):
            if record.id not in found or record.is_broken:
                found[record.id] = index
    return found


def _records(shard: Evidence) -> list[Measurement]:
    settled = {*shard.head.by_id(), *shard.head.deselected}
    removed = [b for b in shard.base.benchmarks if b.id not in settled] if shard.base else []
    return shard.head.benchmarks + removed


def _joined_pins(pins: Sequence[Pinned]) -> Pinned | None:
    # A broken shard measures no drift, and fails the gate by itself.
    parts = [pin.evidence.but(shard=None) for pin in pins]
    return pins[0].but(evidence=joined(parts)) if pins else None

"""Decides which of the benchmarks on offer each side runs."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from bench_action import selection
from bench_action.config import Config
from bench_action.errors import UserError, did_you_mean
from bench_action.measure.observation import Observation
from bench_action.policy import Rules
from bench_action.results import overheads
from bench_action.results.model import Measurement, Placeholder, Shard, Spec
from bench_action.run.request import Request
from bench_action.selection import Selection
from bench_action.verdict import verify
from bench_action.verdict.expressions import parse


@dataclass(frozen=True)
class Lineup:
    """Ids. Each that either side offers is chosen or deselected."""

    chosen: set[str]
    dormant: list[str]
    """Those chosen that only the base would run."""
    deselected: list[str]
    shard: Shard | None = None
    family: int | None = None
    """Of the whole suite, where this is a shard of it."""

    def filled_in(
        self, narrow: Selection, head: Sequence[Measurement], base: Sequence[Measurement]
    ) -> "Lineup":
        """After the first round, which put benchmarks in the place of each placeholder."""
        left_out, dormant = set(self.deselected), set(self.dormant)
        parts = [b for b in (*head, *base) if b.origin != b.id or b.origin in self.chosen]
        renamed = {b.id for b in base if b.was and narrow.takes(b) and b.origin not in left_out}
        dropped = {
            b.id: None
            for b in parts
            if b.id not in renamed
            # What broke before it could name its benchmarks may have held the one asked for.
            if b.origin in left_out or not (narrow.takes(b) or (b.id == b.origin and b.is_broken))
        }
        kept = [b for b in head if b.id not in dropped]
        if head and not kept and not self.shard:
            raise UserError(narrow.why_empty(head))
        # The other shards' placeholders are taken to hold as many benchmarks as this one's.
        more = (len(kept) - len({b.origin for b in kept})) * (self.shard.count if self.shard else 0)
        return replace(
            self,
            chosen={b.id for b in parts if b.id not in dropped},
            dormant=[
                *self.dormant,
                *(b.id for b in parts if b.origin in dormant and b.id != b.origin),
            ],
            deselected=[*self.deselected, *(id for id in dropped if id not in left_out)],
            family=self.family and self.family + more,
        )


def choose(request: Request, head: Sequence[Spec], base: Sequence[Spec], is_paired: bool) -> Lineup:
    unloaded = {spec.id for spec in head if _is_unloaded_file(spec)}
    on_head = unloaded | {spec.id for spec in head if request.selection.takes(spec)}
    if not on_head:
        raise UserError(request.selection.why_empty(head))
    # What the base would run counts too, or dropping a tag would slip a benchmark past the gate.
    chosen = on_head | {spec.id for spec in base if request.selection.takes(spec)}
    shard = family = None
    if request.shard:
        # Shards can hold different baselines, so what only a baseline has must not move the split.
        split, (index, count) = chosen if is_paired else on_head, request.shard
        own = selection.shard(split, request.costs, index, count) | unloaded | (chosen - split)
        shard = Shard(index=index, count=count, own=sorted(own), elsewhere=sorted(chosen - own))
        family, chosen = len(chosen), own
    dormant = [spec.id for spec in head if spec.id in chosen and spec.id not in on_head]
    deselected = list({spec.id: None for spec in (*head, *base) if spec.id not in chosen})
    return Lineup(chosen, dormant, deselected, shard, family)


def offered_by(stored: Iterable[Measurement]) -> list[Spec]:
    """A baseline's records as a run would offer them: one for each origin."""
    offers: dict[str, Spec] = {}
    for record in stored:
        fields = {name: getattr(record, name) for name in Spec.model_fields} | {"id": record.origin}
        offers[record.origin] = record if record.id == record.origin else Placeholder(**fields)
    return list(offers.values())


def with_faults_spread(
    base: Sequence[Observation], head: Sequence[Observation]
) -> list[Observation]:
    """A base file that does not load is a fault of each benchmark that the head has in it."""
    unloaded = {offer.spec.id for offer in head if _is_unloaded_file(offer.spec)}
    faults = {offer.spec.id: offer.result for offer in base if _is_unloaded_file(offer.spec)}
    return [o for o in base if o.spec.id not in faults and _file(o.spec) not in unloaded] + [
        replace(offer, result=faults[_file(offer.spec)])
        for offer in head
        if _file(offer.spec) in faults and offer.spec.id not in unloaded
    ]


def named_within(config: Config, origins: Collection[str]) -> list[str]:
    """What expressions and tables call these placeholders' benchmarks. Only a run can refute it."""
    named = [name.target for text in verify.texts(Rules.of(config)) for name in parse(*text).names]
    targets = (*named, *config.benchmarks)
    return [t for t in targets if any(selection.reaches_into(origin, t) for origin in origins)]


def refuse_twins(offers: Iterable[Spec]) -> None:
    seen: dict[str, Spec] = {}
    for spec in offers:
        if (twin := seen.setdefault(spec.id, spec)) is not spec:
            raise UserError(f"{_file(spec)} and {_file(twin)} both define '{spec.id}'. Rename one.")


def refuse_unknown_tables(config: Config, config_name: str, ids: Sequence[str]) -> None:
    """A misspelt `[benchmarks.ID]` would silently leave the decorator's threshold in force."""
    named = [*ids, *(name for id in ids for name in overheads.ids_of(id))]
    used = {pattern for id in named for pattern in config.patterns.naming(id)}
    for pattern in (pattern for pattern in config.benchmarks if pattern not in used):
        hint = did_you_mean(pattern, ids) or " Correct it, or remove the table."
        raise UserError(f"{config_name}: [benchmarks.{pattern}] names no benchmark.{hint}")


def _is_unloaded_file(spec: Spec) -> bool:
    return spec.id == _file(spec)


def _file(spec: Spec) -> str:
    return spec.source.file if spec.source else ""

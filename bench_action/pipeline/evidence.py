"""Builds the evidence from what a run has observed. Nothing else does."""

from collections.abc import Sequence
from dataclasses import dataclass

from bench_action.measure.ledger import Ledger
from bench_action.measure.probe import Profile
from bench_action.measure.side import Side
from bench_action.pipeline.lineup import Lineup
from bench_action.pipeline.sides import Sides
from bench_action.results import baseline, renames
from bench_action.results.model import Device, Evidence, Results
from bench_action.run.request import Request
from bench_action.selection import Selection
from bench_action.verdict import budget
from bench_action.verdict.comparison import Comparison


@dataclass(frozen=True)
class Account:
    request: Request
    sides: Sides
    ledger: Ledger
    baselines: Sequence[baseline.Found]
    device: Device
    """The one that the selector picked."""
    lineup: Lineup
    family: int | None = None
    sequential: bool = False
    examined: Sequence[Profile] = ()
    """What probes found after the first round."""

    def comparison(self) -> Comparison:
        """As things stand."""
        return Comparison(self.evidence(), self.sides.policy)

    def evidence(self, profiles: Sequence[Profile] = (), warnings: Sequence[str] = ()) -> Evidence:
        request, lineup = self.request, self.lineup
        profiles = (*self.examined, *profiles)
        # Benchmarks that use no OpenCL device ran on another one than the selector picked.
        used = (seen.ran_on for seen in self.ledger.of("head") if not seen.spec.device)
        device = min(filter(None, used), key=baseline.precedence, default=self.device)
        head = self._results(self.sides.head, device, profiles).but(
            dormant=lineup.dormant,
            deselected=lineup.deselected,
            **{name: value for profile in profiles for name, value in profile.of_run.items()},
        )
        base, name = None, request.against
        found = baseline.choose(self.baselines, device)
        if self.sides.base:
            base = self._results(self.sides.base, device, profiles)
        elif found:
            everything = [results for _, results in self.baselines]
            stored = renames.followed(self.sides.policy.renames, found[1], head)
            base, name = without_retired(stored, head, everything), found[0].name
        return Evidence(
            head=head,
            base=base,
            mode="paired"
            if self.sides.base
            else "none"
            if request.baselines is None
            else "baseline",
            base_name=name,
            sequential=self.sequential,
            family=self.family or self._family_of_all_shards(),
            shard=lineup.shard,
            measure_all=request.measure_all or request.for_baseline,
            is_replay=request.replay is not None,
            filtered=request.selection != Selection(),
            history=baseline.timeline(found[1]) if found else [],
            command=request.command,
            warnings=[*self.sides.warnings, *warnings, *(w for p in profiles for w in p.warnings)],
        )

    def _family_of_all_shards(self) -> int | None:
        benchmarks, policy = self.lineup.family, self.sides.policy
        return benchmarks and budget.family(benchmarks, policy, policy.base)

    def _results(self, side: Side, device: Device, profiles: Sequence[Profile]) -> Results:
        observations, left_out = self.ledger.of(side.name), set(self.lineup.deselected)
        records = [r for seen in observations for r in seen.records if r.id not in left_out]
        for profile in (profile.of_benchmarks for profile in profiles if profile.of_benchmarks):
            records = [r.but(**profile.get((side.name, r.id), {})) for r in records]
        return Results(
            commit=side.commit,
            dirty=side.dirty,
            device=device,
            benchmarks=records,
            programs={key: files for seen in observations for key, files in seen.programs.items()},
            warnings=[warning for seen in observations for warning in seen.warnings],
        )


def without_retired(stored: Results, head: Results, baselines: Sequence[Results]) -> Results:
    """What a newer baseline, from another device, no longer knows was not deleted by the head."""
    newest, records = max(baselines, key=lambda results: results.created), stored.benchmarks
    if newest.created > stored.created:
        known = {*newest.known_ids(), *head.known_ids()}
        records = [b for b in records if {b.id, b.origin} & known]
    return stored.but(benchmarks=records, history=[])

"""Where a run stands: what follows from its goal and the facts so far."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from bench_action.policy import Policy
from bench_action.results import baseline, renames
from bench_action.results.model import Evidence, Measurement, Pinned
from bench_action.schedule import evidence, lineup, placement
from bench_action.schedule.budget import Spent
from bench_action.schedule.facts import Found, Identified, Log, Measured, RoundEnded
from bench_action.schedule.goal import ComparisonName, Goal
from bench_action.schedule.jobs import Discover
from bench_action.schedule.lineup import Lineup
from bench_action.schedule.placement import Placed, Placer
from bench_action.schedule.records import Benchmark
from bench_action.schedule.stopping import StoppingRule
from bench_action.sources.model import Offer
from bench_action.verdict.comparison import Comparison

COMPARISONS: tuple[ComparisonName, ...] = ("main", "drift", "base_version")


class View:
    """Each answer is worked out when it is first asked for. A new fact needs a new view."""

    def __init__(self, log: Log, goal: Goal) -> None:
        self.log, self.goal = log, goal
        self._offers: dict[tuple[ComparisonName, str], dict[str, Offer]] = {}
        self._placements: dict[ComparisonName, tuple[dict[str, Benchmark], list[Discover]]] = {}
        self._comparisons: dict[ComparisonName, Comparison] = {}

    @cached_property
    def stored(self) -> Sequence[Measurement]:
        """The records of the baseline for this device, where no base is run."""
        identified = self.log.last(Identified)
        if self.goal.base or not identified:
            return []
        found = baseline.choose(self.goal.baselines, identified.device)
        return found[1].benchmarks if found else []

    @cached_property
    def lineup(self) -> Lineup:
        goal, head = self.goal, list(self.offers("main", "head").values())
        base = lineup.with_faults_spread(self._own_offers("main"), head) if goal.base else []
        whole = self.log.offers(goal.whole_suite) if goal.whole_suite else {}
        return lineup.choose(goal, head, base, self.stored, whole)

    def offers(self, name: ComparisonName, role: str) -> dict[str, Offer]:
        """The base's are under the head's ids. Only its workers go on using the old ones."""
        if (name, role) not in self._offers:
            found = placement.own_offers(self.log, self.goal.sides[name][role])[0]
            if role == "base" and self.goal.policy.renames:
                specs = [offer.spec for offer in found.values()]
                specs = renames.with_new_ids(
                    self.goal.policy.renames, specs, self.offers("main", "head")
                )
                found = {
                    s.id: replace(o, spec=s) for s, o in zip(specs, found.values(), strict=True)
                }
            self._offers[name, role] = found
        return self._offers[name, role]

    def benchmarks(self, name: ComparisonName) -> Mapping[str, Benchmark]:
        """By origin: what is chosen for a comparison."""
        return self.placement(name)[0]

    def placement(self, name: ComparisonName) -> tuple[dict[str, Benchmark], list[Discover]]:
        """Those benchmarks, and the jobs that will show where the unplaced ones are to be tried."""
        if name not in self._placements:
            log, sides = self.log, self.goal.sides[name]
            placers = {role: Placer(log, name, role, side) for role, side in sides.items()}
            place = self._placed_base_version if name == "base_version" else self._placed
            found = {
                origin: Benchmark(origin, placed, placement.runs_of(log, name, origin, placed))
                for origin, placed in place(name, placers).items()
            }
            self._placements[name] = found, [job for p in placers.values() for job in p.jobs]
        return self._placements[name]

    @cached_property
    def for_drift(self) -> set[str]:
        """The origins to compare with the pin: none while the head is broken."""
        pairs = self._unjudged("main").pairs.values() if "drift" in self.goal.sides else ()
        measured = [pair.head for pair in pairs if pair.head and not pair.rule.quarantine]
        return set() if any(r.is_broken for r in measured) else {r.origin for r in measured}

    @cached_property
    def for_base_version(self) -> set[str]:
        """The origins whose definition the change edits, and that could hide a slowdown by that.

        A file that launches OpenCL kernels is half of the code under test, and its sizes are known.
        """
        pairs = self._unjudged("main").pairs.values() if "base_version" in self.goal.sides else ()
        return {
            pair.base.origin
            for pair in pairs
            if pair.base and pair.base.edits and pair.base.is_sound and not pair.base.is_opencl
            if not (pair.base.lent or (pair.head and pair.head.is_broken))
            if pair.base.command or (pair.head and not self._is_base_itself)
        }

    @property
    def _is_base_itself(self) -> bool:
        sides = self.goal.sides["base_version"]
        return sides["head"].own[0] is sides["base"].own[0]

    def rule(self, name: ComparisonName) -> StoppingRule:
        runs = (run.job for run in reversed(self.log.all(Measured)))
        if stage := next((run.stage for run in runs if run.comparison == name and run.stage), None):
            return stage.rule
        first = self._unjudged(name)
        # The two versions of an edited benchmark each get half.
        family = first.family * (2 if name != "drift" and self.for_base_version else 1)
        return StoppingRule.of(self.goal.request, first, family, self.spent(name).total)

    def spent(self, name: ComparisonName) -> Spent:
        """Of a comparison's budget. Builds, checks and waiting are outside it."""
        total = on_obligatory = sum(fact.seconds for fact in self.log.all(Found))
        for fact in (fact for fact in self.log.all(Measured) if fact.job.comparison == name):
            total += fact.seconds
            if fact.job.stage is None or fact.job.stage.is_obligatory:
                on_obligatory += fact.seconds
        ended = self.log.last(RoundEnded)
        return Spent(total, on_obligatory, ended.overhead if ended else 0.0)

    def comparison(self, name: ComparisonName) -> Comparison:
        unjudged, rule = self._unjudged(name), self.rule(name)
        return unjudged.under(rule.family, rule.is_sequential)

    def evidence(self) -> Evidence:
        """Of all the comparisons."""
        goal, whole = self.goal, self.comparison("main").evidence
        if self.for_base_version and self.log.has_runs("base_version"):
            base_version = self.comparison("base_version").evidence
            whole = evidence.with_dropped(whole, base_version).but(base_version=base_version)
        if self.for_drift and self.log.has_runs("drift"):
            whole = whole.but(pinned=Pinned(evidence=self.comparison("drift").evidence))
        elif goal.pin_name and "drift" not in goal.sides:  # the pin is the base
            same = whole.but(base_name=goal.pin_name, history=[], warnings=[], base_version=None)
            whole = whole.but(pinned=Pinned(evidence=same))
        return whole

    def _policy(self, name: ComparisonName) -> Policy:
        if name != "drift":
            return self.goal.policy
        rules = {id: pair.rule for id, pair in self._unjudged("main").pairs.items()}
        return self.goal.policy.for_drift(rules)

    def _unjudged(self, name: ComparisonName) -> Comparison:
        """Without the stopping rule, which follows from it."""
        if name not in self._comparisons:
            found = evidence.of(self.log, self.goal, name, self.benchmarks(name), self.lineup)
            self._comparisons[name] = Comparison(found, self._policy(name))
        return self._comparisons[name]

    def _own_offers(self, name: ComparisonName) -> list[Offer]:
        """Of the base's. What is lent to it has no say in what is chosen."""
        return [offer for offer in self.offers(name, "base").values() if not offer.spec.lent]

    def _placed(self, name: ComparisonName, placers: Mapping[str, Placer]) -> dict[str, Placed]:
        heads = self.offers(name, "head")
        chosen = self.for_drift if name == "drift" else self.lineup.chosen
        chosen = chosen - {spec.id for spec in self.log.cleared.benchmarks}
        dormant = set(self.lineup.dormant)
        found: dict[str, dict[str, Offer]] = {
            id: {"head": placers["head"].place_own(offer)}
            for id, offer in heads.items()
            if id in chosen and id not in dormant
        }
        if "base" not in placers:
            return dict(found)
        bases, placer = self.offers(name, "base"), placers["base"]
        for id, placed in found.items():
            if (head := placed["head"]).entry is None:
                continue
            if id in bases:
                placed["base"] = placer.place_own(bases[id])
            elif offer := placer.place_new(head, bases.get(head.file)):
                placed["base"] = offer
        for offer in self._own_offers(name) if name == "main" else ():
            id, is_shown = offer.spec.id, not (offer.is_unloaded_file or offer.file in heads)
            if id in chosen and id not in found and is_shown:
                found[id] = {"base": placer.place_own(offer)}
        return dict(found)

    def _placed_base_version(
        self, name: ComparisonName, placers: Mapping[str, Placer]
    ) -> dict[str, Placed]:
        variant, found = self.goal.sides[name]["head"].own[0], dict[str, Placed]()
        for id, offer in self.offers(name, "base").items():
            if id in self.for_base_version:
                found[id] = {"base": placers["base"].place_own(offer)}
                if not self._is_base_itself and (head := placers["head"].place_in(offer, variant)):
                    found[id] = {**found[id], "head": head}
        return found

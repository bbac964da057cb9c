"""Where a run stands: what follows from its goal and the facts so far."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from bench_action.policy import Policy
from bench_action.results import baseline, renames
from bench_action.results.model import Evidence, Measurement, Pinned
from bench_action.schedule import evidence, lineup, placement
from bench_action.schedule.facts import Found, Identified, Log, Measured
from bench_action.schedule.goal import Goal, Name
from bench_action.schedule.jobs import Discover
from bench_action.schedule.lineup import Lineup
from bench_action.schedule.placement import Placed, Placer
from bench_action.schedule.records import History
from bench_action.schedule.stopping import Terms
from bench_action.sources.model import Offer
from bench_action.verdict.comparison import Comparison

COMPARISONS: tuple[Name, ...] = ("main", "drift", "earlier")


class View:
    """Each answer is worked out when it is first asked for. A new fact needs a new view."""

    def __init__(self, log: Log, goal: Goal) -> None:
        self.log, self.goal = log, goal
        self._placers = {
            name: {role: Placer(log, name, role, side) for role, side in sides.items()}
            for name, sides in goal.sides.items()
        }
        self._offers: dict[tuple[Name, str], dict[str, Offer]] = {}
        self._histories: dict[Name, dict[str, History]] = {}
        self._comparisons: dict[Name, Comparison] = {}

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

    def offers(self, name: Name, role: str) -> dict[str, Offer]:
        """The base's are under the head's ids. Only its workers go on using the old ones."""
        if (name, role) not in self._offers:
            found = self._placers[name][role].offers()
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

    def discoveries(self, name: Name) -> list[Discover]:
        """Those that the answers so far wait for."""
        return [job for placer in self._placers[name].values() for job in placer.jobs]

    def histories(self, name: Name) -> Mapping[str, History]:
        """By origin: what is chosen for a comparison."""
        if name not in self._histories:
            chosen = self._placed_earlier() if name == "earlier" else self._placed(name)
            self._histories[name] = {
                origin: History(origin, placed, placement.runs_of(self.log, name, origin, placed))
                for origin, placed in chosen.items()
            }
        return self._histories[name]

    @cached_property
    def for_drift(self) -> set[str]:
        """The origins to compare with the pin: none while the head is broken."""
        pairs = self._unjudged("main").pairs.values() if "drift" in self.goal.sides else ()
        measured = [pair.head for pair in pairs if pair.head and not pair.rule.quarantine]
        return set() if any(r.is_broken for r in measured) else {r.origin for r in measured}

    @cached_property
    def for_earlier(self) -> set[str]:
        """The origins whose definition the change edits, and that could hide a slowdown by that.

        A file that launches OpenCL kernels is half of the code under test, and its sizes are known.
        """
        pairs = self._unjudged("main").pairs.values() if "earlier" in self.goal.sides else ()
        return {
            pair.base.origin
            for pair in pairs
            if pair.base and pair.base.edits and pair.base.is_sound and not pair.base.is_opencl
            if not (pair.base.lent or (pair.head and pair.head.is_broken))
            if pair.base.command or (pair.head and not self._is_base_itself)
        }

    @property
    def _is_base_itself(self) -> bool:
        sides = self.goal.sides["earlier"]
        return sides["head"].own[0] is sides["base"].own[0]

    def terms(self, name: Name) -> Terms:
        runs = (run.run for run in reversed(self.log.all(Measured)))
        if stage := next((run.stage for run in runs if run.comparison == name and run.stage), None):
            return stage.terms
        first = self._unjudged(name)
        family = self._unjudged("main" if name == "earlier" else name).family
        if name != "drift" and self.for_earlier:  # each of the two comparisons gets half
            family *= 2
        return Terms.of(self.goal.request, first, family, self.seconds(name))

    def seconds(self, name: Name) -> float:
        """What a comparison has spent of its budget. Builds, checks and waiting are outside it."""
        found = sum(fact.seconds for fact in self.log.all(Found))
        return found + sum(f.seconds for f in self.log.all(Measured) if f.run.comparison == name)

    def comparison(self, name: Name) -> Comparison:
        unjudged, terms = self._unjudged(name), self.terms(name)
        return unjudged.under(terms.family, terms.is_sequential)

    def evidence(self) -> Evidence:
        """Of all the comparisons."""
        goal, whole = self.goal, self.comparison("main").evidence
        if self.for_earlier and self.log.has_runs("earlier"):
            earlier = self.comparison("earlier").evidence
            whole = evidence.with_dropped(whole, earlier).but(earlier=earlier)
        if self.for_drift and self.log.has_runs("drift"):
            whole = whole.but(pinned=Pinned(evidence=self.comparison("drift").evidence))
        elif goal.pin_name and "drift" not in goal.sides:  # the pin is the base
            same = whole.but(base_name=goal.pin_name, history=[], warnings=[], earlier=None)
            whole = whole.but(pinned=Pinned(evidence=same))
        return whole

    def policy(self, name: Name) -> Policy:
        if name != "drift":
            return self.goal.policy
        rules = {id: pair.rule for id, pair in self._unjudged("main").pairs.items()}
        return self.goal.policy.for_drift(rules)

    def _unjudged(self, name: Name) -> Comparison:
        """Without the `terms`, which follow from it."""
        if name not in self._comparisons:
            found = evidence.of(self.log, self.goal, name, self.histories(name), self.lineup)
            self._comparisons[name] = Comparison(found, self.policy(name))
        return self._comparisons[name]

    def _own_offers(self, name: Name) -> list[Offer]:
        """Of the base's. What is lent to it has no say in what is chosen."""
        return [offer for offer in self.offers(name, "base").values() if not offer.spec.lent]

    def _placed(self, name: Name) -> dict[str, Placed]:
        placers, heads = self._placers[name], self.offers(name, "head")
        chosen = self.for_drift if name == "drift" else self.lineup.chosen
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

    def _placed_earlier(self) -> dict[str, Placed]:
        placers, found = self._placers["earlier"], dict[str, Placed]()
        variant = self.goal.sides["earlier"]["head"].own[0]
        for id, offer in self.offers("earlier", "base").items():
            if id in self.for_earlier:
                found[id] = {"base": placers["base"].place_own(offer)}
                if not self._is_base_itself and (head := placers["head"].place_in(offer, variant)):
                    found[id] = {**found[id], "head": head}
        return found

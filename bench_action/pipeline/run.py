"""Measures a suite, alone or against a base, and returns the evidence."""

import contextlib
import itertools
import time
from collections.abc import Iterable
from dataclasses import replace

from bench_action import git, selection
from bench_action.checks.examination.probe import Examination
from bench_action.errors import UserError
from bench_action.measure import rounds
from bench_action.measure.ledger import Ledger
from bench_action.measure.observation import Observation
from bench_action.measure.probe import Probe, Scene
from bench_action.measure.side import end_round
from bench_action.measure.sources import Brief, Source, Step, Survey
from bench_action.measure.sources.functions import Functions
from bench_action.pipeline import drift, lineup, neighbours, sides
from bench_action.pipeline.evidence import Account
from bench_action.pipeline.fairness import Inquiry
from bench_action.pipeline.lending.annexes import Lender
from bench_action.pipeline.lineup import Lineup
from bench_action.pipeline.reach import sameness
from bench_action.pipeline.stopping import Stopping, rounds_may_follow
from bench_action.policy import Policy, Rules
from bench_action.processes.lock import device_lock
from bench_action.profiles.control import Control
from bench_action.profiles.counts.probe import Counter
from bench_action.profiles.health import Health
from bench_action.profiles.peak import Limits
from bench_action.profiles.python.probe import EagerProfiler, Profiler
from bench_action.results import baseline, renames
from bench_action.results.model import Device, Evidence, Measurement, Placeholder, Results
from bench_action.run.request import Observer, Request
from bench_action.selection import Selection
from bench_action.sources.commands import Commands
from bench_action.units import plural
from bench_action.verdict import verify
from bench_action.verdict.comparison import Comparison, same_work

SOURCES: tuple[type[Source], ...] = (Commands,)
"""Those beside functions, which are all that a suite named on the command line has."""
PROBES: tuple[type[Probe], ...] = (Control, Health, Limits)


def gather(request: Request, observer: Observer | None = None) -> tuple[Evidence, Policy]:
    observer, started = observer or Observer(), time.monotonic()
    stored = baseline.read_all(request.baselines or ())
    observer.stage("Finding benchmarks")
    with sides.opened(request, observer) as both:
        evidence = (run := _Run(request, observer, both, stored)).measure()
    inquiry = Inquiry(request, both, run.ledger)
    if more := inquiry.more_to_share():
        return gather(replace(request, shared=[*request.shared, *more]), observer)
    if inquiry.wants_setup():
        return gather(replace(request, lends_setup=True), observer)
    doubts = inquiry.conclude(lambda trial: gather(trial)[0], observer)
    evidence = evidence.but(warnings=evidence.warnings + doubts)
    pinned, warnings = drift.measure(request, observer, Comparison(evidence, both.policy), gather)
    seconds = round(time.monotonic() - started, 2)
    whole = evidence.but(pinned=pinned, warnings=evidence.warnings + warnings, seconds=seconds)
    return whole, both.policy


def listing(request: Request) -> list[Measurement]:
    """What a run would measure, each with its rule."""
    with sides.opened(request, Observer()) as both:
        run = _Run(request, Observer(), both, [])
        run.line_up(run.offers(), [])
    offers = Results(benchmarks=[seen.record for seen in run.ledger.of("head")])
    return both.policy.head.written_into(offers).benchmarks


class _Run:
    def __init__(
        self, request: Request, observer: Observer, both: sides.Sides, stored: list[baseline.Found]
    ) -> None:
        self.ledger = Ledger()
        observer.follow(self.ledger)
        self._request = request
        self._observer = observer
        self._sides = both
        self._baselines = stored
        self._project = both.head.project
        settings = selection.settings(request.settings)
        brief = Brief(self.ledger, both.policy, request.samples, settings, request.extra_work)
        self._functions = Functions(brief)
        others = () if request.suites else SOURCES
        self._sources: list[Source] = [self._functions, *(source(brief) for source in others)]
        self._probes: list[Probe] = []
        self._knows_all_ids = False
        self._lender = Lender(both, self.ledger, observer.stage) if request.against else None

    def measure(self) -> Evidence:
        request, observer, started = self._request, self._observer, time.monotonic()
        offers, device = self.offers(), sides.identify(self._sides)
        found = None if self._sides.base else baseline.choose(self._baselines, device)
        chosen = self.line_up(offers, found[1].benchmarks if found else [])
        account = Account(request, self._sides, self.ledger, self._baselines, device, chosen)
        with device_lock(device, observer.stage) as waited:
            started += waited - time.monotonic()
            if self._lender:
                self._lender.fill_in(self._functions.entries)
            for source in self._sources:
                source.build(observer.stage)
            started += time.monotonic()
            self._open_probes(device)
            self._survey(account.comparison())
            account, paused = self._filled_in(account), time.monotonic()
            examined = [probe.examine(account.comparison()) for probe in self._probes]
            account = replace(account, examined=examined)
            started += time.monotonic() - paused
            self._end_round(is_first=True)
            started += self._spare_the_unreached(account.comparison())
            stopping = Stopping(request, account.comparison(), observer, time.monotonic() - started)
            account = replace(account, family=stopping.family, sequential=stopping.is_sequential)
            self._rounds(stopping, account, started)
            profiles = [probe.collect(account.comparison()) for probe in self._probes]
        return account.evidence(profiles, self._warnings())

    def offers(self) -> dict[str, list[Observation]]:
        if self._sides.base:
            self._functions.look_ahead(self._sides.base)
        return {
            side.name: [offer for source in self._sources for offer in source.discover(side)]
            for side in self._sides
        }

    def line_up(self, offers: dict[str, list[Observation]], stored: list[Measurement]) -> Lineup:
        """Enters what is chosen in the ledger."""
        request, config, head = self._request, self._project.config, offers["head"]
        base = self._lender.own(offers["base"]) if self._lender else offers.get("base", [])
        base = lineup.with_faults_spread(base, head)
        specs = [offer.spec for offer in head]
        lineup.refuse_twins(specs)
        was, now = self._sides.policy.renames, [spec.id for spec in specs]
        others = [o.spec for o in base] + renames.applied(was, lineup.offered_by(stored), now)
        chosen = lineup.choose(request, specs, others, is_paired="base" in offers)
        for side, ids in (("head", chosen.chosen - set(chosen.dormant)), ("base", chosen.chosen)):
            for offer in head if side == "head" else base:
                if offer.spec.id in ids:
                    self.ledger.enter(side, offer)
        if request.head or any(offer.result.message for offer in head):
            return chosen  # some ids may be unknown only because their file did not load
        if request.suites and (config.suite is not None or config.command):
            known = {spec.id for spec in specs}
            rest = [id for id in self._whole_suite() if id not in known]
            return replace(chosen, deselected=list(dict.fromkeys(chosen.deselected + rest)))
        self._knows_all_ids = True
        within = lineup.named_within(config, [s.id for s in specs if isinstance(s, Placeholder)])
        self._refuse_unknown([*(spec.id for spec in specs), *within])
        return chosen

    def _whole_suite(self) -> list[str]:
        """A suite named on the command line leaves out the config's others, as a filter would."""
        request, configs = self._request, [side.project.config for side in self._sides]
        is_needed = request.baselines or request.for_baseline
        is_needed = is_needed or any(config.verify or config.derived for config in configs)
        # A script shows its benchmarks only by running to its end.
        is_dear = any(name.startswith("script:") for name in self._project.config.suite or ())
        if is_dear and not is_needed:
            return []
        whole = replace(
            self._request, suites=(), against=None, shard=None, selection=Selection(["*"])
        )
        with contextlib.suppress(UserError):
            return [record.id for record in listing(whole)]
        return []

    def _refuse_unknown(self, ids: list[str]) -> None:
        config, name = self._project.config, self._project.config_name
        lineup.refuse_unknown_tables(config, name, [*ids, *(c.id for c in config.command)])
        verify.validate(Rules.of(config), name, ids)

    def _filled_in(self, account: Account) -> Account:
        config, comparison = self._project.config, account.comparison()
        head = list(comparison.head.values())
        narrow = Selection(filters=self._request.selection.filters or ["*"])
        chosen = account.lineup.filled_in(narrow, head, list(comparison.base.values()))
        ran = {record.origin for record in head if not record.is_broken}
        unproven = lineup.named_within(config, {command.id for command in config.command} - ran)
        more = [id for id in unproven if id not in comparison.head]
        chosen = replace(chosen, deselected=list(dict.fromkeys(chosen.deselected + more)))
        account = replace(account, lineup=chosen)
        if config.command and self._knows_all_ids:
            self._refuse_unknown(account.evidence().head.known_ids())
        return account

    def _open_probes(self, device: Device) -> None:
        both, observer, request = self._sides, self._observer, self._request
        entries = self._functions.entries
        scene = Scene(
            both.head,
            both.base,
            device,
            entries,
            observer.stage,
            observer.advance,
            request.for_baseline,
            request.replay,
        )
        is_counted = self._project.config.counts if request.counts is None else request.counts
        asked: list[type[Probe]] = [Examination] * request.examines + [Counter] * is_counted
        asked += [EagerProfiler] if request.profiles_any else [Profiler] * request.examines
        self._probes += [probe(scene) for probe in (*PROBES, *asked)]

    def _survey(self, before: Comparison) -> None:
        needed, began = verify.Verifier(before).needed(), time.monotonic()
        evidence = before.evidence

        def wanted(base: Measurement | None, head: Measurement) -> tuple[str, ...]:
            if not evidence.measure_all and base and base.is_sound and same_work(base, head):
                return ("head",) if head.id in needed else ()
            return ("base", "head")

        def rounds_follow() -> bool:
            return rounds_may_follow(self._request, evidence, time.monotonic() - began)

        count = len({seen.spec.id for side in ("head", "base") for seen in self.ledger.of(side)})
        self._observer.stage(f"Checking {plural(count, 'benchmark')}", count)
        survey = Survey({} if self._sides.base else before.base, wanted, rounds_follow)
        self._enter(step for source in self._sources for step in source.survey(survey))

    def _spare_the_unreached(self, first: Comparison) -> float:
        """Returns the seconds that it took."""
        request, began = self._request, time.monotonic()
        if request.against and request.rounds != 1 and not first.evidence.measure_all:
            ids = sameness.unreached(self._sides, first, self._functions.entries, self._observer)
            belied = {id for id in ids if sameness.is_belied(first.pairs[id])}
            sameness.note(self.ledger, ids - belied)
            if belied:  # the round that singled them out must not count against them
                self._round(self._functions.retaken(belied))
        return time.monotonic() - began

    def _rounds(self, stopping: Stopping, account: Account, started: float) -> None:
        def announce(ids: set[str], done: int, target: int) -> None:
            origins = {
                record.origin for record in account.comparison().head.values() if record.id in ids
            }
            text = f"Rounds {done + 1} to {target} of {plural(len(ids), 'benchmark')}"
            self._observer.stage(text, len(origins) * (target - done))

        numbers = itertools.count(2)

        def measure(ids: set[str]) -> None:
            self._round(step for source in self._sources for step in source.round(ids))
            if next(numbers) == neighbours.EARLY_ROUND and stopping.is_sequential:
                self._confirmed(account)

        config = (self._sides.base or self._sides.head).project.config
        schedule = stopping.schedule(self._request.time_budget or config.time_budget)
        rounds.run(
            schedule, measure, lambda: stopping.look(self._confirmed(account)), announce, started
        )
        stopping.end(account.comparison())

    def _confirmed(self, account: Account) -> Comparison:
        """As things stand once every suspect's rounds have been taken alone."""
        functions = self._functions
        while ids := neighbours.suspects(found := account.comparison(), functions.accompanied()):
            self._observer.stage(f"Measuring {plural(len(ids), 'benchmark')} alone")
            functions.set_apart(ids)
            while ids := ids & functions.accompanied():
                self._round(functions.round(ids))
        return found

    def _round(self, steps: Iterable[Step]) -> None:
        if self._enter(steps):  # or all that was asked for has been given up
            self._end_round()

    def _enter(self, steps: Iterable[Step]) -> bool:
        step = None
        for step in steps:
            for side, seen in step:
                self.ledger.enter(side, seen)
            self._observer.advance(step[0][1].spec.origin if step else "")
        return step is not None

    def _end_round(self, is_first: bool = False) -> None:
        for probe in self._probes:
            probe.after_round(is_first)
        end_round(self._sides)
        for probe in self._probes:
            probe.between_rounds()

    def _warnings(self) -> list[str]:
        ref, root, base = self._request.against, self._project.root, self._sides.base
        found = ["A suite was named, so no [[command]] was run."] * bool(
            self._project.config.command and self._request.suites
        )
        commit = None if self._request.head else base and base.commit
        if (
            commit
            and not git.is_ancestor(root, commit)
            and git.attempt(root, "merge-base", commit, "HEAD")
        ):
            found.append(
                f"{ref} has commits that this branch lacks, and their effects count here too. "
                f"Merge it, or compare with where the branch left it: --against {ref}..."
            )
        return found

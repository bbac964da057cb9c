"""Measures a suite, alone or against a base, and returns the evidence."""

import contextlib
import time
from dataclasses import replace

from bench_action import git
from bench_action.errors import UserError
from bench_action.measure import health, rounds, selection
from bench_action.measure.commands import Commands
from bench_action.measure.lock import device_lock
from bench_action.measure.peak import peak_of
from bench_action.measure.side import Side, Source
from bench_action.measure.suites import Suites, probe
from bench_action.measure.worker import Fault
from bench_action.pipeline import lineup, sides, standing, unfolding
from bench_action.pipeline.counts import add_counts
from bench_action.pipeline.drift import add_drift, pin_of
from bench_action.pipeline.request import Observer, Request
from bench_action.pipeline.stopping import Stopping, rounds_may_follow
from bench_action.results import baseline
from bench_action.results.model import Device, Evidence, Measurement
from bench_action.units import plural
from bench_action.verdict import verify
from bench_action.verdict.sides import Sides, same_work
from bench_action.worker import machine


def gather(request: Request, observer: Observer | None = None) -> Evidence:
    observer = observer or Observer()
    started = time.monotonic()
    stored = baseline.read_all(request.baselines or ())
    warnings: list[str] = []
    observer.stage("Finding benchmarks")
    with sides.opened(request, observer, warnings) as (head, base):
        evidence = _Run(request, observer, head, base, stored).measure()
        add_counts(request, observer, evidence, head, base)
    evidence.warnings += warnings
    if request.drift and evidence.mode != "none":
        config = request.policy(head.project.config, base.project.config if base else None)
        add_drift(request, observer, evidence, pin_of(config, head.project.config), gather)
    evidence.seconds = round(time.monotonic() - started, 2)
    return evidence


def listing(request: Request) -> list[Measurement]:
    """What a run would measure."""
    with sides.opened(request, Observer(), []) as (head, _):
        run = _Run(request, Observer(), head, None, [])
        run.line_up(run.offers(head), None)
    return head.results.benchmarks


class _Run:
    def __init__(
        self,
        request: Request,
        observer: Observer,
        head: Side,
        base: Side | None,
        stored: list[baseline.Found],
    ) -> None:
        self._request = request
        self._observer = observer
        self._head = head
        self._base = base
        self._baselines = stored
        self._stored: list[Measurement] = []
        self._knows_all_ids = False
        settings = selection.settings(request.settings)
        self._suites = Suites(
            request.samples, settings, request.accept, request.threshold, request.extra_work
        )
        self._suites.on_benchmark = observer.advance
        self._commands = Commands(request.samples)
        self._commands.on_benchmark = observer.advance
        # A suite named on the command line is all that runs.
        self._sources: list[Source] = [self._suites, *([] if request.suites else [self._commands])]
        self._evidence = Evidence(
            head=head.results,
            base=base and base.results,
            mode="paired" if base else "none" if request.baselines is None else "baseline",
            base_name=request.against,
            measure_all=request.measure_all or request.for_baseline,
            accept=request.accept,
            filtered=request.selection != selection.Selection(),
            threshold=request.threshold,
            command=request.command,
        )

    def measure(self) -> Evidence:
        evidence, head, base = self._evidence, self._head, self._base
        started = time.monotonic()
        offers = self.offers(head), self.offers(base) if base else None
        device = self._identify()
        self._adopt(device)
        self.line_up(*offers)
        self._watch = health.GpuWatch(device)
        with device_lock(device, self._observer.stage) as waited:
            waited += self._commands.build(self._observer.stage)
            self._survey()
            # Benchmarks that use no OpenCL device ran on another one than the selector picked.
            used = sorted(self._suites.devices, key=baseline.precedence)
            self._adopt(used[0] if used else device)
            self._unfold()
            standing.forget_retired(evidence, [results for _, results in self._baselines])
            self._rounds(started + waited)
            if device in used and device.runtime:
                is_worth_it = (
                    any(len(b.runs) > 1 for b in head.results.benchmarks) or evidence.mode == "none"
                )
                head.results.peak = peak_of(device, head, may_measure=is_worth_it)
        head.results.gpu = self._watch.health
        head.results.warnings += health.warnings(head.results)
        self._note_divergence()
        return evidence

    def offers(self, side: Side) -> list[Measurement]:
        return [record for source in self._sources for record in source.discover(side)]

    def line_up(self, head: list[Measurement], base: list[Measurement] | None) -> None:
        project = self._head.project
        lineup.refuse_twins(project, head)
        lineup.choose(self._request, self._evidence, head, base, unfolding.folded(self._stored))
        if self._request.head or any(record.message for record in head):
            return  # some ids may be unknown only because their file did not load
        if self._request.suites and (project.config.suite is not None or project.config.command):
            self._excuse_other_suites()
            return
        self._knows_all_ids = True
        within = unfolding.named_within(project.config, [b.id for b in head if b.command])
        self._refuse_unknown([*(record.id for record in head), *within])

    def _refuse_unknown(self, ids: list[str]) -> None:
        config, config_name = self._head.project.config, self._head.project.config_name
        commands = [command.id for command in config.command]
        lineup.refuse_unknown_tables(config, config_name, [*ids, *commands])
        verify.validate(self._head.results, config_name, ids)

    def _unfold(self) -> None:
        request, config = self._request, self._head.project.config
        ids = unfolding.unfold(self._evidence, request.selection, config)
        if config.command and self._knows_all_ids:
            self._refuse_unknown(ids)
        if config.command and request.suites:
            self._evidence.warnings.append("A suite was named, so no [[command]] was run.")

    def _excuse_other_suites(self) -> None:
        """A suite named on the command line leaves out the config's others, as a filter would."""
        results = self._head.results
        with contextlib.suppress(UserError):
            whole = listing(
                replace(
                    self._request,
                    suites=(),
                    against=None,
                    shard=None,
                    selection=selection.Selection(filters=["*"]),
                )
            )
            known = set(verify.known_ids(results))
            results.deselected += [record.id for record in whole if record.id not in known]

    def _identify(self) -> Device:
        if not self._head.project.suites and self._head.device in ("auto", "cpu"):
            return Device(**machine.identity())  # commands use no OpenCL device
        # Opening a device is slow, so the base does it meanwhile.
        base = self._base.worker() if self._base and self._base.project.suites else None
        if base:
            base.send("identify")
        try:
            device = Device(**self._head.worker().call("identify"))
        except Fault as fault:
            raise UserError(
                f"the device cannot be opened: {fault}. Check its driver with `clinfo`.\n"
                + (fault.log or "")
            ) from None
        if base:
            with contextlib.suppress(Fault):
                base.receive()
        return device

    def _adopt(self, device: Device) -> None:
        """Name the sides' device, and take the baseline that suits it."""
        evidence = self._evidence
        for side in filter(None, (self._head, self._base)):
            side.results.device = device
        if found := baseline.choose(self._baselines, device):
            path, results = found
            if self._base is None and self._request.base_config:
                results = standing.under(self._request.base_config, results)
            self._stored = results.benchmarks
            evidence.history = baseline.timeline(results)
            if self._base is None:
                evidence.base = results.model_copy(update={"history": []})
                evidence.base_name = path.name
                self._suites.stored = results.by_id()
                self._commands.stored = results.benchmarks

    def _survey(self) -> None:
        evidence = self._evidence
        needed = verify.Verifier(Sides(evidence)).needed()
        can_skip = not evidence.measure_all

        def wanted(base: Measurement | None, head: Measurement) -> tuple[str, ...]:
            if can_skip and base is not None and base.is_sound and same_work(base, head):
                return ("head",) if head.id in needed else ()
            return ("base", "head")

        ids = {
            b.id for side in filter(None, (self._head, self._base)) for b in side.results.benchmarks
        }
        self._observer.stage(f"Checking {plural(len(ids), 'benchmark')}", len(ids))
        began = time.monotonic()
        self._suites.rounds_follow = lambda: rounds_may_follow(
            self._request, evidence, time.monotonic() - began
        )
        for source in self._sources:
            source.survey(wanted)
        self._end_round()

    def _rounds(self, started: float) -> None:
        def announce(ids: set[str], done: int, target: int) -> None:
            text = f"Rounds {done + 1} to {target} of {plural(len(ids), 'benchmark')}"
            self._observer.stage(text, len(ids) * (target - done))

        stopping = Stopping(
            self._request, self._evidence, self._observer, time.monotonic() - started
        )
        budget = self._request.time_budget or (self._base or self._head).project.config.time_budget
        rounds.run(stopping.plan(budget), self._round, stopping.look, announce, started)
        stopping.end()

    def _round(self, ids: set[str]) -> None:
        for source in self._sources:
            source.measure(ids)
        if self._suites.devices and (elapsed := probe(self._head, "control")):
            self._head.results.control.append(elapsed)
        self._end_round()

    def _end_round(self) -> None:
        self._watch.while_busy()
        for side in filter(None, (self._head, self._base)):
            side.end_round()
        self._watch.while_idle()

    def _note_divergence(self) -> None:
        ref, root = self._request.against, self._head.project.root
        commit = self._base and self._base.results.commit
        if not commit or self._request.head or git.is_ancestor(root, commit):
            return
        if git.attempt(root, "merge-base", commit, "HEAD"):
            self._evidence.warnings.append(
                f"{ref} has commits that this branch lacks, and their effects count here too. "
                f"Merge it, or compare with where the branch left it: --against {ref}..."
            )

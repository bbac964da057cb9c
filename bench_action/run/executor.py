"""Does the planner's jobs, and yields each fact as it is found."""

import contextlib
import secrets
import time
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace

from bench_action.checks.commands.run import check_commands
from bench_action.checks.findings import Checked
from bench_action.checks.outcomes import Outcomes
from bench_action.checks.recorded.run import Oracle, not_set_up, started_early
from bench_action.checks.recorded.sides import Sides
from bench_action.checks.run import check_results
from bench_action.devices import machine
from bench_action.errors import UserError
from bench_action.processes.lock import device_lock
from bench_action.processes.pool import Pool
from bench_action.processes.worker import Fault
from bench_action.profiles import peak
from bench_action.profiles.counts.commands import count_commands
from bench_action.profiles.counts.counter import count_instructions
from bench_action.profiles.health import GpuWatch
from bench_action.profiles.native.commands import profile_commands
from bench_action.profiles.native.extensions import deepen
from bench_action.profiles.nsight import read_counters
from bench_action.profiles.python.profiler import profile_calls
from bench_action.progress import Progress
from bench_action.results.model import Device
from bench_action.run import first_workers
from bench_action.run.foreign_files import WorkingTreeWatch
from bench_action.run.script_batch import ScriptBatch
from bench_action.schedule import facts, jobs
from bench_action.schedule.facts import Fact
from bench_action.schedule.goal import Goal
from bench_action.schedule.stopping import QUICK_ROUND_S
from bench_action.sources.commands import device as command_device
from bench_action.sources.commands import discovery as commands
from bench_action.sources.commands import reach as command_reach
from bench_action.sources.commands import round as command_round
from bench_action.sources.functions import discovery as functions
from bench_action.sources.functions import round as function_round
from bench_action.sources.functions.reach import live, stored
from bench_action.sources.functions.reach.recorder import Recorder
from bench_action.sources.model import Offer, RoundSettings
from bench_action.variants.file_watch import FileWatch
from bench_action.variants.workspace import Workspace
from bench_action.worker import messages


class Executor:
    """What it opens is closed with `stack`. From the first round on, it holds the device's lock."""

    def __init__(
        self,
        goal: Goal,
        workspace: Workspace,
        pool: Pool,
        progress: Progress,
        stack: contextlib.ExitStack,
    ) -> None:
        self._goal, self._workspace, self._pool = goal, workspace, pool
        self._progress, self._stack = progress, stack
        self._device = Device(name="", kind="cpu")
        self._gpu: GpuWatch | None = None
        self._recorders: Sides | None = None
        self._changed_files = self._watch_changed_files()
        self._working_tree = WorkingTreeWatch(goal.base.own[0] if goal.base else None, workspace)
        stack.callback(self._working_tree.close)

    def run(self, batch: Sequence[jobs.Job]) -> Iterator[Fact]:
        with contextlib.ExitStack() as stack:
            yield from self._discover([j for j in batch if isinstance(j, jobs.Discover)], stack)
        for job in batch:
            match job:
                case jobs.Identify():
                    self._device = self._identify()
                    yield facts.Identified(self._device)
                case jobs.Round():
                    yield from self._round(job)
                case jobs.CheckResults():
                    request, commit = self._goal.request, self._goal.head.commit
                    checked = check_results(
                        job.subjects,
                        self._pool,
                        self._progress,
                        self._goal.policy,
                        commit,
                        request.replay,
                        request.for_baseline,
                        Outcomes(self._workspace.scratch, self._device),
                    )
                    yield checked
                    self._pool.forking = ()
                    yield self._compare_with_base(job, checked.blamed)
                    yield check_commands(job.commands, self._goal.policy, self._progress)
                case jobs.ProveUnreached():
                    self._progress.stage("Finding what the change can reach")
                    self._pool.end_round()
                    ids = live.unreached(job.base, job.candidates, self._pool)
                    yield facts.Unreached(job.comparison, ids, secrets.token_hex(8))
                case jobs.ProveSameCommands():
                    self._progress.stage("Finding what the change can reach")
                    ids = command_reach.unreached(job.candidates, self._workspace)
                    yield facts.Unreached(job.comparison, ids, secrets.token_hex(8))
                case jobs.SkipUnreached():
                    yield from self._skip(job)
                case jobs.RecordReach():
                    yield self._record(job)
                case jobs.Explain():
                    yield self._explain(job)

    def _skip(self, job: jobs.SkipUnreached) -> Iterator[Fact]:
        base, head = (self._goal.sides["main"][role].own[0] for role in ("base", "head"))
        cleared = stored.Cleared()
        if not (self._workspace.set_up(base) or self._workspace.set_up(head)):
            device = self._identify()
            if not self._pool.forking:  # a suite may set the driver's variables as it is loaded
                self._pool.close()
            if records := [record for record in self._goal.reach if record.device == device.key]:
                self._device, cleared = device, stored.cleared(base, head, records, job.needed)
                yield facts.Identified(device)
        yield facts.Skipped(cleared, secrets.token_hex(8))

    def _record(self, job: jobs.RecordReach) -> facts.Recorded:
        self._progress.stage("Recording what each benchmark runs")
        self._pool.close()
        pool, found = self._pool.group(self._pool.scratch / "recording"), []
        pool.scratch.mkdir()
        head = self._goal.head.own[0]
        with contextlib.suppress(OSError), contextlib.closing(Recorder(head)) as recorder:
            for record, entries in job.files:
                loading, own = recorder.of_file(entries, pool)
                found.append(record.but(loading=record.loading | loading, own=record.own | own))
        pool.close()
        if found:
            stored.keep(found[0].hash, found)
        return facts.Recorded(found)

    def _compare_with_base(self, job: jobs.CheckResults, blamed: Container[str]) -> Checked:
        request, set_up = self._goal.request, self._workspace.set_up
        sides = self._goal.sides["main"].items()
        built = {name: next((v for v in side.own if not set_up(v)), None) for name, side in sides}
        variants = {name: variant for name, variant in built.items() if variant}
        if "head" not in variants:
            return not_set_up(self._goal.head.project, set_up(self._goal.head.own[0]))
        runs_tests = request.tries_other_inputs and (request.shard is None or request.shard[0] == 1)
        oracle = Oracle(variants, self._pool, self._progress, self._goal.policy, self._recorders)
        takes = request.selection.takes if runs_tests else None
        subjects = [subject for subject in job.subjects if subject.head.id not in blamed]
        return oracle.check(subjects, takes, request.replay)

    def _discover(
        self, batch: Sequence[jobs.Discover], stack: contextlib.ExitStack
    ) -> Iterator[facts.Found]:
        faults = {job.variant: self._workspace.set_up(job.variant) for job in reversed(batch)}
        if any(job.is_alone for job in batch):
            self._pool.close()
        scripts = ScriptBatch(self._goal, self._workspace, self._pool, self._progress, stack)
        if self._gpu is None:
            scripts.lock_device(job for job in batch if not faults[job.variant])
        self._working_tree.forget()
        began = self._begin_step()
        begun = [
            functions.Discovery(
                self._pool,
                job.variant,
                scripts.scripts_of(job),
                job.files,
                faults[job.variant],
                job.known,
            )
            for job in batch
        ]
        for discovery in begun:
            discovery.begin()
        for job, discovery in zip(batch, begun, strict=True):
            is_rest, homes = job.variant is self._goal.whole_suite, dict[str, str]()
            # The rest of the suite is only listed, so its faults are no concern of this run's.
            with contextlib.suppress(UserError) if is_rest else contextlib.nullcontext():
                for offers in discovery.offers(beside=begun[begun.index(discovery) + 1 :]):
                    homes |= {offer.spec.id: offer.file for offer in offers}
                    yield scripts.completed(self._found(job, offers, began))
                    began = self._begin_step()
            offers = (
                commands.offers(job.variant) if is_rest or not self._goal.request.suites else []
            )
            for offer in offers if job.variant.isolation.is_working_tree else ():
                if file := homes.get(offer.spec.id):
                    raise UserError(
                        f"{offer.file} and {file} both define '{offer.spec.id}'. Rename one."
                    )
            yield self._found(job, offers, began)
        if self._gpu is None:
            self._working_tree.note_loading()
        if batch and self._gpu is None:
            self._restart_for_variables()

    def _restart_for_variables(self) -> None:
        """A suite may set them as it is loaded, for a driver or a library that came first."""
        with contextlib.suppress(Fault):
            workers = map(self._pool.lease, self._pool.forking)
            if not any(worker.call(messages.HasSetVariables()) for worker in workers):
                return
        self._pool.forking = ()
        self._pool.close()

    def _found(self, job: jobs.Discover, offers: list[Offer], began: float) -> facts.Found:
        described = [replace(o, spec=job.side.described(o.spec, job.variant)) for o in offers]
        return facts.Found(job, described, time.monotonic() - began, self._has_opened_change())

    def _identify(self) -> Device:
        """The device that the selector picks."""
        uses_one = any(suite.kind in ("", "script") for suite in self._goal.head.project.suites)
        if not uses_one and self._pool.device in ("auto", "cpu"):
            return Device(**machine.identity())
        # Opening a device is slow, so the base does it meanwhile.
        request = messages.Identify(
            bool(self._pool.forking) or first_workers.may_use_opencl(self._goal, self._workspace)
        )
        waits = [self._pool.lease(side).send(request) for side in first_workers.sides(self._goal)]
        try:
            device = Device(**waits[0]())
        except Fault as fault:
            raise UserError(
                f"the device cannot be opened: {fault}. Check its driver with `clinfo`.\n"
                + (fault.finding.log or "")
            ) from None
        for wait in waits[1:]:
            with contextlib.suppress(Fault):
                wait()
        return device

    def _round(self, job: jobs.Round) -> Iterator[Fact]:
        is_the_very_first = self._gpu is None
        if self._gpu is None:
            self._stack.enter_context(device_lock(self._device, self._progress.stage))
            self._gpu = GpuWatch(self._device)
            if self._goal.base and self._goal.request.tries_other_inputs:
                offers = (offer for run in job.runs for offer in run.task.offers.values())
                self._recorders = started_early(self._pool, offers)
        for run in job.runs:
            for offer in reversed(list(run.task.offers.values())):
                if isinstance(offer.entry, commands.Entry):
                    command_round.build(offer.entry, self._workspace)
        if job.title:
            steps = sum(run.stage.left if run.stage else 1 for run in job.runs)
            self._progress.stage(job.title, steps)
        self._working_tree.forget()
        started = began = self._begin_step()
        if not is_the_very_first:  # which has the processes that found the benchmarks
            more_follow = any(run.stage and run.stage.left > 1 for run in job.runs)
            ours = self._pool.next_round(job.keeps_templates or job.is_first, more_follow)
            self._gpu.while_idle(ours)
        fresh = sum(run.task.processes == "fresh" for run in job.runs)
        forks, costs = not job.is_first and (job.keeps_templates or fresh > 1), 0.0
        for run in job.runs:
            if run.task.offers[next(iter(run.task.offers))].spec.command:
                outcome = command_device.measure(run.task, self._workspace)
            else:
                settings = RoundSettings(len(job.runs), forks, self._rounds_follow(began - started))
                outcome = function_round.measure(run.task, settings, self._pool)
            costs += outcome.cost
            if job.is_first and run.comparison == "main":
                self._working_tree.note(run)
            yield facts.Measured(run, outcome, time.monotonic() - began, self._has_opened_change())
            self._progress.advance(run.origin)
            began = self._begin_step()
        self._gpu.while_busy()
        if job.is_first:
            self._working_tree.refuse(job.runs, self._pool)
            self._pool.stand_by()
            self._pool.update_templates()
            yield facts.RoundEnded(gpu=self._gpu.health)
        else:
            control = self._control(job)
            yield facts.RoundEnded(time.monotonic() - started - costs, control, self._gpu.health)

    def _rounds_follow(self, elapsed_s: float) -> bool:
        """While the first round is under way: whether its programs are worth keeping."""
        request = self._goal.request
        if request.rounds is not None:
            return request.rounds > 1
        is_compared = self._goal.base or request.baselines is not None or request.for_baseline
        return bool(is_compared) or elapsed_s < QUICK_ROUND_S

    def _control(self, job: jobs.Round) -> float | None:
        """The time of a kernel that never changes: when it moves, the machine has moved."""
        heads = (run.task.offers["head"].entry for run in job.runs)
        for entry in (e for e in heads if isinstance(e, functions.Entry) and not e.target.kind):
            with contextlib.suppress(Fault):
                return self._pool.in_use(entry.variant).call(messages.TimeControl())
            break
        return None

    def _explain(self, job: jobs.Explain) -> facts.Explained:
        pool, head = self._pool, self._goal.head.own[0]
        limits = peak.of(self._device, pool, head, may_measure=False) if job.peak else None
        measures = job.peak == "measure" and not limits
        must_tear_down = any(suite.kind for suite in head.project.suites)
        if measures or must_tear_down or any(vars(replace(job, peak=None)).values()):
            pool.stand_down()
            pool.end_round()
        limits = peak.of(self._device, pool, head, may_measure=True) if measures else limits
        counts, warnings = count_instructions(job.to_count, pool, self._device, self._progress)
        more_counts, uncounted = count_commands(job.commands_to_count, self._progress)
        calls, shallow = deepen(profile_calls(job.slower, pool, self._progress), job.slower, pool)
        programs, unprofiled = profile_commands(job.slower_commands, self._progress)
        warnings += [*uncounted, *(shallow or unprofiled)]
        counters = read_counters(job.on_cuda, pool, self._progress)
        return facts.Explained(calls | programs, counts | more_counts, limits, warnings, counters)

    def _watch_changed_files(self) -> FileWatch | None:
        head = self._goal.head.own[0]
        root = head.project.root
        with contextlib.suppress(OSError):
            if files := [root / name for name in head.diff if (root / name).is_file()]:
                watch = self._stack.enter_context(contextlib.closing(FileWatch(root / ".git/HEAD")))
                watch.set(files)
                return watch
        return None

    def _begin_step(self) -> float:
        if self._changed_files:
            self._changed_files.set([])
        return time.monotonic()

    def _has_opened_change(self) -> bool:
        return self._changed_files is not None and self._changed_files.is_tripped()

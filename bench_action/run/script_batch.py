"""The scripts of one batch of `Discover` jobs. They share the device while they are listed."""

import contextlib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from bench_action.errors import UserError
from bench_action.paths import shown
from bench_action.processes.lock import device_lock
from bench_action.processes.pool import Pool
from bench_action.processes.worker import Fault
from bench_action.progress import Progress
from bench_action.results.model import Device
from bench_action.schedule.facts import Found
from bench_action.schedule.goal import Goal
from bench_action.schedule.jobs import Discover
from bench_action.sources.functions.discovery import Entry
from bench_action.sources.functions.scripts import Listing, Scripts
from bench_action.variants.copies import Copies
from bench_action.variants.variant import Variant
from bench_action.variants.workspace import Workspace
from bench_action.worker.messages import Identify


@dataclass(frozen=True)
class ScriptBatch:
    """What it opens is closed with `stack`."""

    goal: Goal
    workspace: Workspace
    pool: Pool
    progress: Progress
    stack: contextlib.ExitStack
    _scripts: dict[Variant, Scripts] = field(default_factory=dict)

    def lock_device(self, jobs: Iterable[Discover]) -> None:
        """Scripts would take it, and its memory, from another job that is timing on it."""
        if job := next(filter(_runs_scripts, jobs), None):
            with contextlib.closing(self.pool.group()) as group:
                try:
                    device = Device(**group.lease(job.variant).call(Identify(needs_opencl=False)))
                except (Fault, UserError):  # a run says so later, and a listing may need no device
                    return
            self.stack.enter_context(device_lock(device, self.progress.stage))

    def scripts_of(self, job: Discover) -> Scripts:
        head, copies = self.goal.head, None
        records = bool(self.goal.reach_key) and job.variant is head.own[0]
        has_scripts = any(suite.kind == "script" for suite in head.project.suites)
        if records and has_scripts and head.commit and not job.is_alone:
            copies = Copies.of(self.workspace, job.variant, head.commit)
        listing = Listing(records, job.is_alone, job.only_names)
        scripts = Scripts(self.pool, job.variant, self.progress, listing, copies)
        self._scripts[job.variant] = self.stack.enter_context(contextlib.closing(scripts))
        return scripts

    def completed(self, found: Found) -> Found:
        """With what running it has shown, if its file is a script."""
        job, scripts = found.job, self._scripts[found.job.variant]
        if not (found.offers and (file := found.offers[0].file) in scripts.tasks):
            return found
        entry = found.offers[0].entry
        # Its rounds' template starts meanwhile, but a record would take in what that opens.
        if isinstance(entry, Entry) and not (job.only_names or self.goal.reach_key):
            self.pool.end_script(job.variant, entry.frameworks)
            self.pool.lease_for_tool(job.variant, "script", entry.frameworks)
        lanes = sum(len(each.lanes) for each in self._scripts.values())
        return replace(found, reach=scripts.reaches.get(file), was_shared=lanes > 1)


def _runs_scripts(job: Discover) -> bool:
    project = job.variant.project
    suites = (suite for suite in project.suites if suite.kind == "script" and suite.path.exists())
    return any(shown(f, project.root) not in job.known for suite in suites for f in suite.files())

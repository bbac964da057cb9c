"""The first stage: gets from GitHub all that measuring needs. It runs none of the user's code."""

import contextlib
from datetime import datetime
from pathlib import Path
from typing import Literal, NamedTuple

from bench_action import config, files, git, limits
from bench_action.action import acceptance, base, earlier_runs, merge_queue, migration, names
from bench_action.action.job import Job
from bench_action.action.stored import Folder, Plan
from bench_action.errors import UserError
from bench_action.github import artifacts, baselines, event, runner, runs
from bench_action.github.api import GitHubError
from bench_action.github.checkout import Checkout
from bench_action.github.model import Run
from bench_action.results import baseline, storage
from bench_action.results.model import Results
from bench_action.run import ignoring
from bench_action.variants.project import Address

COMMITTED = "baselines"

_NO_REPOSITORY = (
    "the workspace is not a git repository. Run actions/checkout first; in a job with "
    "`container:`, install git before it"
)
_NO_ARTIFACTS = (
    "GitHub Enterprise Server does not support the actions/upload-artifact that this action uses"
)


class _MissingBase(NamedTuple):
    """What keeps the base from being run."""

    why: str
    lacks: Literal["repository", "parent", "access"]

    def stops(self, mode: str) -> bool:
        """Whether the run is an error, unless a baseline stands in."""
        return self.lacks == "access" or (self.lacks == "repository" and mode == "auto")


def fetch(job: Job, folder: Folder) -> None:
    folder.clear()
    outputs = {"verdict-artifact": job.names.verdict, "report-artifact": job.names.report}
    runner.set_outputs(outputs)
    try:
        plan = _Fetch(job, folder).plan()
    except UserError as error:
        job.failed(str(error)).save(folder.verdict)
        raise
    storage.save(plan, folder.plan)
    uploads = plan.stores and not job.inputs.shard
    runner.set_outputs({"baseline-artifact": job.names.baseline if uploads else ""})


class _Fetch:
    def __init__(self, job: Job, folder: Folder) -> None:
        self._job = job
        self._folder = folder
        self._queue_accepts: acceptance.Acceptance | None = None
        inputs, trigger = job.inputs, job.trigger
        self._plan = Plan(
            task="suite",
            key=job.names.key,
            label=job.names.label,
            commit=job.context.sha,
            source_url=f"{job.context.url}/blob/{trigger.head}",
            pull=trigger.pull,
            base_name=trigger.target,
            stores=trigger.kind == "baseline",
        )
        if trigger.kind == "fork_report" or inputs.report:
            self._plan.task = "fork_report" if trigger.kind == "fork_report" else "merge"
        elif inputs.output_file_path:
            self._plan.task = "file"

    def plan(self) -> Plan:
        job, plan = self._job, self._plan
        if job.context.is_enterprise_server and (job.inputs.shard or plan.task == "merge"):
            raise UserError(
                f"{_NO_ARTIFACTS}, so jobs cannot hand their results to a final one. Remove "
                "`shard`, `publish` and `report`, and give each job a `name` and a `filter`."
            )
        if plan.task == "merge":
            plan.failures = download_parts(job, self._folder.parts)
            plan.cancelled = cancelled_jobs(job)
        if plan.task in ("merge", "fork_report"):
            return plan

        root = git.root_of(job.inputs.cwd)
        checkout = Checkout(root, job.credential) if root else None
        if checkout and plan.task == "suite":
            if checkout.keeps_credentials:
                runner.warn(
                    "The checkout holds a token that benchmarks can read. Give actions/checkout "
                    "`persist-credentials: false`."
                )
            # The workflow checked out some other ref, whose times are not this branch's.
            plan.stores &= checkout.head()[0] == job.context.sha
        missing_base = self._base(checkout)
        # A baseline branch measures every commit, or its baseline would fall behind and expire.
        may_skip = not (missing_base or job.trigger.kind == "baseline" or job.inputs.measure_all)
        if checkout and plan.base and may_skip:
            plan.ignored = self._ignored(checkout, plan.base)
        if plan.ignored:
            files.write_text(self._folder.ignored, "")
            return plan
        accepted = self._queue_accepts or acceptance.of_event(job)
        plan.accept, plan.accept_only = accepted.everything, accepted.only
        plan.warnings += accepted.warnings
        plan.question = earlier_runs.question(job, plan)
        if plan.task == "suite" and (earlier := earlier_runs.reusable(job, plan)):
            plan.reused_run, verdict = earlier
            verdict.save(self._folder.reused)
            return plan
        found = self._baselines()
        self._choose_mode(found, missing_base)
        if checkout and plan.base and plan.pairs:
            checkout.obtain_files(plan.base)
        if checkout:
            self._configs(checkout)
        if checkout and plan.base and not missing_base:
            self._committed(checkout, plan.base)
        if not found.by_device:
            self._other_history(checkout)
            if job.context.is_enterprise_server and not (plan.pairs or plan.history):
                plan.warnings.append(
                    f"{_NO_ARTIFACTS}. To keep baselines, add an upload step of your own for the "
                    "outputs `baseline-artifact` and `directory`."
                )
        return plan

    def _base(self, checkout: Checkout | None) -> _MissingBase | None:
        """Finds and fetches the base. Returns why it cannot be paired with, if so."""
        plan = self._plan
        try:
            if self._job.trigger.kind == "queue" and (
                group := self._job.context.payload.merge_group
            ):
                queued = merge_queue.resolve(self._job, group, checkout)
                plan.base, self._queue_accepts = queued.base, queued.accepted
            else:
                plan.base = base.find(self._job, checkout)
            if checkout is None:
                return _MissingBase(_NO_REPOSITORY, "repository")
            if plan.base is None:
                return _MissingBase("this is the first commit", "parent")
            checkout.obtain(plan.base)
        except UserError as error:
            if isinstance(error, base.WrongWorkspace) and plan.task == "suite":
                raise
            return _MissingBase(str(error).rstrip("."), "access")
        return None

    def _choose_mode(self, found: baselines.Found, missing_base: _MissingBase | None) -> None:
        plan, given = self._plan, self._job.inputs.mode
        mode = "auto" if given == "reach" else given
        is_change = self._job.trigger.kind != "baseline"
        if plan.task != "suite":
            return
        if missing_base is None:
            # An outage must not let a change through uncompared.
            must_pair = is_change and not found.by_device and not found.is_complete
            plan.pairs = mode == "paired" or (mode == "auto" and is_change) or must_pair
            if must_pair and mode == "baseline":
                plan.warnings.append("The baseline is out of reach, so the base was run instead.")
        elif is_change and mode == "paired":
            raise UserError(f"`mode: paired` needs the base commit, but {missing_base.why}.")
        elif is_change:
            if mode == "auto":
                plan.warnings.append(f"The base could not be run: {missing_base.why}.")
            if missing_base.stops(mode):
                plan.missing_base = missing_base.why

    def _ignored(self, checkout: Checkout, commit: str) -> list[str]:
        inputs = self._job.inputs
        file = next((path for path in inputs.config_paths if path.is_file()), None)
        with contextlib.suppress(UserError):  # measure says what is wrong
            if self._plan.task == "suite":
                project = Address.of(inputs.cwd, inputs.suite, inputs.config).open()
                file = project.root / project.config_name
            if file and (patterns := config.load(file).ignore):
                return ignoring.between(checkout.authenticated, commit, file, patterns)
        return []

    def _baselines(self) -> baselines.Found:
        job, plan = self._job, self._plan
        try:
            found = baselines.find(job.api, self._query())
        except GitHubError as error:
            warning = f"No baseline could be looked for: {error.advice('actions: read')}"
            found = baselines.Found(warnings=[warning], is_complete=False)
        for results in found.by_device.values():
            storage.save(results, baseline.path_for(self._folder.previous, results.device))
        plan.warnings += found.warnings
        plan.knows_costs = found.is_complete
        return found

    def _query(self) -> baselines.Query:
        job, plan = self._job, self._plan
        workflow = job.inputs.baseline_workflow or job.context.workflow
        before: datetime | None = None
        if job.inputs.shard or not workflow:
            run = job.api.get(Run, f"actions/runs/{job.context.run_id}")
            workflow = workflow or run.path.partition("@")[0]
            before = run.created_at if job.inputs.shard else None
        is_own_line = job.trigger.kind == "baseline"
        return baselines.Query(
            commit=job.context.sha if is_own_line else plan.base or job.context.sha,
            branches=event.baseline_sources(job.trigger.target, job.baseline_branches),
            workflow=Path(workflow).name,
            artifact=job.names.baseline,
            relatives=job.names.baseline_relatives,
            prefix=names.file_prefix(job.inputs.name),
            own_run=job.context.run_id,
            before=before,
            whole_history=plan.stores,
        )

    def _committed(self, checkout: Checkout, commit: str) -> None:
        """`baselines/` as the base has it: a pull request's own copy would judge itself."""
        folder = (self._job.inputs.cwd / COMMITTED).relative_to(checkout.root).as_posix()
        for name, text in checkout.json_files(commit, folder).items():
            if "bench-action/" not in text:
                continue  # the folder's name is a common one
            try:
                results = storage.parse(Results, text, f"{folder}/{name}")
                storage.save(results, self._folder.committed / name)
            except UserError as error:  # the change that repairs it must be able to land
                self._plan.warnings.append(f"A committed baseline was passed over: {error}")

    def _configs(self, checkout: Checkout) -> None:
        """Keeps the base's config, and fetches the ref that either side pins for drift."""
        paths, root = self._job.inputs.config_paths, checkout.root
        for path in paths if self._plan.base and checkout.has(self._plan.base) else ():
            inside = path.is_relative_to(root) and path.relative_to(root).as_posix()
            if inside and (text := checkout.read(self._plan.base or "", inside)) is not None:
                files.write_text(self._folder.base_config, text)
                break
        own = next((path for path in paths if path.is_file()), paths[0])
        for path in (self._folder.base_config, own):
            with contextlib.suppress(UserError):  # measure says what is wrong, and what it costs
                if drift := config.load(path).drift:
                    checkout.obtain_ref(drift.ref)

    def _other_history(self, checkout: Checkout | None) -> None:
        """With no artifact: what the data branch, or github-action-benchmark, has kept."""
        job, plan = self._job, self._plan
        try:
            if job.data_branch:
                plan.history = job.data_branch.read(job.inputs.name, newest=limits.HISTORY_ENTRIES)
            if job.inputs.tool and not plan.history:
                plan.history = migration.history(job.inputs, checkout)
        except UserError as error:
            plan.warnings.append(f"Earlier history was not read: {error}")
            if isinstance(error, git.GitError) and plan.task == "file" and not plan.stores:
                plan.missing_base = str(error).rstrip(".")


def download_parts(job: Job, target: Path) -> list[str]:
    """Saves the verdicts of this run's other jobs. Returns why any could not be read."""
    try:
        uploads = artifacts.of_run(job.api, job.context.run_id)
    except GitHubError as error:
        advice = error.advice("actions: read")
        raise UserError(f"the other jobs' verdicts cannot be listed: {advice}") from None
    target.mkdir(parents=True, exist_ok=True)
    failures = []
    for upload in uploads:
        if upload.name.startswith((names.PART, names.VERDICT)) and upload.name != job.names.verdict:
            try:
                for index, text in enumerate(artifacts.read(job.api, upload).values()):
                    files.write_text(target / f"{upload.id}-{index}.json", text)
            except GitHubError as error:
                failures.append(f"A job's verdict could not be read: {error}. Re-run all jobs.")
    return failures


def cancelled_jobs(job: Job) -> list[str]:
    try:
        return runs.cancelled_jobs(job.api, job.context.run_id)
    except GitHubError:  # a part that is missing fails the job all the same
        return []

"""The second stage: reaches the verdict. It has no token, and makes no request."""

import shlex
from pathlib import Path

from bench_action import files
from bench_action.action import baselines, merge, reach, result_file
from bench_action.action.inputs import Inputs
from bench_action.action.stored import Folder, Piece, Plan, Verdict
from bench_action.errors import UserError
from bench_action.github import runner
from bench_action.policy import Policy
from bench_action.report import accept_lines, html, render
from bench_action.report.markdown import WorkflowInfo
from bench_action.results import baseline, redacted, storage
from bench_action.results.model import Evidence, Results, Shard
from bench_action.run import ignoring
from bench_action.run.loop import gather
from bench_action.run.observer import Observer
from bench_action.schedule.request import Request
from bench_action.verdict.judge import judge
from bench_action.verdict.model import Report


def measure(inputs: Inputs, folder: Folder, observer: Observer) -> None:
    if not folder.plan.exists():
        raise UserError(f"{folder.plan}: is missing. Run `bench-action ci fetch` first.")
    plan = storage.load(Plan, folder.plan)
    if plan.task == "fork_report":
        return
    verdict = Verdict.of(
        inputs, key=plan.key, label=plan.label, pull=plan.pull, failures=plan.failures
    )
    verdict.question = plan.question
    try:
        if plan.task == "merge":
            target = folder.baseline if plan.stores else None
            merge.into(verdict, merge.read([folder.parts]), inputs.expect, target)
            merge.note_cancelled(verdict, plan.cancelled, inputs.expect)
        elif plan.reused_run:
            verdict = storage.load(Verdict, folder.reused)
            runner.say(f"Only a label changed, so the verdict of run {plan.reused_run} stands.")
        elif plan.ignored:
            report = ignoring.report(plan.ignored, plan.commit, plan.base, plan.base_name)
            verdict.reports[plan.label] = report
        else:
            _judge(inputs, plan, folder, verdict, observer)
    except UserError as error:
        verdict.failures.append(f"Could not run: {error}")
        raise
    finally:
        if plan.task == "merge" or inputs.fail_on == "never":
            verdict.apply_fail_on(inputs.fail_on)
        if verdict.reports or verdict.failures:  # neither, when it was cancelled
            verdict.save(folder.verdict)
            workflow = WorkflowInfo(
                source_url=plan.source_url, label=inputs.accept_label, failures=verdict.failures
            )
            _write_reports(verdict, folder, workflow)


def _judge(
    inputs: Inputs, plan: Plan, folder: Folder, verdict: Verdict, observer: Observer
) -> None:
    places = [place for place in (folder.previous, folder.committed) if place.is_dir()]
    stored = baseline.read_all(places)
    previous = [results for path, results in stored if path.parent == folder.previous]
    if inputs.mode == "reach" and plan.stores and not inputs.measure_all:
        verdict.reports[plan.label] = reach.store(inputs, plan, folder, previous, observer)
        return
    flags = Policy(
        threshold=inputs.threshold,
        accept=plan.accept,
        accept_only=plan.accept_only,
        has_landed=plan.stores,  # or an old tolerance could bar every baseline
        fail_on=inputs.fail_on,
    )
    if plan.task == "file":
        evidence, policy = result_file.gather(inputs, plan, folder, stored, flags)
    else:
        evidence, policy = _suite(inputs, plan, folder, places, stored, flags, observer)
    if plan.missing_base and not _has_base(evidence):
        raise UserError(f"there is nothing to compare this change with: {plan.missing_base}.")
    name, notes = _provenance(evidence, plan, previous)
    evidence = evidence.but(base_name=name, warnings=[*evidence.warnings, *plan.warnings, *notes])

    if inputs.shard:
        carried = previous if plan.stores and inputs.shard[0] == 1 else []
        verdict.piece = Piece(evidence=redacted.evidence(evidence), policy=policy, previous=carried)
    elif plan.stores:  # before the verdict, which a renamed suite does not reach
        evidence = baselines.store(
            evidence, policy, previous, inputs.name, verdict, folder.baseline
        )
    try:
        verdict.reports[plan.label] = judge(evidence, policy)
    except UserError:
        if not inputs.shard:
            raise
        reason = "this shard has nothing to compare; the final job judges the whole suite"
        verdict.reports[plan.label] = Report(
            verdict="pass", reason=reason, mode=evidence.mode, device=evidence.head.device
        )


def _suite(
    inputs: Inputs,
    plan: Plan,
    folder: Folder,
    places: list[Path],
    stored: list[baseline.Found],
    flags: Policy,
    observer: Observer,
) -> tuple[Evidence, Policy]:
    # A shard that cannot know how the others split the suite runs all of it.
    shard = inputs.shard if plan.knows_costs else None
    request = Request(
        cwd=inputs.cwd,
        suites=inputs.suite,
        config=inputs.config,
        selection=inputs.selection,
        shard=shard,
        costs=costs([results for _, results in stored]),
        device=inputs.device,
        against=plan.base if plan.pairs else None,
        baselines=places,
        base_config=None if plan.stores else folder.base_settings(),
        for_baseline=plan.stores,
        flags=flags,
        samples=inputs.samples,
        time_budget=inputs.time_budget,
        measure_all=inputs.measure_all,
        command=_command(inputs, plan),
    )

    def report_so_far(evidence: Evidence, policy: Policy) -> None:
        """In the log and the report's files. A cancelled job has no verdict to publish."""
        stopped = Verdict.of(inputs, key=plan.key, label=plan.label, pull=plan.pull)
        stopped.reports[plan.label] = judge(evidence, policy)
        _write_reports(stopped, folder, WorkflowInfo(source_url=plan.source_url))

    evidence, policy = gather(request, observer, on_stop=report_so_far)
    # The command refuses a name that is about another job.
    ids = evidence.acceptable_ids()
    own = [accept_lines.flag(one) for one in plan.accept_only if one.named(ids)]
    evidence = evidence.but(command=" ".join([evidence.command or "", *own]))
    if inputs.shard and not shard:
        evidence = evidence.but(shard=Shard(index=inputs.shard[0], count=inputs.shard[1]))
    return evidence.but(history=evidence.history or plan.history), policy


def _has_base(evidence: Evidence) -> bool:
    base, head = evidence.base, evidence.head
    return bool(base and base.benchmarks and baseline.same_hardware(base.device, head.device))


def costs(baselines: list[Results]) -> dict[str, float]:
    """From the newest baseline, whatever its device, so that all shards agree."""
    newest = max(baselines, key=lambda results: results.created, default=Results())
    return {
        b.origin: b.cost for b in sorted(newest.benchmarks, key=lambda b: b.cost or 0) if b.cost
    }


def _provenance(
    evidence: Evidence, plan: Plan, previous: list[Results]
) -> tuple[str | None, list[str]]:
    """The base's name as its reader knows it, and a warning where it is not the change's own."""
    base = evidence.base
    if base is None or not (plan.pairs or base.benchmarks):
        return None, []
    is_uploaded = any((base.commit, base.created) == (p.commit, p.created) for p in previous)
    name = plan.base_name if plan.pairs else "baseline" if is_uploaded else evidence.base_name
    if plan.pairs or plan.stores or not plan.base or base.commit == plan.base:
        return name, []
    source = f"commit {base.commit[:7]}" if base.commit else "an unknown commit"
    return name, [
        f"The base, {plan.base[:7]}, has no baseline of its own. This one is from {source}, so "
        "what changed between the two counts here too."
    ]


def _command(inputs: Inputs, plan: Plan) -> str:
    """Reaches this verdict on a laptop."""
    flags: dict[str, list[object]] = {
        "--against": [plan.base and plan.base[:12]],
        "--config": [inputs.config],
        "--device": [inputs.device],
        "--filter": [*inputs.filter],
        "--group": [*inputs.group],
        "--tag": [*inputs.tag],
        "--skip-tag": [*inputs.skip_tag],
        "--threshold": [inputs.threshold],
        "--samples": [inputs.samples],
    }
    words = ["bench-action", "run", *inputs.suite]
    for flag, values in flags.items():
        words += [word for value in values if value is not None for word in (flag, str(value))]
    if inputs.measure_all:
        words.append("--measure-all")
    if plan.accept:
        words.append("--accept")
    if inputs.working_directory == Path():
        return shlex.join(words)
    return f"cd {shlex.quote(str(inputs.working_directory))} && {shlex.join(words)}"


def _write_reports(verdict: Verdict, folder: Folder, workflow: WorkflowInfo) -> None:
    for job, report in verdict.reports.items():
        if len(verdict.reports) > 1:
            runner.say(job)
        runner.say(render(report, "terminal"))
    try:
        files.write_text(folder.json, render(merge.as_one(verdict), "json"))
        if verdict.reports:
            files.write_text(folder.html, html.render(verdict.reports, workflow))
    except UserError as error:
        runner.warn(f"The report was not stored: {error}")

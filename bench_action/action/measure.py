"""The second stage: reaches the verdict. It has no token, and makes no request."""

import shlex
from pathlib import Path

from bench_action import files
from bench_action.action import gating, merge, result_file, shards
from bench_action.action.inputs import Inputs
from bench_action.action.stored import Folder, Piece, Plan, Verdict
from bench_action.action.succession import succeed
from bench_action.errors import UserError
from bench_action.github import runner
from bench_action.pipeline import standing
from bench_action.pipeline.request import Observer, Request
from bench_action.pipeline.run import gather
from bench_action.report import html, render
from bench_action.results import baseline, storage
from bench_action.results.model import Evidence, Results, Shard
from bench_action.verdict.judge import judge


def measure(inputs: Inputs, folder: Folder, observer: Observer) -> None:
    if not folder.plan.exists():
        raise UserError(f"{folder.plan}: is missing. Run `bench-action ci fetch` first.")
    plan = storage.load(Plan, folder.plan)
    if plan.task == "relay":
        return
    verdict = Verdict(
        key=plan.key,
        name=inputs.name,
        label=plan.label,
        pull=plan.pull,
        comments=inputs.comments,
        shard=inputs.shard,
        failures=plan.failures,
    )
    try:
        if plan.task == "merge":
            target = folder.baseline if plan.stores else None
            merge.into(verdict, merge.read([folder.parts]), inputs.expect, target)
        else:
            _judge(inputs, plan, folder, verdict, observer)
    except UserError as error:
        verdict.failures.append(f"Could not run: {error}")
        raise
    finally:
        gating.apply(verdict, inputs.fail_on)
        if verdict.reports or verdict.failures:  # neither, when it was cancelled
            verdict.save(folder.verdict)
            _write_reports(verdict, folder, inputs.accept_label)


def _judge(
    inputs: Inputs, plan: Plan, folder: Folder, verdict: Verdict, observer: Observer
) -> None:
    places = [place for place in (folder.previous, folder.committed) if place.is_dir()]
    stored = baseline.read_all(places)
    previous = [results for path, results in stored if path.parent == folder.previous]
    if plan.task == "file":
        evidence = result_file.evidence(inputs, plan, folder, stored)
    else:
        evidence = _suite(inputs, plan, folder, places, stored, observer)
    evidence.accept = plan.accept
    evidence.warnings += [*plan.warnings, *_provenance(evidence, plan, previous)]

    if inputs.shard:
        carried = previous if plan.stores and inputs.shard[0] == 1 else []
        verdict.piece = Piece(evidence=evidence, fail_on=inputs.fail_on, previous=carried)
        verdict.reports[plan.label] = shards.judge_alone(evidence)
        return
    if plan.stores:  # before the verdict, which a renamed suite does not reach
        evidence.warnings += succeed(evidence, previous, inputs.name, verdict, folder.baseline)
    report = judge(evidence)
    if plan.task == "file":
        result_file.limit_alerts(report, inputs)
    verdict.reports[plan.label] = report


def _suite(
    inputs: Inputs,
    plan: Plan,
    folder: Folder,
    places: list[Path],
    stored: list[baseline.Found],
    observer: Observer,
) -> Evidence:
    # A shard that cannot know how the others split the suite runs all of it.
    shard = inputs.shard if plan.knows_costs else None
    request = Request(
        cwd=inputs.cwd,
        suites=inputs.suite,
        config=inputs.config,
        selection=inputs.selection,
        shard=shard,
        costs=shards.costs([results for _, results in stored]),
        device=inputs.device,
        against=plan.base if plan.pairs else None,
        baselines=places,
        base_config=None if plan.stores else folder.base_settings(),
        for_baseline=plan.stores,
        threshold=inputs.threshold,
        samples=inputs.samples,
        time_budget=inputs.time_budget,
        measure_all=inputs.measure_all,
        # What has reached the branch is its policy, or an old tolerance could bar every baseline.
        accept=plan.accept or plan.stores,
        command=_command(inputs, plan),
    )
    evidence = gather(request, observer)
    if evidence.pinned:
        evidence.pinned.evidence.accept = plan.accept
    if inputs.shard and not shard:
        evidence.shard = Shard(index=inputs.shard[0], count=inputs.shard[1])
    evidence.history = evidence.history or plan.history
    if evidence.base is None and request.base_config and request.base_config.verify:
        # With no baseline, the base's verify expressions still are the ones that count.
        evidence.base = standing.under(request.base_config, Results())
    return evidence


def _provenance(evidence: Evidence, plan: Plan, previous: list[Results]) -> list[str]:
    """Names the base as its reader knows it, and says where it is not the change's own."""
    base = evidence.base
    if base is None or not (plan.pairs or base.benchmarks):
        evidence.base_name = None
        return []
    is_uploaded = any((base.commit, base.created) == (p.commit, p.created) for p in previous)
    if plan.pairs or is_uploaded:
        evidence.base_name = plan.base_name if plan.pairs else "baseline"
    if plan.pairs or plan.stores or not plan.base or base.commit == plan.base:
        return []
    source = f"commit {base.commit[:7]}" if base.commit else "an unknown commit"
    return [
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
    words += ["--measure-all"] * inputs.measure_all + ["--accept"] * plan.accept
    is_elsewhere = inputs.working_directory != Path()
    return is_elsewhere * f"cd {shlex.quote(str(inputs.working_directory))} && " + shlex.join(words)


def _write_reports(verdict: Verdict, folder: Folder, label: str) -> None:
    for job, report in verdict.reports.items():
        runner.say(f"{job}\n" * (len(verdict.reports) > 1) + render(report, "terminal"))
    try:
        files.write_text(folder.json, render(merge.as_one(verdict), "json"))
        if verdict.reports:
            files.write_text(folder.html, html.render(verdict.reports, label, verdict.failures))
    except UserError as error:
        runner.warn(f"The report was not stored: {error}")

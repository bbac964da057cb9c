"""Judges a file that another tool wrote in an earlier step."""

from collections.abc import Sequence
from typing import Literal

from bench_action import config, importers
from bench_action.action.inputs import Inputs
from bench_action.action.stored import Folder, Plan
from bench_action.errors import UserError
from bench_action.pipeline import imported
from bench_action.results import baseline
from bench_action.results.model import Evidence, HistoryEntry, Measurement, Results
from bench_action.stats.estimate import exceeds, slowdown
from bench_action.verdict.judge import conclude
from bench_action.verdict.model import Report

_DIRECTIONS: dict[str | None, Literal["lower", "higher"]] = {
    "customBiggerIsBetter": "higher",
    "customSmallerIsBetter": "lower",
}
_DEFAULT_ALERT = 200.0


def evidence(
    inputs: Inputs, plan: Plan, folder: Folder, stored: Sequence[baseline.Found]
) -> Evidence:
    assert inputs.output_file_path
    head = importers.load(inputs.cwd / inputs.output_file_path, _DIRECTIONS.get(inputs.tool))
    if not head.benchmarks:
        raise UserError(f"{inputs.output_file_path}: holds no benchmarks. Check the tool's log.")
    head.commit = plan.commit
    base = None
    if found := baseline.choose(stored, head.device):
        base = found[1].model_copy(deep=True)
    elif plan.history:
        base = _as_results(plan.history[-1], head.tool)

    own = next((path for path in inputs.config_paths if inputs.config or path.is_file()), None)
    settings = config.load(own) if own else config.Config()
    warnings = []
    if not (plan.accept or plan.stores) and (theirs := folder.base_settings()) not in (
        None,
        settings,
    ):
        settings = theirs or settings
        warnings.append(f"{config.FILE_NAME} was changed; the base's applies until this is merged.")
    gathered = imported.evidence(
        base,
        head,
        settings,
        selection=inputs.selection,
        threshold=_threshold(inputs),
        is_shared=inputs.config is None and imported.serves_a_suite(settings, own),
    )
    gathered.history = gathered.history or (
        baseline.timeline(base) if found and base else plan.history
    )
    gathered.base_name = found[0].name if found else "history"
    gathered.warnings += warnings
    return gathered


def limit_alerts(report: Report, inputs: Inputs) -> None:
    """As github-action-benchmark has it, an alert fails only where that was asked for."""
    may_fail = inputs.tool is None if inputs.fail_on_alert is None else inputs.fail_on_alert
    limit = (inputs.fail_threshold or 100) / 100 - 1
    for row in report.benchmarks:
        if row.fails and row.change is not None:
            row.fails = may_fail and exceeds(slowdown(row.change, row.better == "higher"), limit)
            row.severity = row.severity if row.fails else "warning"
    conclude(report)


def _threshold(inputs: Inputs) -> float | None:
    if inputs.alert_threshold is not None:
        return max(0.0, inputs.alert_threshold - 100)
    if inputs.threshold is None and inputs.tool:
        return min(_DEFAULT_ALERT, max(100, inputs.fail_threshold or _DEFAULT_ALERT)) - 100
    return inputs.threshold


def _as_results(entry: HistoryEntry, tool: str | None) -> Results:
    benchmarks = [
        Measurement(
            id=id,
            runs=[[value]],
            unit=entry.units.get(id, "ns"),
            better="higher" if id in entry.higher else "lower",
            check_waived=True,
        )
        for id, value in entry.values.items()
    ]
    return Results(
        tool=tool,
        commit=entry.commit,
        created=entry.created,
        device=entry.device,
        benchmarks=benchmarks,
    )
